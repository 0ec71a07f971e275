"""The scripted model's HTTP server on loopback, which knows nothing of scripts."""

import json
import secrets
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

from workers.testing.errors import ApiError

POLL_SECONDS = 0.02


class HttpExchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"
    payload: bytes
    arrived: float

    def handle(self) -> None:
        # With a process-wide default timeout, `gone` would block and idle connections would close.
        self.connection.settimeout(None)
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        try:
            length = self.headers.get("content-length", "0")
            if not length.isdecimal() or "transfer-encoding" in self.headers:
                self.close_connection = True
                raise ApiError(411, "Send the body with a Content-Length.")
            self.payload, self.arrived = self.rfile.read(int(length)), time.monotonic()
            # A client killed in mid-request has made no request.
            if len(self.payload) == int(length):
                self.server.answer(self)
        except ApiError as refusal:
            self.send_json(refusal.body, refusal.status, refusal.headers)

    do_GET = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def gone(self) -> bool:
        try:
            return not self.connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError as cause:
            return not isinstance(cause, BlockingIOError)

    def send_json(
        self, body: object, status: int = 200, headers: Mapping[str, str] | None = None, cut: bool = False
    ) -> None:
        data = json.dumps(body).encode()
        self._head(status, {"content-type": "application/json", "content-length": str(len(data)), **(headers or {})})
        self.wfile.write(data[: len(data) // 2] if cut else data)
        self.close_connection |= cut

    def send_events(self, events: Iterable[bytes]) -> None:
        self._head(200, {"content-type": "text/event-stream; charset=utf-8", "transfer-encoding": "chunked"})
        self.wfile.write(b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in [*events, b""]))

    def _head(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        self.send_header("request-id", f"req_{secrets.token_hex(12)}")
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


# Not http.server's: that one looks up the host's name as it binds, which can take seconds.
class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, answer: Callable[[HttpExchange], None]) -> None:
        super().__init__(("127.0.0.1", 0), HttpExchange)
        self.answer = answer
        self._open: set[socket.socket] = set()
        threading.Thread(target=self.serve_forever, args=[POLL_SECONDS], name="scripted-model", daemon=True).start()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._open.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._open.discard(request)
        super().close_request(request)

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in self._open.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
