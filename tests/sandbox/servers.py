"""Servers on loopback that stand for package indexes, for a company's proxy and for a stranger's listener."""

import io
import socket
import threading
import zipfile
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    """Answers with `answer(path)`: bytes, a URL to redirect to, or None for 404. It also acts as an HTTP proxy."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.requests, self.connections = answer, [], 0
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"

    def verify_request(self, *_):
        self.connections += 1
        return True

    @property
    def paths(self):
        return [path for path, _, _ in self.requests]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers, body))
        answer = self.server.answer(self.path)
        self.send_response({bytes: 200, str: 302}.get(type(answer), 404))
        if isinstance(answer, str):
            self.send_header("Location", answer)
        content = answer if isinstance(answer, bytes) else b""
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_POST = do_HEAD = do_GET

    def do_CONNECT(self):
        """The tunnel ends here: what comes through it is answered as the next request."""
        self.server.requests.append((f"CONNECT {self.path}", self.headers, b""))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.close_connection = False

    def log_message(self, *_):
        pass


@contextmanager
def serving(answer=lambda path: b"served\n"):
    with Server(answer) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def socks_proxy():
    """Yields its port and what its one client sent. It answers the request itself."""
    heard = []

    def answer(listener):
        with suppress(OSError), listener.accept()[0] as client:
            for reply in (b"\5\2", b"\1\0", b"\5\0\0\1" + bytes(6), b"HTTP/1.0 200 OK\r\n\r\nserved\n"):
                heard.append(client.recv(4096))
                client.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, args=(listener,), daemon=True).start()
        yield listener.getsockname()[1], heard


def wheel(name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(f"{name}.py", f"NAME = {name!r}\n")
        archive.writestr(f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(
            f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{name}-1.0.dist-info/RECORD", "")
    return file.getvalue()


@contextmanager
def python_index():
    """An index that has every package, and the second host on which its files lie."""

    def page(path):
        file = f"{path.split('/')[-2]}-1.0-py3-none-any.whl"
        return f'<a href="{files.url}/{file}">{file}</a>'.encode()

    with serving(lambda path: wheel(path[1:].partition("-")[0])) as files, serving(page) as index:
        yield index, files
