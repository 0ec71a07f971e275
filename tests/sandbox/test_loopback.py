"""Under Landlock, a command reaches its own servers on loopback, and none that the test starts outside."""

import errno
import shlex
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.sandbox.servers import serving
from workers.sandbox import Policy

pytestmark = pytest.mark.parametrize("box", ["landlock"], indirect=True)

WEB_APPLICATION = """
import http.server, os, socket, subprocess, sys, threading, urllib.request
server = http.server.HTTPServer(("", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
fetch = f"import urllib.request as u; print(u.urlopen('http://localhost:{server.server_port}').status)"
subprocess.run([sys.executable, "-S", "-c", fetch])
with open("later") as told:
    print([socket.socket().connect_ex(("127.0.0.1", int(port))) for port in told.read().split()])
"""
# Default Docker's seccomp profile refuses this call.
WITHOUT_PIDFD_GETFD = """
import ctypes
from workers.sandbox import choose, diagnosis, launcher, seccomp as s
steps = b"".join([s._step(s.LOAD, s.CALL), *s._when(438, s.REFUSE), s.ALLOW])
launcher.call("prctl", launcher.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
launcher.call("prctl", 22, 2, ctypes.byref(launcher.SeccompProgram(len(steps) // 8, steps)))
print(diagnosis.shortcomings(choose("landlock")))
"""


def python(box, code):
    command = f"{Path(sys.executable).resolve()} -S -c {shlex.quote(code)} 2>errors"
    return box.sandbox.run(command, Policy(box.work, [box.work], [Path(sys.base_prefix)], timeout=60))


@pytest.mark.parametrize("kernel", ["newest", "6.8"])
def test_a_command_reaches_its_own_server_and_none_that_starts_before_or_after_it(box, kernel, monkeypatch):
    if not box.sandbox.has_loopback():
        pytest.skip("sandlock cannot run here")
    if kernel == "6.8":
        monkeypatch.setattr("workers.sandbox.landlock._abi", lambda: 4)
    subprocess.run(["mkfifo", box.work / "later"], check=True)
    with serving() as before, ThreadPoolExecutor() as pool:
        running = pool.submit(python, box, WEB_APPLICATION)
        with (box.work / "later").open("w") as later, serving() as after:
            later.write(f"{before.server_port} {after.server_port}")
            later.close()
            assert running.result().output == f"200\n{[errno.ECONNREFUSED] * 2}\n"
    assert (before.connections, after.connections) == (0, 0)


def test_a_command_does_not_reach_the_server_of_another_command(box):
    if not box.sandbox.has_loopback():
        pytest.skip("sandlock cannot run here")
    subprocess.run(["mkfifo", box.work / "port", box.work / "end"], check=True)
    serve = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname(), file=open('port', 'w'))"
    with ThreadPoolExecutor() as pool:
        pool.submit(python, box, f"{serve}; open('end')")
        said = python(box, f"import socket; print(socket.socket().connect_ex({(box.work / 'port').read_text()}))")
        (box.work / "end").write_text("")
    assert said.output == f"{errno.ECONNREFUSED}\n"


def test_no_datagram_leaves(box):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        assert python(box, f"import socket; socket.socket(type=2).sendto(b'x', {listener.getsockname()})").status
    assert "PermissionError" in (box.work / "errors").read_text()


def test_where_sandlock_cannot_run_landlock_still_does_and_says_how_to_get_bubblewrap(box):
    said = subprocess.run([sys.executable, "-c", WITHOUT_PIDFD_GETFD], capture_output=True, text=True, check=True)
    assert said.stdout.startswith("Tests cannot talk to themselves over loopback here. bubblewrap allows it")
