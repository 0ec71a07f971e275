"""The project's own test command on real runners: its gates count, none of its tests is lost, and none is broken."""

import json

import pytest

from tests.end_to_end.test_toolchains import needs, pyproject, start
from tests.harness import SLUG_CODE, SLUG_TEST, honest, writes
from tests.oracle import NPM, PIP, assert_each_commit_passes
from workers.testing import finish, in_turn

pytestmark = [pytest.mark.heavy, needs("npm")]
IGNORED = {".gitignore": "node_modules\npackage-lock.json\ncoverage\n.yarn\n"}
CODE = "exports.slugify = (text) => text.toLowerCase();\n"
SPARE = "exports.spare = () => {\n" + "  console.log(1);\n" * 20 + "};\n"
TEST = 'it("slugifies", () => require("assert").equal(require("../src/slug").slugify("A"), "a"));\n'
OLD = """describe("Old", () => {
  it("passes", () => {});
  it("fails (always)", () => { throw new Error("old"); });
});
"""
NODE = 'const { describe, it } = require("node:test");\n'


def package(script, *dependencies, **more):
    manifest = {"name": "shop", "scripts": {"test": script}, "devDependencies": dict(dependencies)}
    return {"package.json": json.dumps(manifest | more), "src/slug.js": "exports.slugify = String;\n"} | IGNORED


def mended_at_the_second_attempt(project, model, tests, wrong, right):
    """What the coder was told."""
    model.script(**honest(test_maker=writes(tests), coder=in_turn(writes(wrong), writes(right))))
    run = project.run()
    assert run.statuses == ["done"], run.err
    assert len(model.requests_of("coder")) == 2, run.err
    return model.requests_of("coder")[1].text


FLOORS = {
    "jest": package(
        "jest --coverage --coverageReporters text",
        ("jest", "^29"),
        jest={"coverageThreshold": {"global": {"lines": 90}}},
    ),
    "mocha": package("c8 --check-coverage --lines 90 --include src mocha -R dot", ("mocha", "^5"), ("c8", "^10")),
    "vitest": package(
        "vitest --globals --coverage --coverage.include=src --coverage.thresholds.lines=90",
        ("vitest", "^3"),
        ("@vitest/coverage-v8", "^3"),
    ),
}


@pytest.mark.parametrize("runner", FLOORS)
def test_a_javascript_coverage_floor_holds_beside_an_excused_test(project, model, runner):
    uses = 'it("loads", () => void require("../src/slug").slugify("a"));\n'
    start(project, FLOORS[runner] | {"test/old.test.js": OLD + uses, "test/text.test.js": 'it("is text", () => {});\n'})
    wrong, right = {"src/slug.js": CODE + SPARE}, {"src/slug.js": CODE}
    told = mended_at_the_second_attempt(project, model, {"test/slug.test.js": TEST}, wrong, right)
    assert "though no test fails" in told
    assert "threshold" in told
    (message,) = project.landed()
    assert "Green: 4 passed, 1 excused, 0 skipped" in message
    assert "not checked" not in message


def test_pytests_coverage_floor_holds_beside_an_excused_test_that_is_run_again(project, model):
    more = (
        '[project.optional-dependencies]\ntest = ["pytest-cov", "pytest-rerunfailures", "pytest-xdist"]\n'
        '[tool.pytest.ini_options]\naddopts = "--cov=shop --cov-fail-under=90 --reruns 2 -n 2"\n'
    )
    old = "import shop.slug\n\ndef test_old():\n    assert False\n\ndef test_old_two(): ...\n"
    files = {"pyproject.toml": pyproject(more=more), "src/shop/__init__.py": "A = 1\n", "tests/test_old.py": old}
    start(project, files | {"src/shop/slug.py": "slugify = str\n"})
    wrong, right = ({"src/shop/slug.py": SLUG_CODE + spare} for spare in ("def a():\n" + "    print()\n" * 9, ""))
    told = mended_at_the_second_attempt(project, model, {"tests/test_slug.py": SLUG_TEST}, wrong, right)
    assert "Required test coverage of 90% not reached" in told
    assert "Green: 2 passed, 1 excused, 0 skipped" in project.landed()[0]
    assert_each_commit_passes(project, f"{PIP} -k 'not test_old or two'")


