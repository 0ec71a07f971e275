"""Which suites are found in a repository, and what detecting again may change."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.core import settings
from orchestrator.core.errors import InputError
from orchestrator.core.settings_toml import settings_text
from orchestrator.core.suites import Suite, every_suite, overall, suite_of_test, suites_in_use
from workers.ecosystems.detect import Project, detect_again, detect_suites, suites_of_file
from workers.workspace.guard import Guard


def project(files):
    return Project(files, files.__getitem__)


def found(files, text=""):
    return detect_suites(settings.read_settings(text), project(files))


def commands(of):
    return {each.root: each.tests.command.split(" -")[0] for each in suites_in_use(of) if each.tests.command}


def hides(of, path):
    return Guard(overall(of).paths, (), ()).is_test(path)


def js(folder, test="vitest", **more):
    manifest = json.dumps({"name": folder, "scripts": {"test": test} | more.pop("scripts", {})} | more)
    return {f"{folder}/package.json".lstrip("/"): manifest} | ({f"{folder}/a.test.js": ""} if folder else {})


def py(folder, text="[project]\n"):
    return {f"{folder}/pyproject.toml".lstrip("/"): text} | ({f"{folder}/tests/test_a.py": ""} if folder else {})


def go(folder):
    return {f"{folder}/go.mod": "", f"{folder}/a_test.go": ""}


BOTH = py("backend") | js("frontend")
NPM = js("", "npm test --workspaces", workspaces=["packages/*"]) | js("packages/a") | js("packages/b", "jest")
UV = py("", '[tool.uv.workspace]\nmembers = ["libs/*"]\n') | py("libs/a") | py("libs/b") | {"uv.lock": ""}
PNPM = {"package.json": "{}", "pnpm-lock.yaml": "", "pnpm-workspace.yaml": "packages:\n  - 'apps/**'  # all\n"}
LAYOUTS = [
    (BOTH, {"backend": "python", "frontend": "npm test"}),
    (BOTH | js("", "cd frontend && npm test"), {"backend": "python", "frontend": "npm test"}),
    (NPM, {"packages/a": "npm test", "packages/b": "npm test"}),
    (NPM | {"yarn.lock": ""}, {"packages/a": "yarn test", "packages/b": "yarn test"}),
    (NPM | js("", "vitest", workspaces=["packages/*"]), {"": "npm test"}),
    (PNPM | js("apps/x/web"), {"apps/x/web": "pnpm test"}),
    (UV, {"libs/a": "python", "libs/b": "python"}),
    (UV | py("", '[tool.uv.workspace]\nmembers = ["libs/*"]\n[tool.pytest.ini_options]\n'), {"": "python"}),
    (py("", "[tool.pytest.ini_options]\n") | py("src") | {"requirements-dev.txt": "-e src\n"}, {"": "python"}),
    ({"go.work": ""} | go("a") | go("b"), {"a": "go test", "b": "go test"}),
    ({"Cargo.toml": "[workspace]", "a/Cargo.toml": "", "a/tests/a.rs": ""}, {"": "cargo test"}),
    ({"a/Cargo.toml": "", "b/Cargo.toml": ""}, {"a": "cargo test", "b": "cargo test"}),
    (py("") | {"tests/test_a.py": ""} | js("docs") | js("examples/a") | js("tests/fixtures/a"), {"": "python"}),
    ({"README.md": "", ".specify/scripts/plan.py": "", ".specify/scripts/plan.sh": ""}, {}),
]


@pytest.mark.parametrize(("files", "expected"), LAYOUTS)
def test_each_project_gets_a_suite_and_init_writes_the_same(files, expected):
    first = found(files)
    assert commands(first) == expected
    assert detect_again(first, project(files)) == first
    written = found(files, settings_text(first))
    assert (overall(written).setup, overall(written).command) == (overall(first).setup, overall(first).command)


def test_a_workspace_is_installed_once_and_a_member_builds_what_it_imports():
    lib = js("packages/a", main="dist/index.js", scripts={"build": "tsc"})
    root, _, user = every_suite(found(NPM | lib | js("packages/b", dependencies={"packages/a": "*"})))
    assert (root.tests.setup.startswith("npm install"), root.tests.checks, user.tests.setup) == (True, (), "")
    assert user.tests.build == "(cd ../../packages/a && npm run build)"
    unlocked = {path: text for path, text in UV.items() if path != "uv.lock"} | {"libs/a/.python-version": "3.12"}
    assert "uv sync --all-packages" in found(unlocked).tests.setup
    assert found(unlocked).suites["a"].setup == "uv sync --inexact && uv pip install pytest"


@pytest.mark.parametrize(
    ("test", "is_left_out"),
    [
        ('it("a", () => {});', True),
        ('import { test } from "@playwright/test";\ntest("a");', False),
        ("expectType();", False),
    ],
)
def test_an_unknown_runner_leaves_a_suite_out_unless_only_a_browser_or_a_compiler_reads_its_tests(test, is_left_out):
    web = found(BOTH | js("frontend", "unknown") | {"frontend/a.test.js": test}).suites["frontend"]
    assert ("[suites.frontend] command" in web.detected.left_out, web.command) == (is_left_out, None)


def test_a_new_manifest_that_cannot_be_read_fails_the_set_up_until_it_is_mended():
    broken = detect_again(found({}), project({"package.json": "{"}))
    assert broken.tests.setup.endswith("&& false")
    assert detect_again(broken, project(js(""))).tests.setup == found(js("")).tests.setup


def test_a_suite_hides_its_own_paths_and_no_others():
    both = found(BOTH | {"backend/app/test/client.py": "", "frontend/test/helper.js": ""})
    assert [hides(both, f"{each}/test/a.js") for each in ("frontend", "frontend/src", "backend/app")] == [1, 1, 0]


def test_a_table_overrides_only_what_it_names():
    text = '[tests]\nenv.A = "1"\n[suites.web]\nroot = "./frontend/"\nsetup = "make"\n[suites.backend]\nenabled = false'
    (web,) = [each for each in suites_in_use(found(BOTH, text)) if each.name]
    assert (web.name, web.tests.setup, web.tests.command, web.tests.env) == ("web", "make", "npm test", {"A": "1"})
    assert hides(found(BOTH, text), "backend/tests/test_a.py")
    assert not found(BOTH, '[tests]\ncommand = "make {report}"\npaths = ["t/"]').suites


@pytest.mark.parametrize(
    ("files", "text", "words"),
    [
        (BOTH, '[suites.web]\nroot = "../web"', "folder of the repository"),
        (BOTH, '[suites.web]\nroot = "web"', "no committed file"),
        (BOTH | {"gem/a.rb": ""}, "[suites.gem]", r"set \[suites.gem] command"),
        ({"lib/a.rb": ""}, "", r"set \[tests] command"),
        ({"web/package.json": "{", "web/a.test.js": ""}, "", "web/package.json cannot be read"),
    ],
)
def test_what_cannot_be_run_is_refused(files, text, words):
    with pytest.raises(InputError, match=words):
        found(files, text)


@pytest.mark.parametrize("files", [{}, py(""), js("")])
@pytest.mark.parametrize("path", ["web/src/a.test.tsx", "api/tests/test_a.py", "cmd/a_test.go", "core/tests/a.rs"])
def test_the_tests_of_a_project_that_does_not_exist_yet_are_hidden(files, path):
    assert hides(found(files), path)


def test_detecting_again_follows_the_manifests_and_removes_nothing():
    first = found(py("", "[project]\n[tool.ruff]\n") | {"pkg/test/test_a.py": ""})
    later = detect_again(first, project(py("", "[dependency-groups]\ndev = []\n[tool.mypy]\n") | js("web")))
    assert "--group=dev" in later.tests.setup
    assert [check.split()[0] for check in later.tests.optional_checks] == ["ruff", "mypy"]
    assert commands(later) == commands(detect_again(later, project({}))) == {"": "python", "web": "npm test"}
    assert hides(later, "pkg/test/helper.py") and hides(later, "web/__mocks__/a.js")


@given(st.text("ab/.:[] ", min_size=1).filter(lambda id: not id.startswith(":")), st.booleans())
def test_ids_are_distinct_across_suites_and_unchanged_at_the_root(id, is_file):
    tests = settings.TestSettings()
    suites = [Suite("", "", tests), Suite("x", "", tests, True), Suite("y", "web", tests), Suite("z", "web/z", tests)]
    ids = [suite.qualified(id, is_file) for suite in suites]
    assert ids[0] == id
    assert [suite_of_test(suites, each) for each in ids] == suites
    assert {suite.local(each) for suite, each in zip(suites, ids, strict=True)} == {id}


def test_a_suite_uses_what_it_reaches_through_other_packages_and_by_path():
    def uses(files, root):
        return next(set(each.tests.detected.uses) for each in every_suite(found(files)) if each.root == root)

    linked = js("web", dependencies={"ui": "file:../ui", "all": "file:../"}) | js("api")
    linked |= js("ui", dependencies={"base": "link:../libs/base"}) | js("libs/base")
    assert uses(linked, "web") == {"ui", "libs/base"} and uses(linked, "api") == set()
    assert uses(py("api") | py("lib") | {"api/requirements.txt": "-e ../lib\n"}, "api") == {"lib"}
    chain = UV | py("libs/a", "[project]\nname = 'one'\ndependencies = ['Shop_Two']\n")
    chain |= py("libs/b", "[project]\nname = 'shop-two'\ndependencies = ['three']\n")
    assert uses(chain | py("libs/c", "[project]\nname = 'three'\n"), "libs/a") == {"libs/b", "libs/c"}


@pytest.mark.parametrize("test", ["mocha --config config/mocha.json", "mocha && playwright test"])
@pytest.mark.parametrize("toml", ["", "tests.optional_checks = []"])
def test_no_change_makes_the_test_script_optional(test, toml):
    def files(script):
        return {"package.json": json.dumps({"scripts": {"test": script, "test:unit": "mocha"}}), "test/a.js": ""}

    first = found(files("mocha"), toml)
    assert found(files(test), toml).tests.command == "npm run test:unit"
    assert detect_again(first, project(files(test))).tests.command == "npm test"


def test_of_two_given_suites_in_one_folder_a_file_is_for_the_one_whose_paths_hold_it():
    text = 'tests = {command = "{report}", paths = ["/py/"]}\n'
    text += 'suites.js = {root = "", command = "{report}", paths = ["/js/"]}'
    suites = every_suite(found({"py/a.sh": "", "js/a.sh": ""}, text))
    owners = {path: [each.name for each in suites_of_file(suites, path)] for path in ("py/a.sh", "js/a.sh", "b.sh")}
    assert owners == {"py/a.sh": [""], "js/a.sh": ["js"], "b.sh": ["", "js"]}
