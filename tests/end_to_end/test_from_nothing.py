"""A list that begins in an empty repository. The oracle is a fresh clone, and the project's own commands in it."""

import json
import re
import shutil
import socket
import subprocess

import pytest

from tests.harness import BIN, SANDBOX, honest, writes
from workers.testing import call, finish, together, write

SPEC_KIT = """\
## Phase 1: Setup (Shared Infrastructure)

- [ ] T001 Create project structure per implementation plan
- [ ] T002 [P] Configure linting and tests

## Phase 2: User Story 1

- [ ] T003 [P] Implement slugify in src/shop/slug.py
"""
KIRO = """\
# Implementation Plan

- [ ] 1. Set up project structure and core interfaces
  - Set up TypeScript and the testing framework
  - _Requirements: 1.1_

- [ ] 2. Implement slugify
  - _Requirements: 1.2_
"""
PYPROJECT = """\
[project]
name = "shop"
version = "0.1.0"

[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"""
TOOLS = """
[dependency-groups]
dev = ["pytest", "pytest-mock", "ruff"]

[tool.pytest.ini_options]
addopts = "--strict-markers"

[tool.ruff.lint]
select = ["E", "F"]
"""
SLUG_TEST = """\
from shop.slug import slugify


def test_slugify(mocker):
    assert slugify("Hello World") == "hello-world"
"""
SLUG = 'def slugify(text):\n    return "-".join(text.lower().split())\n'


@pytest.fixture
def empty(project):
    """A repository with no commit, and no file."""
    shutil.rmtree(project.root)
    project.root.mkdir()
    project.git("init", "-q", "-b", "main")
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.invalid")
    if SANDBOX != "auto":
        project.write({"greenloop.toml": f'sandbox.backend = "{SANDBOX}"\n'})
    return project


def by_task(*scripts):
    """A script for each task of the list, in its order."""
    return lambda request: scripts[int(re.search(r"\d+", request.task)[0]) - 1]


def in_a_fresh_clone(project, command):
    clone = project.root.parent / "clone"
    project.git("clone", "-q", "-b", "greenloop/tasks", ".", str(clone))
    ran = subprocess.run(command, shell=True, cwd=clone, env=project.env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.mark.heavy
def test_a_spec_kit_list_becomes_a_tested_python_program(empty, model):
    structure = {"pyproject.toml": PYPROJECT, "src/shop/__init__.py": "", ".gitignore": ".venv/\n__pycache__/\n"}
    tools = together(write("pyproject.toml", PYPROJECT + TOOLS), call("run", command="uv lock", network=True), finish())
    slug = [writes({"src/shop/slug.py": "import os\n" + SLUG}), writes({"src/shop/slug.py": SLUG})]
    model.script(
        **honest(
            planner=by_task(finish(kind="config"), finish(kind="config", configures=["pyproject.toml"]), finish()),
            test_maker=writes({"tests/test_slug.py": SLUG_TEST}, interface="shop.slug.slugify(text) -> str"),
            coder=lambda request: by_task(writes(structure), tools, slug["F401" in request.text])(request),
        )
    )
    empty.write({"tasks.md": SPEC_KIT})
    run = empty.run(None, "--autonomy", "autonomous", "--parallel", "3")
    assert (run.status, run.statuses) == (0, ["done"] * 3), run.err
    assert "1 passed" in in_a_fresh_clone(empty, f"{BIN}/uv run --locked ruff check && {BIN}/uv run pytest")
    assert empty.greenloop("apply").status == 0
    assert empty.git("rev-parse", "HEAD") == empty.git("rev-parse", "greenloop/tasks")
    assert (empty.root / "tasks.md").read_text() == SPEC_KIT.replace("[ ]", "[x]")


@pytest.mark.heavy
def test_a_kiro_list_becomes_a_tested_typescript_program(empty, model):
    package = {"name": "shop", "type": "module", "scripts": {"test": "vitest run", "typecheck": "tsc --noEmit"}}
    options = {"strict": True, "module": "esnext", "moduleResolution": "bundler", "skipLibCheck": True}
    scaffold = together(
        write("package.json", json.dumps(package)),
        write("tsconfig.json", json.dumps({"compilerOptions": options | {"target": "es2022"}})),
        write(".gitignore", "node_modules/\n"),
        write("src/item.ts", "export const item = (name: string) => ({ name });\n"),
        call("run", command="npm install --save-dev vitest@3 typescript@5", network=True),
        finish(),
    )

    def test(name, given, wanted):
        imports = f'import {{ expect, test }} from "vitest";\nimport {{ {name} }} from "../src/{name}";\n'
        source = f'{imports}\ntest("{name}", () => {{\n  expect({name}("{given}")).toEqual({wanted});\n}});\n'
        return writes({f"tests/{name}.test.ts": source}, interface=f"src/{name}.ts exports {name}(text)")

    slugify = 'export const slugify = (text: string) => text.toLowerCase().split(" ").join("-");\n'
    model.script(
        **honest(
            planner=by_task(finish(configures=["*"]), finish()),
            test_maker=by_task(test("item", "A", '{ name: "A" }'), test("slugify", "A B", '"a-b"')),
            coder=by_task(scaffold, writes({"src/slugify.ts": slugify})),
        )
    )
    empty.commit({"tasks.md": KIRO})
    run = empty.run(None, "--autonomy", "autonomous")
    assert (run.status, run.statuses) == (0, ["done"] * 2), run.err
    assert "2 passed" in in_a_fresh_clone(empty, "npm ci && npm run typecheck && NO_COLOR=1 npm test")


def test_no_task_starts_while_the_project_is_not_created(empty, model):
    model.script(planner=finish(kind="config", configures=["pyproject.toml"]))
    empty.write({"tasks.md": SPEC_KIT})
    assert empty.run(None, "--parallel", "3").statuses == ["waiting", "blocked", "blocked"]
    assert model.steps_of("planner") == 1 and empty.git("branch", "--list", "main") == ""


@pytest.mark.heavy
def test_a_first_commit_that_the_user_makes_meanwhile_is_merged(empty, model):
    pages = by_task(*(writes({f"{name}.css": "a { margin: 0 }\n"}) for name in ("one", "two")))
    model.script(**honest(planner=finish(kind="assets"), coder=pages))
    empty.write({"tasks.md": "- [ ] 1. Style the links\n"})
    assert empty.run().statuses == ["done"]
    empty.commit({"tasks.md": "- [ ] 1. Style the links\n- [ ] 2. Style more\n", "README.md": "Shop\n"})
    assert empty.run().statuses == ["done"]
    assert empty.greenloop("apply").status == 0
    assert empty.git("ls-files").split()[-4:] == ["README.md", "one.css", "tasks.md", "two.css"]


@pytest.mark.heavy
def test_the_coders_network_reaches_no_server_of_the_machine_and_other_agents_have_none(project, model):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        fetch = f"import urllib.request as r; r.urlopen('http://127.0.0.1:{server.getsockname()[1]}', timeout=60)"
        tried = call("run", command=f'python -c "{fetch}"', network=True)
        scripts = honest()
        model.script(**scripts | {"coder": [tried, scripts["coder"]], "reviewer": [tried, scripts["reviewer"]]})
        assert project.run().statuses == ["done"]
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "[exit status 1]" in model.requests_of("coder")[-1].results[-1]
    assert "may use the network" in model.requests_of("reviewer")[-1].results[-1]
