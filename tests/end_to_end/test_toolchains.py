"""With no configuration, one task on each real toolchain. The coder is wrong at first, and must be told so."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.harness import BIN, FILES, SANDBOX, SLUG_CODE, SLUG_TEST, WRONG_CODE, honest, writes
from tests.oracle import NPM, PIP, assert_each_commit_passes
from workers.sandbox import choose
from workers.testing import call, finish, in_turn, together, write

pytestmark = pytest.mark.heavy
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def start(project, files, settings="", then=None):
    project.write(dict.fromkeys(FILES))
    project.write({"greenloop.toml": f'sandbox.backend = "{SANDBOX}"\n{settings}'} | files)
    if then:
        subprocess.run(then, shell=True, cwd=project.root, env=project.env, check=True, capture_output=True)
    project.commit({})


def lands(project, model, own_command, tests, wrong, right, also=(), **declared):
    coder = in_turn(writes(wrong), writes(right)) if wrong else writes(right)
    model.script(**honest(test_maker=writes(tests, interface="slugify(text)", **declared), coder=coder))
    run = project.run()
    assert run.statuses == ["done"], run.err
    agents = [request.agent for request in model.requests if request.agent in ("test-maker", "coder")]
    assert agents == ["test-maker", "coder", *["coder"] * bool(wrong)], run.err
    if wrong:
        told = [request for request in model.requests if request.agent == "coder"][1]
        assert "FAILED " in str(told.body["messages"])
    changed = project.git("diff", "--name-only", "main", "greenloop/tasks").split()
    assert set(changed) == {*tests, *right, *also, "workflow/tasks.md"}
    (message,) = project.landed()
    assert "Tests: 1 added, 0 edited, 0 removed" in message
    assert "No canary" not in message
    assert_each_commit_passes(project, own_command)
    return run


def pyproject(dependencies="", more=""):
    return (
        f'[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = [{dependencies}]\n{more}'
    )


def test_pip_with_extras_checks_and_an_editable_install(project, model):
    more = '[project.optional-dependencies]\ntest = ["six"]\n[tool.ruff.lint]\nselect = ["F"]\n[tool.black]\n'
    start(project, {"pyproject.toml": pyproject(more=more), "src/shop/__init__.py": "x=1\n"})
    tests = {"tests/test_slug.py": f"import six\n{SLUG_TEST}    assert six.PY3\n"}
    run = lands(project, model, PIP, tests, {"src/shop/slug.py": WRONG_CODE}, {"src/shop/slug.py": SLUG_CODE})
    assert "they fail there: `black --check .`." in " ".join(run.err.split())


@pytest.mark.parametrize(
    ("lock", "locking", "more", "installing"),
    [
        ("uv.lock", "uv lock", "", "uv sync --locked"),
        (
            "poetry.lock",
            "uv tool run poetry lock",
            "[tool.poetry]\npackage-mode = false\n",
            "uv venv && . .venv/bin/activate && uv tool run poetry install",
        ),
    ],
    ids=["uv", "poetry"],
)
def test_the_coder_adds_a_python_dependency_and_the_lock_file_follows(project, model, lock, locking, more, installing):
    own_command = f"{installing} && uv pip install pytest && .venv/bin/python -m pytest shop/tests.py tests"
    old = "import unittest\n\n\nclass Old(unittest.TestCase):\n    def test_old(self):\n        self.assertTrue(1)\n"
    files = {"pyproject.toml": pyproject(more=more), "shop/__init__.py": "", "shop/tests.py": old}
    start(project, files, then=f"{BIN}/{locking}")
    right = {"shop/slug.py": f"import six\n\n\n{SLUG_CODE}", "pyproject.toml": pyproject('"six"', more)}
    lands(project, model, own_command, {"tests/test_slug.py": SLUG_TEST}, None, right, also=[lock])
    assert 'name = "six"' in project.on_branch(lock)
    assert "Green: 2 passed" in project.landed()[0]


@pytest.mark.skipif(POSTGRES is None, reason="PostgreSQL is not installed")
def test_django_gets_the_postgresql_and_the_variables_that_its_tests_lack(project, model):
    if choose(SANDBOX).name != "bubblewrap":
        pytest.skip("A service needs a loopback of its own.")
    service = f"{POSTGRES} -N -U shop $TMPDIR/db && {POSTGRES.parent}/pg_ctl -D $TMPDIR/db -o '-F -k /tmp' start"
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": "shop", "USER": "shop", "HOST": "127.0.0.1"}
    files = {
        "requirements.txt": "django\npsycopg[binary]\n",
        "manage.py": 'import os\nos.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")\n',
        "shop/__init__.py": "",
        "shop/settings.py": f"import os\nSECRET_KEY = os.environ['SHOP_KEY']\nDATABASES = {{'default': {database}}}\n",
        "shop/test_old.py": "from django.test import TestCase\n\nclass Old(TestCase):\n    def test_old(self): pass\n",
    }
    start(project, files)
    test = (
        "from django.test import TestCase\nfrom shop.slug import slugify\n\n\nclass Slugs(TestCase):\n"
        "    def test_slugify(self):\n        self.assertEqual(slugify('A B'), 'a-b')\n"
    )
    code = (
        "from django.db import connection\n\n\ndef slugify(text):\n    with connection.cursor() as cursor:\n"
        "        cursor.execute(\"select regexp_replace(lower(%s), ' +', '-')\", [text])\n"
        "        return cursor.fetchone()[0]\n"
    )
    # PostgreSQL refuses to run as root, which the oracle may be.
    tests = shlex.quote(f"{service} && SHOP_KEY=a .venv/bin/python -m django test --settings shop.settings")
    as_a_user = "bwrap --dev-bind / / --unshare-all --as-pid-1 --uid 1 --tmpfs /var/tmp --setenv TMPDIR /var/tmp"
    own_command = f"uv venv && uv pip install -r requirements.txt && {as_a_user} sh -c {tests}"
    run = lands(project, model, own_command, {"shop/tests.py": test}, None, {"shop/slug.py": code})
    assert "run with a made-up SHOP_KEY, PostgreSQL, the role shop." in " ".join(run.err.split())


COMMON = 'const assert = require("node:assert");\nconst { slugify } = require("../src/slug");\n'
JS_TEST = 'it("slugifies", () => {\n  assert.equal(slugify("A B"), "a-b");\n});\n'
JS_CODE = 'text.toLowerCase().replace(" ", "-");\n'


@needs("npm")
@pytest.mark.parametrize("runner", ["node", "jest", "mocha"])
def test_javascript_with_no_tests_yet(project, model, runner):
    package = {"scripts": {"test": "node --test"}} if runner == "node" else {"devDependencies": {runner: "*"}}
    start(project, {"package.json": json.dumps(package)})
    test = 'const { it } = require("node:test");\n' * (runner == "node") + COMMON + JS_TEST
    wrong, right = ({"src/slug.js": f"exports.slugify = (text) => {code}"} for code in ("text;\n", JS_CODE))
    lands(
        project,
        model,
        NPM if runner == "node" else f"npm install && npx {runner}",
        {"test/slug.test.js": test},
        wrong,
        right,
    )


YARN = (
    'YARN_NPM_REGISTRY_SERVER="$(npm config get registry)" YARN_ENABLE_IMMUTABLE_INSTALLS=0'
    " npx -y -p @yarnpkg/cli-dist@4.9.1 -c"
)
AVA = 'import test from "ava";\n', 't.is(slugify("A B"), "a-b")'
BUN = 'import { expect, test } from "bun:test";\n', 'expect(slugify("A B")).toBe("a-b")'
ON_NODE_22 = 'import "node:sqlite";\nimport test from "node:test";\n', 't.assert.equal(slugify("A B"), "a-b")'


@needs("npm")
@pytest.mark.parametrize(
    ("package", "test", "own_command"),
    [
        (
            {"packageManager": "yarn@4.9.1", "scripts": {"test": "ava"}, "devDependencies": {"ava": "^6"}},
            AVA,
            f"{YARN} 'yarn && yarn test'",
        ),
        ({"scripts": {"test": "bun test"}}, BUN, "npx -y bun test"),
        (
            {"engines": {"node": "22.x"}, "scripts": {"test": "node --test"}},
            ON_NODE_22,
            "micromamba create -qy -p $PWD/.node -c conda-forge nodejs=22 && PATH=$PWD/.node/bin:$PATH npm test",
        ),
    ],
    ids=["ava under Plug'n'Play", "bun", "a Node of its own"],
)
def test_javascript_with_tools_that_the_machine_lacks(project, model, package, test, own_command):
    if "micromamba" in own_command and not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")
    files = {"package.json": json.dumps({"name": "shop", "type": "module"} | package), ".gitignore": ".yarn\n.pnp.*\n"}
    start(project, files, then=f"{YARN} yarn" if test is AVA else None)
    text = f'{test[0]}import {{ slugify }} from "../src/slug.js";\n\ntest("slugifies", (t) => {{ {test[1]}; }});\n'
    code = {"src/slug.js": f"export const slugify = (text) => {JS_CODE}"}
    lands(
        project,
        model,
        own_command,
        {"test/slug.test.js": text.replace("(t)", "()") if test is BUN else text},
        None,
        code,
    )


@needs("npm")
def test_jest_runs_the_tasks_own_files_without_the_rest(project, model):
    many = 'it.each([...Array(100).keys()])("is old %i", () => {});\n'
    package = json.dumps({"devDependencies": {"jest": "*"}})
    start(project, {"package.json": package, "test/old.test.js": many, "src/slug.js": "exports.slugify = String;\n"})
    code = write("src/slug.js", f"exports.slugify = (text) => {JS_CODE}")
    tests = writes({"test/[slug].test.js": COMMON + JS_TEST})
    model.script(**honest(test_maker=tests, coder=[together(code, call("run_tests")), finish()]))
    task = project.run().only_task
    assert model.requests_of("coder")[1].results[-1] == "1 passed, 0 failed."
    assert task["status"] == "done"
    assert_each_commit_passes(project, "npm install && npx jest")


@needs("npm")
def test_typescript_with_vitest_and_a_new_dependency(project, model):
    package = {"type": "module", "scripts": {"test": "vitest"}, "devDependencies": {"vitest": "^3"}}
    imports = 'import { assert, it } from "vitest";\n'
    files = {
        "package.json": json.dumps(package),
        "vitest.config.ts": "export default {};\n",
        "src/old.test.ts": f'{imports}it("is old", () => assert(true));\n',
    }
    start(project, files, then="npm install --package-lock-only --no-audit")
    wrong = {"src/slug.ts": "export const slugify = (text: string) => text;\n"}
    right = {
        "src/slug.ts": f'import "is-number";\nexport const slugify = (text: string) => {JS_CODE}',
        "package.json": json.dumps(package | {"dependencies": {"is-number": "7.0.0"}}),
    }
    tests = {"src/slug.test.ts": f'{imports}import {{ slugify }} from "./slug";\n{JS_TEST}'}
    lands(project, model, "npm ci && npm test", tests, wrong, right, also=["package-lock.json"])
    assert "node_modules/is-number" in project.on_branch("package-lock.json")


def test_the_pre_commit_framework_is_installed_by_set_up(project, model):
    hook = {"id": "quotes", "name": "quotes", "language": "system", "entry": "sed -i s/text/words/g", "files": "shop/"}
    project.commit({".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})})
    subprocess.run([BIN / "uv", "tool", "run", "pre-commit", "install"], cwd=project.root, env=project.env, check=True)
    model.script(**honest(coder=together(write("shop/slug.py", SLUG_CODE), call("run", command="true"), finish())))
    run = project.run()
    assert run.statuses == ["done"], run.err
    assert project.on_branch("shop/slug.py") == SLUG_CODE.replace("text", "words")
    assert_each_commit_passes(project, "python -m pytest")
