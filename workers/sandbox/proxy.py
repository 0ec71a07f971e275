"""The HTTP proxy through which one set-up command reaches the network. It reads nothing that is inside TLS."""

import asyncio
import re
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Protocol
from urllib.parse import urlsplit

import h11

from workers.sandbox.hosts import VARIABLE, Host, host_of
from workers.sandbox.upload_filter import LONGEST_FETCH, is_download, may_have_a_body
from workers.sandbox.upstream import Connection, Upstream

ADDRESS = "127.0.0.1"
CHUNK = 1 << 18
# The worker's descriptors are not the command's to use up.
MOST_CONNECTIONS = 256
TLS_HANDSHAKE = b"\x16\x03"
KEEPING_ALIVE = re.compile(rb"^(connection|proxy-connection|keep-alive):.*\n", re.IGNORECASE | re.MULTILINE)
HOP_BY_HOP = (b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"upgrade")


class ProxyRules(Protocol):
    """Decides which hosts the proxy allows, and is told which it reached."""

    @property
    def on_loopback(self) -> Sequence[Host]:
        """The allowed hosts on loopback that a confined command can also connect to at their own address."""

    @property
    def downloads_only(self) -> bool:
        """Whether a request in plain HTTP is refused unless it is a download."""

    async def allows(self, host: Host) -> bool: ...

    def reached(self, host: Host) -> None: ...


class Proxy:
    def __init__(
        self, rules: ProxyRules, upstream: Upstream, own: socket.socket, loop: asyncio.AbstractEventLoop
    ) -> None:
        self.rules = rules
        self.port: int = own.getsockname()[1]
        self.refused: dict[Host, None] = {}
        """The hosts that the rules refused, in the order in which they were asked for."""
        self.refused_uploads: dict[Host, None] = {}
        """The allowed hosts to which a request was refused, as it was not a download."""
        self.unreachable: dict[Host, str] = {}
        """Allowed hosts to which no connection could be made, with the reason."""
        self._upstream, self._own, self._loop = upstream, own, loop
        self._room = asyncio.Semaphore(MOST_CONNECTIONS)
        self._tasks: set[asyncio.Task[None]] = set()

    def listen(self) -> None:
        """Answer at `port` on the machine's loopback."""
        self._own.listen(socket.SOMAXCONN)
        self.serve(self._own.dup())

    def serve(self, listener: socket.socket, only: Host | None = None) -> None:
        """Take over a listening socket. With `only`, its connections are tunnels to that host."""
        listener.setblocking(False)
        self._loop.call_soon_threadsafe(self._spawn, partial(self._accept, listener, only), listener.close)

    def stand_in_for(self, host: Host) -> int:
        """Opens a port on the machine's loopback whose connections are tunnels to that host, and returns it."""
        listener = socket.create_server((ADDRESS, 0), backlog=socket.SOMAXCONN)
        port: int = listener.getsockname()[1]
        self.serve(listener, host)
        return port

    def _spawn(self, work: Callable[[], Awaitable[None]], then: Callable[[], None]) -> None:
        async def run() -> None:
            with suppress(OSError, EOFError, ValueError, h11.ProtocolError):
                await work()

        task = self._loop.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: then())

    async def _accept(self, listener: socket.socket, only: Host | None) -> None:
        while True:
            await self._room.acquire()
            try:
                client, _ = await self._loop.sock_accept(listener)
            except OSError:
                self._room.release()
                await asyncio.sleep(0.1)
            else:
                self._spawn(partial(self._answer, client, only), self._room.release)

    async def _answer(self, accepted: socket.socket, only: Host | None) -> None:
        with ExitStack() as stack:
            client = Connection(*await asyncio.open_connection(sock=accepted))
            stack.enter_context(_closing(client))
            if only:
                return await self._tunnel(only, b"", client, await self._connect(stack, only, tunnel=True))
            parser = h11.Connection(h11.SERVER)
            request = await _next_event(parser, client)
            if not isinstance(request, h11.Request):
                return None
            tunnel, target = request.method == b"CONNECT", request.target.decode()
            host = host_of(target) if tunnel or target.startswith("http://") else None
            if host is None:
                return _reply(client, "400 Bad Request", "This is a proxy, and the request names no host.")
            if not await self.rules.allows(host):
                self.refused[host] = None
                return _reply(client, "403 Forbidden", refusal([host]))
            try:
                server = await self._connect(stack, host, tunnel)
            except OSError:
                # Some installers that would go on without the download crash if the connection just ends.
                return _reply(client, "502 Bad Gateway", f"{host} could not be reached.")
            if not tunnel:
                return await self._pass_on(host, request, parser, client, server)
            client.writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            return await self._tunnel(host, parser.trailing_data[0], client, server)

    async def _tunnel(self, host: Host, sent: bytes, client: Connection, server: Connection) -> None:
        """Carries a tunnel, through which the client has `sent` these bytes already. It too may hold plain HTTP."""
        if self.rules.downloads_only:
            sent += await client.reader.readexactly(max(len(TLS_HANDSHAKE) - len(sent), 0))
            if not sent.startswith(TLS_HANDSHAKE):
                parser = h11.Connection(h11.SERVER)
                parser.receive_data(sent)
                if isinstance(request := await _next_event(parser, client), h11.Request):
                    await self._pass_on(host, request, parser, client, server)
                return
        server.writer.write(sent)
        await _relay(client, server)

    async def _pass_on(
        self, host: Host, request: h11.Request, parser: h11.Connection, client: Connection, server: Connection
    ) -> None:
        """Forwards a request in plain HTTP, if the rules allow one of its kind."""
        if not self.rules.downloads_only:
            return await _forward(host, request, b"", parser, client, server)
        if parser.they_are_waiting_for_100_continue:
            client.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body, room = bytearray(), LONGEST_FETCH if may_have_a_body(request) else 0
        # A body is read to its end even if it is refused, or the client might not get to hear why.
        while isinstance(event := await _next_event(parser, client), h11.Data):
            if len(body) <= room:
                body += event.data
        if len(body) <= room and is_download(request, bytes(body)):
            return await _forward(host, request, bytes(body), parser, client, server)
        self.refused_uploads[host] = None
        return _reply(client, "403 Forbidden", upload_refusal([host]))

    async def _connect(self, stack: ExitStack, host: Host, tunnel: bool) -> Connection:
        try:
            server = await self._upstream.connect(host, tunnel)
        except OSError as error:
            self.unreachable[host] = str(error)
            raise
        stack.enter_context(_closing(server))
        self.unreachable.pop(host, None)
        self.rules.reached(host)
        return server