@pytest.mark.parametrize(
    "test",
    [
        'it("parent", async (t) => { await t.test("child", () => {}); CHECK; });\n',
        'describe("all", () => { it("one", () => {}); require("node:test").after(() => CHECK); });\n',
    ],
    ids=["a parent test", "an after hook"],
)
def test_node_reports_what_its_junit_leaves_out(project, model, test):
    check = 'require("assert").equal(require("../src/slug").slugify("a"), "a")'
    todo = 'it("is to do", { todo: true }, () => { throw new Error("later"); });\n'
    start(project, package("node --test") | {"test/old.test.js": NODE + OLD + todo + test.replace("CHECK", check)})
    wrong = {"src/slug.js": 'exports.slugify = (text) => (text === "A" ? "a" : "");\n'}
    told = mended_at_the_second_attempt(
        project, model, {"test/slug.test.js": NODE + TEST}, wrong, {"src/slug.js": CODE}
    )
    assert "FAILED test/old.test.js::" in told
    assert "1 excused, 1 skipped" in project.landed()[0]


def test_colours_are_on_and_the_canary_needs_no_name_from_its_host(project, model):
    plain = 'const t = require("node:test"); t.test("tints", () => require("assert").ok(!process.env.NO_COLOR));\n'
    start(project, package("node --test") | {"a.test.js": plain, "b.test.js": f'{NODE}it("b", () => {{}});\n'})
    model.script(planner=finish(kind="person"))
    said = project.run().err
    assert ("2 tests passing on the base" in said, "excused" in said) == (True, False)


@pytest.mark.parametrize(
    ("manager", "lock"),
    [("pnpm@10.28.0", {"pnpm-lock.yaml": "lockfileVersion: '9.0'\n"}), ("yarn@1.22.22", {"yarn.lock": ""})],
    ids=["pnpm", "yarn"],
)
def test_the_script_runs_under_its_own_package_manager(project, model, manager, lock):
    name = manager.partition("@")[0]
    agent = f'require("assert").match(process.env.npm_config_user_agent, /^{name}/)'
    files = package("node --test", packageManager=manager) | lock
    start(project, files | {"test/old.test.js": f'{NODE}it("is managed", () => {agent});\n'})
    model.script(**honest(test_maker=writes({"test/slug.test.js": NODE + TEST}), coder=writes({"src/slug.js": CODE})))
    run = project.run()
    assert run.statuses == ["done"], run.err
    assert_each_commit_passes(project, f"npx -y {manager} install && npx -y {manager} test")


def test_a_linter_in_the_script_that_blames_a_test_is_heard_by_the_test_maker(project, model):
    files = package("prettier --check test src && node --test", ("prettier", "^3"))
    start(project, files | {"test/old.test.js": f'{NODE}it("is old", () => {{}});\n'})
    tidy = TEST.replace("=> ", "=>\n  ")
    tests = in_turn(*(writes({"test/slug.test.js": NODE + each}) for each in (TEST, tidy)))
    model.script(**honest(test_maker=tests, coder=writes({"src/slug.js": CODE})))
    run = project.run()
    assert run.statuses == ["done"], run.err
    assert "[warn] test/slug.test.js" in model.requests_of("test-maker")[1].text
    assert_each_commit_passes(project, NPM)


def test_later_links_of_the_script_count_beside_an_excused_test_that_cannot_be_deselected(project, model):
    files = package("node --test && git diff --exit-code && ! grep -r spare src")
    start(project, files | {"test/old.test.js": NODE + OLD})
    wrong, right = {"src/slug.js": CODE + SPARE}, {"src/slug.js": CODE}
    told = mended_at_the_second_attempt(project, model, {"test/slug.test.js": NODE + TEST}, wrong, right)
    assert "src/slug.js:exports.spare" in told


def test_a_first_manifest_is_installed(project, model):
    start(project, {"shop/__init__.py": "", "tests/test_old.py": "def test_old(): ...\n"})
    wrong, right = (
        {"shop/slug.py": f"import six\n{SLUG_CODE}", "requirements.txt": each} for each in ("six>999", "six")
    )
    told = mended_at_the_second_attempt(project, model, {"tests/test_slug.py": SLUG_TEST}, wrong, right)
    assert "set-up fails with this change" in told
    assert_each_commit_passes(
        project, "uv venv && uv pip install -r requirements.txt pytest && .venv/bin/python -m pytest"
    )
