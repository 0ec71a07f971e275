"""The real back ends, tried on files, listeners and processes that each test makes for itself."""

import errno
import fcntl
import os
import shlex
import socket
import subprocess
import sys
import threading
import time
import venv
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from orchestrator.core.errors import InputError
from workers.sandbox import Finished, Policy, Sandbox, choose

CONFINING = ["bubblewrap", "landlock"]
every_backend = pytest.mark.parametrize("box", [*CONFINING, "none"], indirect=True)
both = pytest.mark.parametrize("box", CONFINING, indirect=True)
bubblewrap = pytest.mark.parametrize("box", ["bubblewrap"], indirect=True)
landlock = pytest.mark.parametrize("box", ["landlock"], indirect=True)

PYTHON = Path(sys.executable).resolve()
# The lock is free again only when the daemon is gone, whatever its id is inside a namespace.
DAEMON = """
import fcntl, os, time
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        os.closerange(0, 3)
        time.sleep(30)
    os._exit(0)
os.wait()
"""


@dataclass
class Box:
    sandbox: Sandbox
    work: Path

    def run(self, command, stop=None, **policy) -> Finished:
        return self.sandbox.run(command, Policy(**{"cwd": self.work, "write": [self.work], **policy}), stop)

    def python(self, code, then="", **policy) -> Finished:
        return self.run(python(code) + then, read=[Path(sys.base_prefix)], **policy)

    def reads(self, file, **policy) -> bool:
        return self.run(f"cat {file}", **policy).status == 0


@pytest.fixture
def box(request, tmp_path):
    try:
        sandbox = choose(request.param)
    except InputError as error:
        pytest.skip(str(error))
    (tmp_path / "work").mkdir()
    return Box(sandbox, tmp_path / "work")


@pytest.fixture
def home(tmp_path, monkeypatch):
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "NPM_", "XDG_", "PYENV_", "CARGO_", "RUSTUP_")):
            monkeypatch.delenv(name)
    return folder


@pytest.fixture
def on_path(monkeypatch):
    return lambda folder: monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


@pytest.fixture
def outsider():
    with subprocess.Popen(["sleep", "30"], env={"TOKEN": "hunter2"}) as process:
        yield process
        process.kill()


def python(code):
    return f"{PYTHON} -I -S -c {shlex.quote(code)}"