@contextmanager
def running_proxy(rules: ProxyRules, upstream: Upstream) -> Iterator[Proxy]:
    """A proxy in a thread of its own. It answers nobody until it is told where to listen."""
    started: Future[asyncio.AbstractEventLoop] = Future()
    ending, ended = asyncio.Event(), threading.Event()

    async def wait() -> None:
        started.set_result(asyncio.get_running_loop())
        await ending.wait()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        # Nobody waits for the thread itself, which a look-up in DNS can hold up.
        ended.set()

    with closing(socket.socket()) as own:
        own.bind((ADDRESS, 0))
        loop = asyncio.new_event_loop()

        def run() -> None:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(wait())

        threading.Thread(target=run, name="proxy", daemon=True).start()
        try:
            yield Proxy(rules, upstream, own, started.result())
        finally:
            loop.call_soon_threadsafe(ending.set)
            ended.wait()


def refusal(hosts: Sequence[Host]) -> str:
    return (
        f"Set-up was refused a connection to {', '.join(map(str, hosts))}. With an agent's unreviewed work in the tree,"
        f" it reaches package indexes only. The user can allow a host by adding it to {VARIABLE} on the worker."
    )


def upload_refusal(hosts: Sequence[Host]) -> str:
    return (
        f"Set-up was refused a request to {', '.join(map(str, hosts))} that was not a download. With an agent's"
        " unreviewed work in the tree, it may send an index only GET and HEAD with no body, and git's fetches."
    )


@contextmanager
def _closing(connection: Connection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        connection.writer.transport.abort()
        raise
    connection.writer.close()


def _reply(client: Connection, status: str, text: str) -> None:
    headers = f"Content-Type: text/plain\r\nContent-Length: {len(text) + 1}\r\nConnection: close"
    client.writer.write(f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}\n".encode())


async def _next_event(parser: h11.Connection, client: Connection) -> object:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(await client.reader.read(CHUNK))
    return event


async def _forward(
    host: Host, request: h11.Request, body: bytes, parser: h11.Connection, client: Connection, server: Connection
) -> None:
    """Passes on exactly one request: the machine's proxy would take a second to whatever host it named.

    `body` is as much of the request's body as has been read already.
    """
    authority, target = str(host).removesuffix(":80"), request.target.decode()
    if target.startswith("http://"):
        url = urlsplit(target)
        authority = url.netloc.rpartition("@")[2]
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    if server.proxy_headers is not None:
        target = f"http://{authority}{target}"
    chunked = any(name == b"transfer-encoding" for name, _ in request.headers)
    dropped = (*HOP_BY_HOP, b"content-length") if chunked else HOP_BY_HOP
    headers = [(b"Host", authority.encode()), (b"Connection", b"close"), *(server.proxy_headers or ())]
    headers += [(name, value) for name, value in request.headers.raw_items() if name.lower() not in dropped]
    sender = h11.Connection(h11.CLIENT)
    server.writer.write(sender.send(h11.Request(method=request.method, target=target, headers=headers)))

    async def send_body() -> None:
        if body:
            server.writer.write(sender.send(h11.Data(data=body)))
        while parser.their_state is h11.SEND_BODY and isinstance(event := await _next_event(parser, client), h11.Data):
            server.writer.write(sender.send(event))
            await server.writer.drain()
        server.writer.write(sender.send(h11.EndOfMessage()))
        # The client's leaving ends the exchange, and so does whatever else it sends.
        await client.reader.read(1)

    async def send_answer() -> None:
        while re.match(rb"\S+ 1", head := await server.reader.readuntil(b"\r\n\r\n")):
            client.writer.write(head)
        # Told nothing, a client would send its next request on this connection.
        client.writer.write(KEEPING_ALIVE.sub(b"", head)[:-2] + b"Connection: close\r\n\r\n")
        await _copy(server, client)

    await _until_either(send_body(), send_answer())


async def _relay(client: Connection, server: Connection) -> None:
    async def send() -> None:
        await _copy(client, server)
        if server.writer.can_write_eof():
            server.writer.write_eof()
            # The answer may be still to come.
            await asyncio.Future()

    await _until_either(send(), _copy(server, client))


async def _copy(source: Connection, sink: Connection) -> None:
    while chunk := await source.reader.read(CHUNK):
        sink.writer.write(chunk)
        await sink.writer.drain()


async def _until_either(*work: Awaitable[None]) -> None:
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
