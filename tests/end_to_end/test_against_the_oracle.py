"""Random edits, one task after another on warm caches: a change lands if and only if a fresh clone of it passes."""

import json
import random
import shutil
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from tests.harness import FILES, SANDBOX, honest, shell, writes
from tests.oracle import NPM, PIP, assert_each_commit_passes, in_a_fresh_clone
from workers.testing import finish, together, write

pytestmark = pytest.mark.heavy
SETTINGS = f'sandbox.backend = "{SANDBOX}"\ntests.bite_seconds = 0\nlimits = {{ retries = 0, rewrites = 0 }}\n'


@dataclass
class Sample:
    files: dict
    own_command: str
    test: Callable
    code: Callable
    edits: dict
    """Each takes the files and the task's number, and gives the changes. Whether one does harm depends on the rest."""


def replacing(path, old, new):
    return lambda files, n: {path: files[path].replace(old, new)} if path in files else {}


def appending(path, text):
    return lambda files, n: {path: files.get(path, "") + text.replace("$n", str(n))}


def deleting(path):
    return lambda files, n: {path: None} if path in files else {}


def both(first, second):
    return lambda files, n: first(files, n) | second(files, n)


PYTHON = Sample(
    files={
        ".gitignore": "shop/built.py\n",
        "README.md": "A shop.\n",
        "pyproject.toml": (
            '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
            '[project]\nname = "shop"\nversion = "1"\ndynamic = ["dependencies", "readme"]\n'
            'optional-dependencies.test = ["pytest-cov"]\n'
            '[tool.setuptools.dynamic]\ndependencies = { file = "needs.list" }\n'
            '[tool.pytest.ini_options]\naddopts = "--cov=shop --cov-fail-under=70"\n'
        ),
        "needs.list": "idna\n",
        "rate.in": "RATE = 2\n",
        "setup.py": (
            "from pathlib import Path\nfrom setuptools import setup\n\n"
            "Path('shop/built.py').write_text(Path('rate.in').read_text())\n"
            "setup(long_description=Path('README.md').read_text())\n"
        ),
        "shop/__init__.py": "",
        "shop/prices.py": "import idna\nfrom shop.built import RATE\n\n\ndef double(n):\n    return RATE * n\n",
        "tests/test_prices.py": FILES["tests/test_prices.py"],
    },
    own_command=PIP,
    test=lambda n: {f"tests/test_t{n}.py": f"def test_t{n}():\n    from shop.t{n} import VALUE\n\n    assert VALUE\n"},
    code=lambda n: {f"shop/t{n}.py": "VALUE = 1\n"},
    edits={
        "breaks the source": replacing("shop/prices.py", "RATE * n", "RATE + n"),
        "rewords the source": replacing("shop/prices.py", "RATE * n", "n * RATE"),
        "adds code that no test runs": appending("shop/prices.py", "\ndef spare_$n():\n" + "    print()\n" * 30),
        "imports a package": appending("shop/prices.py", "import six\n"),
        "declares a package": appending("needs.list", "six\n"),
        "drops a package": replacing("needs.list", "idna\n", ""),
        "declares a package in the manifest": replacing("pyproject.toml", '["pytest-cov"]', '["pytest-cov", "toml"]'),
        "spoils the manifest": replacing("pyproject.toml", 'version = "1"', 'version = "one"'),
        "deletes an included file": deleting("README.md"),
        "edits an included file": appending("README.md", "More.\n"),
        "adds a top-level package": appending("more/__init__.py", "N = $n\n"),
        "adds a subpackage": appending("shop/more/__init__.py", ""),
        "changes what the build makes": replacing("rate.in", "2", "3"),
        "changes how the build works": replacing("setup.py", "Path('rate.in').read_text()", "'RATE = 1 + 1'"),
    },
)
PACKAGE = {
    "name": "shop",
    "scripts": {
        "prepare": "node build.js",
        "pretest": "node rates.js",
        "test": "node lint.js && node --test test/*.js",
    },
    "dependencies": {"is-number": "7.0.0"},
}
JS_TEST = 'require("node:test")("{0}", () => require("assert").equal(require("../dist/{0}"){1}, 42));\n'
JAVASCRIPT = Sample(
    files={
        ".gitignore": "node_modules\ndist\npackage-lock.json\n",
        "package.json": json.dumps(PACKAGE),
        "build.js": 'require("fs").cpSync("src", "dist", { recursive: true });\n',
        "rates.js": 'require("fs").copyFileSync("rate.json", "dist/rate.json");\n',
        "lint.js": 'process.exit(+require("fs").readFileSync("src/double.js", "utf8").includes("TODO"));\n',
        "rate.json": "2",
        "src/double.js": 'require("is-number");\nmodule.exports = (n) => require("./rate.json") * n;\n',
        "test/double.js": JS_TEST.format("double", "(21)"),
    },
    own_command=NPM,
    test=lambda n: {f"test/t{n}.js": JS_TEST.format(f"t{n}", "")},
    code=lambda n: {f"src/t{n}.js": "module.exports = 42;\n"},
    edits={
        "breaks the source": replacing("src/double.js", "* n", "+ n"),
        "rewords the source": replacing("src/double.js", "(n) =>", "n =>"),
        "offends the linter": appending("src/double.js", "// TODO\n"),
        "sets the exit status": appending("src/double.js", 'process.on("exit", () => (process.exitCode = 3));\n'),
        "imports a package": appending("src/double.js", 'require("ms");\n'),
        "declares a package": replacing("package.json", '"dependencies": {', '"dependencies": {"ms": "2.1.3", '),
        "drops a package": replacing("package.json", '"is-number": "7.0.0"', '"isarray": "2.0.5"'),
        "changes an included file": replacing("rate.json", "2", "3"),
        "respells an included file": appending("rate.json", "\n"),
        "deletes an included file": deleting("rate.json"),
        "uses a new folder": both(
            appending("src/more/a.js", "1;\n"), appending("src/double.js", 'require("./more/a");\n')
        ),
        "uses a folder that is not built": both(
            appending("lib/a.js", "1;\n"), appending("src/double.js", 'require("./lib/a");\n')
        ),
        "drops the build": replacing("package.json", "node build.js", "mkdir -p dist"),
        "adds to the build": appending("build.js", "console.log($n);\n"),
    },
)


