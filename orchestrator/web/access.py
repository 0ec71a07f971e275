"""Authentication by token or cookie, and the checks of Host and Origin."""

import hmac
import ipaddress
import os
import re
import secrets
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchestrator.core.errors import InputError
from orchestrator.store.environment import Environment
from orchestrator.web.rendering import refusal

COOKIE_SECONDS = 30 * 86_400
OPEN = re.compile(r"/healthz|/login|/static/[a-z.]+")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def load_or_create_secret(file: Path) -> str:
    """The secret in a file. It is made on first use, readable by its owner alone."""
    try:
        if not file.exists():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=file.parent) as new, suppress(FileExistsError):
                print(secrets.token_urlsafe(32), file=new, flush=True)
                os.link(new.name, file)
        secret = file.read_text(errors="replace").strip()
    except OSError as error:
        raise InputError(f"greenloop cannot keep {file}: {error.strerror}. Set GREENLOOP_HOME.") from None
    if not secret:
        raise InputError(f"{file} is empty. Delete it, and a new one is made.")
    return secret


class Access:
    def __init__(self, token: str, environment: Environment, address: str) -> None:
        self._token = token.encode()
        self._public = (environment.public_url or "").rstrip("/").lower()
        named = environment.allowed_hosts.lower().replace(",", " ").split()
        self._hosts = {"localhost", address.lower(), urlsplit(self._public).hostname, *named}
        # A browser shares cookies between ports, and two servers are not to log each other out.
        self.cookie_name = f"greenloop-{self._sign('name')[:8]}"

    def is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.strip().encode(errors="replace"), self._token)

    def new_cookie(self) -> str:
        until = str(int(time.time()) + COOKIE_SECONDS)
        return f"{until}.{self._sign(until)}"

    def denial(self, request: Request) -> tuple[int, str] | None:
        """The status and message with which to refuse a request, or None to let it in."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if not self._is_ours(host):
            return 400, "This server does not answer to that name. Add it to GREENLOOP_ALLOWED_HOSTS."
        if origin is not None and origin not in (f"http://{host}", f"https://{host}", self._public or None):
            return 403, "Another site may not use this server."
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if OPEN.fullmatch(request.scope["path"]) or (scheme.lower() == "bearer" and self.is_token(given)):
            return None
        if scheme.lower() == "bearer" or not self._is_cookie(request.cookies.get(self.cookie_name, "")):
            return 401, "Send the token, as in: Authorization: Bearer TOKEN"
        if request.method not in ("GET", "HEAD") and origin is None:
            return 403, "With a cookie, only the dashboard itself may change anything."
        return None

    def _is_ours(self, host: str) -> bool:
        """True for a known name or any IP address.

        That stops DNS rebinding, as a site that points its own name at this server still sends that name.
        """
        if not (found := re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::[0-9]{1,5})?", host)):
            return False
        with suppress(ValueError):
            return bool(ipaddress.ip_address(found[1] or found[2]))
        return (found[1] or found[2]) in self._hosts

    def _is_cookie(self, cookie: str) -> bool:
        found = re.fullmatch(r"([0-9]{1,12})\.([0-9a-f]{64})", cookie)
        return found is not None and hmac.compare_digest(found[2], self._sign(found[1])) and int(found[1]) > time.time()

    def _sign(self, text: str) -> str:
        return hmac.new(self._token, f"cookie {text}".encode(), "sha256").hexdigest()


class AccessGuard:
    """ASGI middleware in front of every route, so that a new one is closed until `OPEN` names it."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        denial = self._access.denial(request := Request(scope))
        await (refusal(request, *denial) if denial else self._app)(scope, receive, send_with_headers)
