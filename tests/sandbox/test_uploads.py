"""A confined set-up downloads from an index, and uploads nothing to it. Every host is the test's own, on loopback."""

import gzip
import os
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import h11
import pytest

from tests.sandbox.servers import Server, serving
from tests.sandbox.test_setup_network import (
    GET,
    every_backend,
    on_linux,
)
from workers.sandbox.upload_filter import is_download

WANT = b"0032want " + b"a" * 40 + b"\n00000009done\n"


@every_backend
def test_no_upload_reaches_an_index_by_any_route(box, monkeypatch):
    uploads = ["-d @.env", "-T .env", "-X GET -d @.env", "-X GET -H 'Transfer-Encoding: chunked' -d @.env", "-X DELETE"]
    (box.work / ".env").write_text("TOKEN=made-up\n")
    with serving() as index:
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        routes = ["", "--proxytunnel", "--noproxy '*'"]
        tries = [f"{GET} {route} {upload} {index.url}/a/git-upload-pack" for route in routes for upload in uploads]
        finished = box.confined("; ".join([f"{GET} {index.url}/a", f"{GET} -I {index.url}/b", *tries]))
    assert (index.paths, index.connections >= 2) == (["/a", "/b"], True)
    assert f"{index.host} that was not a download" in finished.output.splitlines()[-1]


def test_an_upload_cannot_follow_a_download_through_a_tunnel(box, monkeypatch):
    with serving() as index:
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        box.confined(f"{GET} --proxytunnel {index.url}/a --next --proxytunnel -d secret {index.url}/b")
    assert index.paths == ["/a"]


def test_a_trusted_set_up_may_post(box):
    with serving() as server:
        box.trusted(f"{GET} -d one {server.url}; {GET} --proxytunnel -d two {server.url}")
    assert [body for _, _, body in server.requests] == [b"one", b"two"]


@on_linux
def test_an_index_is_reached_over_tls(box, monkeypatch):
    key, certificate = box.work / "key.pem", box.work / "certificate.pem"
    options = [
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-subj",
        "/CN=localhost",
    ]
    subprocess.run(["openssl", *options, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Server(lambda path: b"served\n") as index:
        index.socket = context.wrap_socket(index.socket, server_side=True)
        threading.Thread(target=index.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PIP_INDEX_URL", url := f"https://localhost:{index.server_port}")
        get = f"{GET} --cacert {certificate} {url}"
        output = box.confined(f"{get}; {get} --noproxy '*'").output
        index.shutdown()
    assert output == "served\nserved\n"


@pytest.mark.parametrize("version", [0, 2])
def test_git_clones_from_an_allowed_host_and_cannot_push_to_it(box, monkeypatch, tmp_path, version):
    def git(*arguments):
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.test", "-C", tmp_path, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    class GitHost(BaseHTTPRequestHandler):
        def do_GET(self):
            path, _, query = self.path.partition("?")
            env = {
                "PATH": os.environ["PATH"],
                "GIT_PROJECT_ROOT": str(tmp_path),
                "GIT_HTTP_EXPORT_ALL": "1",
                "REMOTE_USER": "anybody",
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "REQUEST_METHOD": self.command,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
                "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            }
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

        do_POST = do_GET

    git("init", "library")
    # Enough branches for git to compress its request.
    for n in range(25):
        git("-C", "library", "commit", "--allow-empty", "-m", f"Commit {n}")
        git("-C", "library", "branch", f"b{n}")
    with ThreadingHTTPServer(("127.0.0.1", 0), GitHost) as host:
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("GREENLOOP_SETUP_HOSTS", address := f"127.0.0.1:{host.server_port}")
        clone = f"git -c protocol.version={version} clone -q http://{address}/library"
        cloned = box.confined(f"{clone} whole && {clone} --depth 1 shallow")
        pushed = box.confined("git -C whole push origin HEAD:refs/heads/leak")
        host.shutdown()
    assert cloned.status == 0, cloned.output
    assert "not a download" in pushed.output and "leak" not in git("-C", "library", "branch")


@pytest.mark.parametrize(
    ("target", "body", "zipped", "allowed"),
    [
        ("/a/git-upload-pack", WANT, False, True),
        ("/a/git-upload-pack", gzip.compress(WANT), True, True),
        ("/upload?/git-upload-pack", WANT, False, False),
        ("/a/git-upload-pack", WANT + b"TOKEN=made-up", False, False),
        ("/a/git-upload-pack", b"0011TOKEN=made-up", False, False),
        ("/a/git-upload-pack", gzip.compress(WANT) + b"TOKEN=made-up", True, False),
        ("/a/git-upload-pack", b"TOKEN=made-up", True, False),
    ],
    ids=["plain", "gzip", "query", "trailing", "framed", "after-gzip", "not-gzip"],
)
def test_a_post_is_a_download_only_if_it_is_a_fetch_of_gits(target, body, zipped, allowed):
    headers = [("Host", "index.test"), ("Content-Encoding", "gzip" if zipped else "identity")]
    assert is_download(h11.Request(method="POST", target=target, headers=headers), body) is allowed
