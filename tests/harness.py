"""Real processes and real repositories for tests. Only the model is scripted."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import redis

from orchestrator.local.supervisor import find_server
from workers.testing import call, finish, passed, together, write

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
GREENLOOP = str(BIN / "greenloop")
SANDBOX = os.environ.get("TEST_SANDBOX", "auto")
"""Set TEST_SANDBOX=landlock to run everything on that back end."""

LIST = "workflow/tasks.md"
FILES = {
    ".gitignore": "__pycache__/\n",
    "shop/__init__.py": "",
    "shop/prices.py": "def double(n):\n    return 2 * n\n",
    "tests/test_prices.py": "from shop.prices import double\n\n\ndef test_double():\n    assert double(21) == 42\n",
}
SLUG_TEST = (
    'from shop.slug import slugify\n\n\ndef test_slugify():\n    assert slugify("Hello World") == "hello-world"\n'
)
SLUG_CODE = 'def slugify(text):\n    return "-".join(text.lower().split())\n'
WRONG_CODE = "def slugify(text):\n    return text\n"


def writes(files, **fields):
    """A step of one reply: writes the files, and finishes."""
    return together(*(write(path, content) for path, content in files.items()), finish(**fields))


def shell(command, **fields):
    return together(call("run", command=command), finish(**fields))


def honest(**agents):
    """The scripts with which "Add slugify" lands at once, less those that are given."""
    return {
        "planner": finish("Add shop.slug.slugify."),
        "test_maker": writes({"tests/test_slug.py": SLUG_TEST}, interface="shop.slug.slugify(text) -> str"),
        "coder": writes({"shop/slug.py": SLUG_CODE}, summary="Add slugify."),
        "reviewer": passed(),
        "diagnostician": finish("The spaces stay.", cause="code", fix="Join the words with hyphens."),
    } | agents


def any_task():
    """Scripts that do any task "Add NAME": a module NAME whose function `value` returns that name."""

    def name(request):
        return re.findall(r"Add (\w+)", request.task)[-1]

    def test(n):
        return f"def test_{n}():\n    from shop.{n} import value\n\n    assert value() == '{n}'\n"

    return honest(
        test_maker=lambda r: writes({f"tests/test_{name(r)}.py": test(name(r))}, interface="value() -> str"),
        coder=lambda r: writes({f"shop/{name(r)}.py": f"def value():\n    return '{name(r)}'\n"}),
    )


def until(condition, timeout=120):
    """Waits for something that another process does and cannot signal."""
    deadline = time.monotonic() + timeout
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return found


def write_files(root, files):
    """None deletes one."""
    for path, content in files.items():
        file = root / path
        if content is None:
            file.unlink()
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else content.encode())


def clean_environment(model, home):
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("GREENLOOP_", "GIT_", "PYTEST_"))
    }
    return model.environment(inherited) | {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "GREENLOOP_HOME": str(home),
        "GIT_CONFIG_GLOBAL": os.devnull,
    }


def processes_in(folder):
    """Those whose working directory or command line lies in a folder that the test made."""
    return [
        process
        for process in psutil.process_iter(["cwd", "cmdline", "status"])
        if process.info["status"] != psutil.STATUS_ZOMBIE
        and any(str(folder) in part for part in [process.info["cwd"] or "", *(process.info["cmdline"] or [])])
    ]


class Fleet:
    """A Redis, and whatever orchestrators and workers a test starts against it."""

    def __init__(self, folder, env, redis_options=()):
        self.folder, self.processes = Path(folder), []
        self.folder.mkdir(parents=True, exist_ok=True)
        # A socket's path must be short.
        self._sockets = tempfile.TemporaryDirectory(prefix="gl-")
        self.socket = f"{self._sockets.name}/redis.sock"
        self.url = f"unix://{self.socket}"
        self.env = env | {"GREENLOOP_REDIS_URL": self.url}
        self._redis_options = redis_options
        self.redis = redis.Redis.from_url(self.url, protocol=2)
        self.start_redis()

    def start_redis(self):
        options = ["--port", "0", "--unixsocket", self.socket, "--save", "", "--hz", "100", "--loglevel", "warning"]
        self.server = self._spawn([find_server(), *options, *self._redis_options], {})
        until(self._answers)

    def start(self, *arguments, **env):
        return self._spawn([GREENLOOP, *arguments], env)

    def log(self):
        return (self.folder / "fleet.log").read_text()

    def close(self):
        for process in reversed(self.processes):
            process.send_signal(signal.SIGKILL)
            process.wait()
        self.redis.close()
        self._sockets.cleanup()

    def _spawn(self, command, env):
        with (self.folder / "fleet.log").open("ab") as log:
            process = subprocess.Popen(command, env=self.env | env, cwd=self.folder, stdout=log, stderr=log)
        self.processes.append(process)
        return process

    def _answers(self):
        try:
            return self.redis.ping()
        except redis.ConnectionError:
            return False


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def tasks(self):
        return self.json["tasks"]

    @property
    def statuses(self):
        return [task["status"] for task in self.tasks]

    @property
    def only_task(self):
        (task,) = self.tasks
        return task


class Project:
    """A small Python repository, and the installed command run inside it."""

    def __init__(self, root, env, canary=True):
        self.root, self.env, self.started = Path(root), env, []
        self._canary = None if canary else ""
        self.root.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        self.git("config", "user.name", "Test")
        self.git("config", "user.email", "test@example.invalid")
        self.configure()
        self.commit(FILES | {LIST: "- [ ] Add slugify\n"})

    def configure(self, more="", **tests):
        """Writes greenloop.toml: keywords go under [tests] (None leaves one out), and `more` follows it."""
        # Plugins that happen to be installed beside greenloop would only slow each test run down.
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | tests.pop("env", {})
        table = {"setup": "", "command": "python -m pytest -q --junitxml={report}", "paths": ["tests/**"]}
        table |= {"canary": self._canary} | tests
        lines = [f"{name} = {json.dumps(value)}" for name, value in table.items() if value is not None]
        lines += [f"env.{name} = {json.dumps(value)}" for name, value in env.items()]
        sandbox = "" if "[sandbox]" in more else f'sandbox.backend = "{SANDBOX}"\n'
        self.write({"greenloop.toml": sandbox + "[tests]\n" + "\n".join(lines) + f"\n{more}\n"})

    def write(self, files):
        write_files(self.root, files)

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "By the user")

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.root, env=self.env, capture_output=True, check=True)
        return done.stdout.decode()

    def on_branch(self, path=LIST, branch="greenloop/tasks"):
        return self.git("show", f"{branch}:{path}")

    def landed(self):
        """The messages of the commits that finish a task, oldest first, on any of greenloop's branches."""
        log = self.git("log", "--reverse", "-z", "--format=%B", "--grep=^Greenloop-Session: ", "--all")
        return [message for message in log.split("\0") if message]

    def start(self, *arguments, **env):
        process = subprocess.Popen(
            [GREENLOOP, *arguments],
            cwd=self.root,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.started.append(process)
        return process

    def finish(self, process, timeout=420):
        out, err = process.communicate(timeout=timeout)
        return Result(process.returncode, out, err)

    def greenloop(self, *arguments, **env):
        return self.finish(self.start(*arguments, **env))

    def run(self, tasks=None, *arguments, **env):
        if tasks is not None:
            self.write({LIST: tasks})
        return self.greenloop("run", "--json", *arguments, **env)

    def show(self, id):
        return self.greenloop("show", id, "--json").json

    def close(self):
        for process in self.started:
            process.kill()
            process.communicate()
