"""Connects greenloop's proxy to a host: directly, or through the machine's own HTTP or SOCKS proxy."""

import asyncio
import ipaddress
import ssl
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from urllib.parse import SplitResult, unquote, urlsplit

from socksio import SOCKSError, socks5

from workers.sandbox.hosts import PORTS, Host

CONNECT_SECONDS = 30
SOCKS_PORT = 1080


@dataclass(frozen=True)
class Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    proxy_headers: list[tuple[bytes, bytes]] | None = None
    """Set if the other end is an HTTP proxy, which wants these headers and the whole URL in a request."""


@dataclass(frozen=True)
class Upstream:
    """The machine's own proxy settings."""

    by_scheme: Mapping[str, str] = field(repr=False)
    """The URLs in http_proxy, https_proxy and all_proxy, by the first word of the name."""
    of_installers: Sequence[str] = field(repr=False)
    """The proxies in single installers' settings. Other programs go without, so a direct connection is tried next."""
    bypassed: Sequence[str]
    """The entries of no_proxy."""

    async def connect(self, host: Host, tunnel: bool) -> Connection:
        """Connects to a host, or raises OSError.

        A `tunnel` carries any bytes; any other connection, one HTTP request.
        """
        *others, last = self._routes(host, "https" if tunnel else "http")
        for route in others:
            with suppress(OSError):
                return await _connect(route, host, tunnel)
        return await _connect(last, host, tunnel)

    def _routes(self, host: Host, scheme: str) -> list[str | None]:
        if host.is_loopback or any(_covers(entry, host) for entry in self.bypassed):
            return [None]
        proxy = self.by_scheme.get(scheme) or self.by_scheme.get("all")
        return [proxy, *self.of_installers] if proxy else [*self.of_installers, None]


def _covers(entry: str, host: Host) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.name) in ipaddress.ip_network(entry, strict=False)
    domain = entry.lower().lstrip(".")
    return any(fnmatchcase(form, pattern) for form in (host.name, str(host)) for pattern in (domain, f"*.{domain}"))


async def _connect(route: str | None, host: Host, tunnel: bool) -> Connection:
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            if route is None:
                return Connection(*await asyncio.open_connection(*host, happy_eyeballs_delay=0.25))
            return await _through(urlsplit(route if "://" in route else f"http://{route}"), host, tunnel)
    except TimeoutError:
        raise OSError(f"no connection within {CONNECT_SECONDS} s") from None
    except (EOFError, ValueError, SOCKSError, asyncio.LimitOverrunError) as error:
        # The error's own words could hold a part of the proxy's password.
        raise OSError(f"a bad address, or a bad answer from the machine's proxy ({type(error).__name__})") from None


async def _through(proxy: SplitResult, host: Host, tunnel: bool) -> Connection:
    socks = proxy.scheme.startswith("socks")
    port = proxy.port or (SOCKS_PORT if socks else PORTS.get(proxy.scheme))
    tls = ssl.create_default_context() if proxy.scheme == "https" else None
    reader, writer = await asyncio.open_connection(proxy.hostname, port, ssl=tls)
    login = (unquote(proxy.username).encode(), unquote(proxy.password or "").encode()) if proxy.username else None
    headers = [(b"Proxy-Authorization", b"Basic " + b64encode(b":".join(login)))] if login else []
    connection = Connection(reader, writer, None if socks or tunnel else headers)
    try:
        if socks:
            await _open_socks(connection, host, login)
        elif tunnel:
            await _open_tunnel(connection, host, headers)
    except BaseException:
        writer.transport.abort()
        raise
    return connection


async def _open_tunnel(connection: Connection, host: Host, headers: list[tuple[bytes, bytes]]) -> None:
    lines = [f"CONNECT {host} HTTP/1.1\r\nHost: {host}".encode(), *map(b": ".join, headers)]
    connection.writer.write(b"\r\n".join([*lines, b"", b""]))
    status = int((await connection.reader.readuntil(b"\r\n\r\n")).partition(b" ")[2][:3])
    if status // 100 != 2:
        raise OSError(f"the machine's proxy answered {status}")


async def _open_socks(connection: Connection, host: Host, login: tuple[bytes, bytes] | None) -> None:
    protocol = socks5.SOCKS5Connection()

    async def ask(request: socks5.SOCKS5RequestType | socks5.SOCKS5UsernamePasswordRequest) -> object:
        protocol.send(request)
        connection.writer.write(protocol.data_to_send())
        return protocol.receive_data(await connection.reader.read(4096))

    method = socks5.SOCKS5AuthMethod.USERNAME_PASSWORD if login else socks5.SOCKS5AuthMethod.NO_AUTH_REQUIRED
    await ask(socks5.SOCKS5AuthMethodsRequest([method]))
    if login:
        await ask(socks5.SOCKS5UsernamePasswordRequest(*login))
    reply = await ask(socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, host))
    if not isinstance(reply, socks5.SOCKS5Reply) or reply.reply_code != socks5.SOCKS5ReplyCode.SUCCEEDED:
        raise OSError("the machine's SOCKS proxy refused")