def put(file, text="text\n"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def program(file, script):
    put(file, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return file


def daemon_is_gone(box):
    with (box.work / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


@every_backend
def test_a_command_gives_its_status_and_both_streams_in_order(box):
    assert box.run(r"echo a; echo b >&2; printf 'c\377'; exit 3") == Finished(3, "a\nb\nc\ufffd", None)


@every_backend
def test_a_command_that_a_signal_ends_has_the_shells_status(box):
    finished = box.run("kill -TERM 0")
    assert (finished.status, finished.ended) == (143, None)


@every_backend
def test_a_closed_pipe_ends_its_writer_quietly(box):
    assert box.run("yes | head -1").output == "y\n"


@every_backend
def test_awkward_commands_get_an_answer_and_not_an_exception(box):
    assert box.run(f": {'x' * 300_000}; echo long").output == "long\n"
    assert "NUL" in box.run("echo \0").output
    assert "does not exist" in box.run("true", cwd=box.work / "gone").output


@every_backend
def test_the_environment_holds_only_what_the_policy_adds(box, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "hunter2")
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.invalid")
    output = box.run("env", env={"CI": "true"}).output
    assert "CI=true" in output
    assert "hunter2" not in output
    assert "proxy.invalid" not in output


@every_backend
def test_home_and_tmpdir_are_fresh_and_removed_afterwards(box):
    finished = box.run('find ~ "$TMPDIR" -name mark; mkdir ~/d && touch ~/d/mark "$TMPDIR/mark" && chmod 0 ~/d; echo ~')
    assert not Path(finished.output.strip()).parent.exists()
    assert box.run('find ~ "$TMPDIR" -name mark') == Finished(0, "", None)


@every_backend
def test_there_is_no_input_and_no_terminal(box):
    assert box.run("test /dev/stdin -ef /dev/null && cat && ! (: </dev/tty)").status == 0


@every_backend
def test_long_output_keeps_its_head_and_tail(box):
    finished = box.run(r"echo first; head -c 1000000 /dev/zero | tr '\0' '\377'; echo last")
    assert finished.output.startswith("first\n")
    assert finished.output.endswith("last\n")
    assert len(finished.output.encode()) <= 200_000
    assert finished.ended is None


@every_backend
def test_a_flood_is_ended(box):
    assert box.run("yes").ended == "flood"


@every_backend
def test_a_daemon_does_not_outlive_a_normal_exit(box):
    assert box.python(DAEMON) == Finished(0, "", None)
    assert daemon_is_gone(box)


@every_backend
def test_the_time_limit_ends_a_command_that_ignores_signals_and_closes_its_output(box):
    finished = box.run("trap '' TERM; echo begun; exec >&- 2>&-; sleep 30", timeout=0.3)
    assert finished.ended == "timeout"
    assert finished.status != 0


@every_backend
def test_stop_ends_a_command_and_its_daemon_at_once(box):
    stop = threading.Event()
    os.mkfifo(box.work / "ready")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(box.python, DAEMON, then="; echo >ready; sleep 30", stop=stop)
        (box.work / "ready").read_text()
        assert not daemon_is_gone(box)
        stop.set()
        assert running.result(timeout=2).ended == "stopped"
    assert daemon_is_gone(box)


@every_backend
def test_a_command_can_be_stopped_before_it_has_begun(box):
    stop = threading.Event()
    stop.set()
    assert box.run("sleep 30", stop=stop).ended == "stopped"


@every_backend
def test_nothing_outlives_a_killed_worker(box, tmp_path):
    os.mkfifo(box.work / "ready")
    code = f"""
import sys
from pathlib import Path
from workers.sandbox import Policy, choose
work = Path({str(box.work)!r})
choose({box.sandbox.name!r}).run(sys.argv[1], Policy(work, [work], read=[Path(sys.base_prefix)]))
"""
    argv = [sys.executable, "-c", code, python(DAEMON) + "; echo >ready; sleep 30"]
    with subprocess.Popen(argv, cwd=Path(__file__).parents[2], env={**os.environ, "TMPDIR": str(tmp_path)}) as worker:
        (box.work / "ready").read_text()
        worker.kill()
    began = time.monotonic()
    with (box.work / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    assert time.monotonic() - began < 25, "It was left to end by itself."


@every_backend
def test_threads_run_commands_side_by_side(box):
    with ThreadPoolExecutor(8) as pool:
        outputs = list(pool.map(lambda number: box.run(f"echo {number}").output, range(8)))
    assert outputs == [f"{number}\n" for number in range(8)]


@both
def test_only_the_named_folders_can_be_read_or_written(box, tmp_path, home):
    shown, private = put(tmp_path / "shown/file"), put(home / "notes")
    read = [shown.parent, tmp_path / "missing"]
    assert box.reads(shown, read=read)
    assert not box.reads(private, read=read)
    box.run(f"echo x >{shown}; rm {shown}; echo x >{private}; mkdir d; echo x >made; mv made d", read=read)
    assert shown.read_text() == private.read_text() == "text\n"
    assert (box.work / "d/made").exists()


@both
def test_a_read_folder_inside_a_write_folder_is_sealed_where_the_back_end_says_so(box):
    file = put(box.work / "env/file")
    box.run("echo changed >env/file", read=[file.parent])
    assert (file.read_text() == "text\n") == box.sandbox.seals


@both
def test_a_hidden_folder_is_closed_but_for_what_is_given_inside_it(box, tmp_path):
    beside, hidden = put(tmp_path / "opt/beside"), put(tmp_path / "opt/data/test_secret.py")
    given, writable = put(tmp_path / "opt/data/env/file"), put(tmp_path / "opt/data/work/file")
    policy = {"read": [beside.parent, given.parent], "hide": [hidden.parent], "write": [box.work, writable.parent]}
    assert box.run(f"cat {beside} {given} && echo x >{writable}", **policy).status == 0
    assert not box.reads(hidden, **policy)
    assert "test_secret" not in box.run(f"ls -R {beside.parent} {hidden.parent}", **policy).output


@both
def test_folders_can_be_named_through_links(box, tmp_path):
    link = tmp_path / "link"
    link.symlink_to("work")
    assert box.run(f"touch {link}/made", cwd=link, write=[link]).status == 0


@both
def test_a_link_that_an_earlier_command_made_opens_nothing(box, home):
    key = program(home / "tool/bin/key", "")
    put(home / "tool/lib/file")
    box.run(f"ln -s {key.parent} env; mkdir bin v; ln -s {key} bin/key; echo 'home = {key.parent}' >v/pyvenv.cfg")
    path = [box.work / "env", box.work / "bin", box.work / "v/bin"]
    assert not box.reads(key, read=[box.work / "env"], path=path)
    assert not box.reads(key, write=[], read=[box.work, box.work / "env"], path=path)


@both
def test_there_are_no_capabilities_and_no_way_to_gain_any(box):
    status = box.run("cat /proc/self/status").output
    assert "CapPrm:\t0000000000000000" in status
    assert "NoNewPrivs:\t1" in status


@both
def test_what_only_root_may_read_in_etc_is_closed(box):
    assert box.run("head -c0 /etc/passwd").status == 0
    assert box.run("head -c0 /etc/shadow").status != 0


@both
def test_an_outside_process_can_be_neither_read_nor_signalled(box, outsider):
    assert "hunter2" not in box.run(f"cat /proc/{outsider.pid}/environ").output
    if box.sandbox.name == "landlock" and pytest.importorskip("py_landlock").get_abi_version() < 6:
        pytest.skip("this kernel's Landlock does not confine signals")
    assert box.run(f"kill {outsider.pid}").status != 0
    assert outsider.poll() is None


@both
@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["stream", "datagram"])
@pytest.mark.parametrize("place", ["loopback", "file", "abstract"])
def test_no_listener_outside_is_reached(box, kind, place, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    family = socket.AF_INET if place == "loopback" else socket.AF_UNIX
    with socket.socket(family, kind) as listener:
        listener.bind({"loopback": ("127.0.0.1", 0), "file": "listener", "abstract": ""}[place])
        listener.setblocking(False)
        if kind == socket.SOCK_STREAM:
            listener.listen()
        address = "../listener" if place == "file" else listener.getsockname()
        code = f"""
import socket
for make in socket.socket, lambda *how: socket.socketpair(*how)[0]:
    try:
        end = make({family}, {kind})
        end.connect({address!r})
        end.send(b"x")
    except OSError:
        print("refused or lost")
"""
        assert box.python(code).status == 0
        with pytest.raises(BlockingIOError):
            listener.accept() if kind == socket.SOCK_STREAM else listener.recv(1)


@both
def test_io_uring_is_absent(box):
    code = "import ctypes; ctypes.CDLL(None, use_errno=True).syscall(425, 1, 0); print(ctypes.get_errno())"
    assert box.python(code).output in (f"{errno.ENOSYS}\n", f"{errno.EPERM}\n")


@both
def test_multiprocessing_and_socket_pairs_work(box):
    code = "import multiprocessing as m; m.Pipe(); print(m.get_context('fork').Pool(1).map(abs, [-1]))"
    assert box.python(code).output == "[1]\n"


TALK_TO_ITSELF = "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"


@bubblewrap
def test_bubblewrap_gives_a_loopback_and_a_user_other_than_root(box):
    assert box.python(TALK_TO_ITSELF).status == 0
    assert box.python("import os, pwd; assert pwd.getpwuid(os.getuid()).pw_uid != 0").status == 0


@landlock
def test_landlock_names_the_cure_for_a_refused_socket_only(box, home):
    assert "bubblewrap" in box.python("import socket; socket.socket(socket.AF_UNIX)").output.splitlines()[-1]
    assert "bubblewrap" not in box.run(f"cat {put(home / 'notes')}").output


@both
def test_setup_reaches_the_network(box):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; socket.create_connection({listener.getsockname()})"
        assert box.python(code, network=True).status == 0


@both
def test_setup_gets_index_and_certificate_settings_but_no_tokens(box, home, monkeypatch):
    certificate = put(home / "certs/ca.pem", "CERTIFICATE\n")
    put(home / ".config/pip/pip.conf", f"[global]\nindex-url = https://pip.invalid/simple\ncert = {certificate}\n")
    put(home / ".npmrc", "registry=https://npm.invalid/\n//npm.invalid/:_authToken=hunter2\n")
    put(home / ".cargo/config.toml", '[registries.own]\nindex = "https://cargo.invalid"\ntoken = "hunter2"\n')
    put(home / ".m2/settings.xml", "<settings><servers>hunter2</servers><mirrors>maven.invalid</mirrors></settings>")
    monkeypatch.setenv("https_proxy", "http://proxy.invalid")
    monkeypatch.setenv("UV_PUBLISH_TOKEN", "hunter2")
    output = box.run(f'env; cat "$PIP_CERT" {home}/.npmrc; find ~ -type f | xargs cat', network=True).output
    for setting in ["UV_INDEX_URL=https://pip.", "PIP_INDEX_URL=https://pip.", "https_proxy=", "CERTIFICATE\n"]:
        assert setting in output
    assert all(f"{tool}.invalid" in output for tool in ["npm", "cargo", "maven"])
    assert "hunter2" not in output


@both
def test_a_virtual_environment_on_path_works_inside_a_hidden_checkout(box, tmp_path, on_path):
    checkout = tmp_path / "checkout"
    venv.create(checkout / ".venv", symlinks=True)
    source = put(checkout / "lib/source.py")
    program(checkout / "bin/own-tool", "echo from the checkout")
    on_path(checkout / "bin")
    on_path(checkout / ".venv/bin")
    assert box.run("python -c 'import sys; print(sys.prefix)'", hide=[checkout]).output == f"{checkout}/.venv\n"
    assert box.run("own-tool", hide=[checkout]).status == 127
    assert not box.reads(source, hide=[checkout])


@both
def test_an_environment_in_a_write_folder_stays_writable(box, monkeypatch):
    monkeypatch.setenv("PATH", f"/usr/bin:/bin:{os.environ['PATH']}")
    venv.create(box.work / ".venv", symlinks=True)
    assert box.run("""python -c 'open(".venv/bin/made", "w")'""", path=[box.work / ".venv/bin"]).status == 0


@both
def test_personal_program_folders_open_their_programs_and_nothing_around_them(box, home, on_path):
    tool = home / ".local/share/pipx/tool"
    program(tool / "bin/tool", f"cat {put(tool / 'lib/data', 'linked')}")
    program(home / "bin/own", "printf own")
    program(home / ".local/bin/plain", "printf plain")
    (home / ".local/bin/tool").symlink_to("../share/pipx/tool/bin/tool")
    on_path(home / "bin")
    on_path(home / ".local/bin")
    private = [put(home / name, "hunter2") for name in ["lib/notes", ".local/lib/notes", ".local/share/keyring"]]
    assert box.run("own; plain; tool").output == "ownplainlinked"
    assert "hunter2" not in box.run(f"cat {' '.join(map(str, private))}").output


@both
def test_a_version_managers_shims_work_and_its_credentials_are_closed(box, home, on_path):
    root = home / ".pyenv"
    program(root / "shims/tool", 'exec "$PYENV_ROOT/versions/1/bin/tool"')
    program(root / "versions/1/bin/tool", "echo one")
    on_path(root / "shims")
    assert box.reads(put(root / "pip.conf", "[global]\ntimeout = 5\n"))
    assert box.run("tool").output == "one\n"
    assert not box.reads(put(root / "credentials.toml"))
    assert not box.reads(put(root / ".npmrc", "//npm.invalid/:_authToken=hunter2\n"))


@both
def test_greenloops_own_environment_is_closed_unless_it_is_on_path(box, monkeypatch):
    if sys.prefix == sys.base_prefix:
        pytest.skip("not in a virtual environment")
    others = [entry for entry in os.environ["PATH"].split(":") if not entry.startswith(sys.prefix)]
    monkeypatch.setenv("PATH", ":".join(others))
    assert not box.reads(Path(sys.prefix, "pyvenv.cfg"))
    assert box.reads(Path(sys.prefix, "pyvenv.cfg"), path=[Path(sys.prefix, "bin")])