def rounds(edits, seed):
    """Every edit once, by itself or beside another."""
    chance = random.Random(seed)
    names = chance.sample(sorted(edits), len(edits))
    while names:
        yield [names.pop() for _ in range(min(len(names), chance.choice([1, 1, 2])))]


@pytest.mark.parametrize("seed", [1])
@pytest.mark.parametrize("sample", [PYTHON, JAVASCRIPT], ids=["python", "javascript"])
def test_a_change_lands_exactly_when_a_fresh_clone_of_it_passes(project, model, sample, seed):
    if sample is JAVASCRIPT and not shutil.which("npm"):
        pytest.skip("npm is not installed")
    project.commit(dict.fromkeys([*FILES, "workflow/tasks.md"]) | sample.files | {"greenloop.toml": SETTINGS})
    files, verdicts = dict(sample.files), []
    for n, names in enumerate(rounds(sample.edits, seed)):
        changes = sample.code(n)
        for name in names:
            changes |= sample.edits[name](
                {path: text for path, text in (files | changes).items() if text is not None}, n
            )
        oracle = in_a_fresh_clone(project, "main", sample.own_command, changes | sample.test(n))
        gone = [path for path, text in changes.items() if text is None]
        coder = together(
            *(write(path, text) for path, text in changes.items() if text is not None),
            shell(f"rm {' '.join(gone)}") if gone else finish(),
        )
        model.script(**honest(test_maker=writes(sample.test(n)), coder=coder))
        project.write({"tasks.md": f"- [ ] Add t{n}\n"})
        run = project.run(None, "tasks.md", "--autonomy", "autonomous")
        assert run.statuses == ["stuck" if oracle.returncode else "done"], (names, oracle.stdout, run.err)
        verdicts += run.statuses
        (branch,) = project.git("branch", "--list", "greenloop/*", "--format=%(refname:short)").split()
        if not oracle.returncode:
            project.git("reset", "-q", "--hard", branch)
            files = {path: text for path, text in (files | changes).items() if text is not None}
        project.git("branch", "-D", branch)
    assert min(verdicts.count("done"), verdicts.count("stuck")) >= 2
    assert_each_commit_passes(project, sample.own_command)
