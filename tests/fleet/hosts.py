"""Test hosts: network namespaces on a bridge of their own, with a git server and a way to the scripted model."""

import ctypes
import os
import secrets
import socket
import socketserver
import subprocess
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HUB = "10.77.0.1"
# Each host has its own name and disk, and is left as a container is: not root, with no capability and no bubblewrap.
_ENTER = """
hostname "$1"; mount --bind "$2/hosts" /etc/hosts; mount -t tmpfs none "$2/disks"; cd "$2/disks"; shift 2
if bwrap=$(command -v bwrap); then mount --bind /dev/null "$bwrap"; fi
exec unshare --map-user=10001 --map-group=10001 setpriv --no-new-privs "$@"
"""


def ip(*words):
    subprocess.run(["ip", *" ".join(words).split()], check=True)


class Network(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self._prefix, self._hosts = folder, f"gl{secrets.token_hex(3)}", []
        self.disks = folder / "disks"
        self.disks.mkdir()
        (folder / "hosts").write_text(f"127.0.0.1 localhost\n{HUB} hub\n")
        self._hub = self._namespace("hub")
        ip(f"-n {self._hub} link add name switch up type bridge")
        ip(f"-n {self._hub} addr add {HUB}/24 dev switch")

    def add(self, name):
        self._hosts.append(name)
        host, number = self._namespace(name), len(self._hosts) + 1
        ip(f"-n {self._hub} link add port{number} up master switch type veth peer name eth0 netns {host}")
        ip(f"-n {host} addr add 10.77.0.{number}/24 dev eth0")
        ip(f"-n {host} link set eth0 up")
        with (self.folder / "hosts").open("a") as hosts:
            hosts.write(f"10.77.0.{number} {name}\n")

    def command(self, name, words):
        inside = ["ip", "netns", "exec", f"{self._prefix}-{name}", "unshare", "--mount", "--uts"]
        return [*inside, "sh", "-ec", _ENTER, "-", name, str(self.folder), *words]

    def start(self, name, words, env):
        with (self.folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(self.command(name, words), env=env, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)

    def relay(self, port):
        """Gives the hosts a URL for a server on this process's own loopback."""

        class Relay(socketserver.BaseRequestHandler):
            def handle(self):
                with socket.create_connection(("127.0.0.1", port)) as server:
                    threading.Thread(target=_pour, args=(self.request, server), daemon=True).start()
                    _pour(server, self.request)

        return self._serve(Relay)

    def serve_git(self, root, read_token, write_token):
        logins = {f"Basic {b64encode(f'x-access-token:{t}'.encode()).decode()}": t for t in (read_token, write_token)}

        class Git(BaseHTTPRequestHandler):
            def do_POST(self):
                token = logins.get(self.headers["Authorization"])
                if token is None or ("receive-pack" in self.path and token != write_token):
                    status = "403 Forbidden" if token else "401 Unauthorized"
                    self.wfile.write(f'HTTP/1.0 {status}\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n'.encode())
                    return
                path, _, query = self.path.partition("?")
                env = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in self.headers.items()}
                env |= {"PATH": os.defpath, "GIT_PROJECT_ROOT": str(root), "GIT_HTTP_EXPORT_ALL": "1"}
                env |= {"REQUEST_METHOD": self.command, "PATH_INFO": path, "QUERY_STRING": query}
                env |= {"REMOTE_USER": "worker", "CONTENT_TYPE": self.headers["Content-Type"] or ""}
                body = self.rfile.read(int(self.headers["Content-Length"] or 0))
                answer = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
                self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

            do_GET = do_POST

        return self._serve(Git)

    def _namespace(self, name):
        ip(f"netns add {self._prefix}-{name}")
        self.callback(ip, f"netns delete {self._prefix}-{name}")
        ip(f"-n {self._prefix}-{name} link set lo up")
        return f"{self._prefix}-{name}"

    def _serve(self, handler):
        def listen():
            # A socket stays in the namespace of the thread that made it.
            with Path("/run/netns", self._hub).open() as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
            server = ThreadingHTTPServer((HUB, 0), handler, bind_and_activate=False)
            socketserver.TCPServer.server_bind(server)
            server.server_activate()
            return server

        with ThreadPoolExecutor(1) as thread:
            server = self.enter_context(thread.submit(listen).result())
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.callback(server.shutdown)
        return f"http://{HUB}:{server.server_address[1]}"


def _pour(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
