"""What Landlock has no rule for: a file's metadata, signals on older kernels, and System V's shared memory."""

import ctypes
import errno
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator.core.errors import InputError
from workers.sandbox import Policy, choose, credentials

PYTHON = Path(sys.executable).resolve()
# Each way to change a file's metadata, with what the file is like afterwards, or the error.
CHANGES = """
import ctypes, os, sys
file, libc = sys.argv[1], ctypes.CDLL(None, use_errno=True)
folder, name = os.open(os.path.dirname(file), os.O_PATH), os.path.basename(file)
opened = os.open(file, os.O_RDONLY)
os.symlink(file, "link")
def c(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
for change in (
    lambda: os.utime(file, (1, 2)),
    lambda: os.chmod(file, 0o601),
    lambda: os.chmod("link", 0o602),
    lambda: os.chmod(name, 0o603, dir_fd=folder),
    lambda: os.chmod(opened, 0o604),
    lambda: os.chmod(f"/proc/self/fd/{opened}", 0o605),
    lambda: c(libc.fchmodat(folder, name.encode(), 0o606, 0x100)),
    lambda: os.chown(file, -1, os.getgid()),
    lambda: os.utime(opened, ns=(3, 4)),
    lambda: os.utime(name, (5, 6), dir_fd=folder, follow_symlinks=False),
    lambda: os.setxattr(file, "user.a", b"one"),
    lambda: os.setxattr(opened, "user.b", b""),
    lambda: os.removexattr("link", "user.a"),
):
    try:
        change()
        status, names = os.stat(file), sorted(os.listxattr(file))
        print(oct(status.st_mode), status.st_mtime_ns, [(name, os.getxattr(file, name)) for name in names])
    except OSError as error:
        print("error", error.errno)
os.utime("link", (7, 8), follow_symlinks=False)
print(os.lstat("link").st_mtime)
"""


@pytest.fixture
def run(tmp_path):
    try:
        sandbox = choose("landlock")
    except InputError as error:
        pytest.skip(str(error))
    for name in ("work", "shown", "free"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text("text")
    work = tmp_path / "work"
    return lambda command: sandbox.run(command, Policy(work, [work], [Path(sys.base_prefix), tmp_path / "shown"]))


def python(code, *arguments):
    return shlex.join([str(PYTHON), "-I", "-S", "-c", code, *map(str, arguments)])


def test_metadata_in_the_workspace_changes_just_as_it_does_with_no_sandbox(run, tmp_path):
    free = subprocess.check_output(
        python(CHANGES, tmp_path / "free/file"), shell=True, cwd=tmp_path / "free", text=True
    )
    assert run(python(CHANGES, tmp_path / "work/file")).output == free
    assert run("touch /dev/null && chmod 600 missing").output.endswith("No such file or directory\n")


def test_metadata_elsewhere_cannot_be_changed(run, tmp_path):
    file = tmp_path / "shown/file"
    before = file.stat()
    assert run(python(CHANGES, file)).output == f"error {errno.EPERM}\n" * 13 + "8.0\n"
    assert (file.stat().st_mode, file.stat().st_ctime_ns) == (before.st_mode, before.st_ctime_ns)
    assert run("chmod 0 ../free").status != 0


def test_on_a_kernel_whose_landlock_lets_signals_out_only_its_own_processes_are_signalled(run, monkeypatch):
    monkeypatch.setattr("workers.sandbox.landlock.get_supported_scope", lambda abi: 0)
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as outsider:
        refused = [run(f"kill -9 {target}").status for target in (outsider.pid, f"-- -{outsider.pid}", "$PPID")]
        alive = outsider.poll() is None
        outsider.kill()
    assert (refused, alive) == ([1, 1, 1], True)
    own = "sleep 60 & kill $!; wait $!; a=$?; set -m; sleep 60 & kill -9 -- -$!; wait $!; echo $a $?"
    assert run(own).output.endswith("143 137\n")


def test_the_machines_shared_memory_cannot_be_attached_or_removed(run):
    libc = ctypes.CDLL(None)
    segment = libc.shmget(0, 4096, 0o600)
    try:
        code = f"import ctypes; c = ctypes.CDLL(None); print(c.shmat({segment}, None, 0), c.shmctl({segment}, 0, None))"
        assert run(python(code)).output == "-1 -1\n"
    finally:
        assert libc.shmctl(segment, 0, None) == 0


def test_the_env_file_of_an_application_in_a_system_folder_is_hidden(run, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "APPLICATIONS", [tmp_path])
    monkeypatch.setattr(credentials, "_system_secrets", credentials._system_secrets.__wrapped__)
    (tmp_path / "shown/.env").write_text("made-up")
    assert run("cat ../shown/file ../shown/.env 2>/dev/null").output == "text"
