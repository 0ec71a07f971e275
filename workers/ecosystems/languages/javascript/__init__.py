"""JavaScript and TypeScript."""

import json
import re
from collections.abc import Callable
from typing import Any

from orchestrator.core.errors import InputError
from workers.ecosystems.ecosystem import DetectedCommand, Ecosystem, Project, Toolchain, When, always, has, pick
from workers.ecosystems.languages.javascript.package_scripts import Scripts
from workers.ecosystems.languages.javascript.runners import RUNNERS

_TEST_SCRIPTS = ("test", "test:unit", "unit")


def _package(project: Project, *keys: str) -> dict[str, Any]:
    try:
        package = json.loads(project.text("package.json"))
        return {name: value for key in keys for name, value in package.get(key, {}).items()}
    except (ValueError, AttributeError) as error:
        raise InputError(f"package.json cannot be read: {error}") from None


def _manager(project: Project) -> str:
    return "pnpm" if "pnpm-lock.yaml" in project.files else "yarn" if "yarn.lock" in project.files else "npm"


def _with_manager(install: str) -> Callable[[Project], str]:
    """The package manager is installed where tests find it too, in the version that the project pins."""

    def command(project: Project) -> str:
        name = _manager(project)
        pinned = re.search(rf'"packageManager"\s*:\s*"{name}@((\d+)[\w.-]*)', project.text("package.json"))
        package = "@yarnpkg/cli-dist" if name == "yarn" and pinned and pinned[2] != "1" else name
        fetch = f'npm install --silent --global --prefix "$GREENLOOP_TOOLS" {package}'
        return f"{fetch}@{pinned[1]} && {install}" if pinned else f"{{ hash {name} 2>&- || {fetch}; }} && {install}"

    return command


def _own_command(project: Project) -> str:
    """The first test script that is seen to start a runner."""
    scripts, manager = Scripts(project.text("package.json")), _manager(project)
    commands = (f"{manager} {'test' if name == 'test' else f'run {name}'}" for name in _TEST_SCRIPTS)
    return next((command for command in commands if any(scripts.runner_calls(command))), "")


def _has_a_test_script(project: Project) -> bool:
    script = str(_package(project, "scripts").get("test", ""))
    return bool(script) and "no test specified" not in script


def _depends_on(runner: str) -> When:
    return lambda project: runner in _package(project, "dependencies", "devDependencies")


def _recorder(project: Project) -> str:
    calls = Scripts(project.text("package.json")).runner_calls(_own_command(project))
    return "; ".join(runner.spelled(call, ([], [runner.record])).strip() for _, runner, call in calls if runner.record)


def _script(*names: str) -> DetectedCommand:
    def found(project: Project) -> list[str]:
        scripts = _package(project, "scripts")
        return [name for name in names if name in scripts]

    return DetectedCommand(
        names[0], lambda project: bool(found(project)), lambda project: f"npm run -s {found(project)[0]}"
    )


_TYPE_SCRIPTS = ("typecheck", "type-check", "check-types", "types")
_FORMAT_SCRIPTS = ("format:check", "check-format", "prettier:check", "fmt:check")
_CHECK_SCRIPTS = ("lint", *_TYPE_SCRIPTS, *_FORMAT_SCRIPTS)
_TYPES = _script(*_TYPE_SCRIPTS)
_PNPM = 'pnpm install --no-frozen-lockfile --store-dir "$XDG_CACHE_HOME/pnpm" --package-import-method clone-or-copy'
_YARN = "YARN_ENABLE_IMMUTABLE_INSTALLS=0 YARN_ENABLE_GLOBAL_CACHE=0 yarn"
_NODE_REPORTS = (
    "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination={report}"
)
_JSON_KEYS = ("jest", "vitest", "mocha", "ava", "c8", "nyc", "scripts.test", "scripts.pretest", "scripts.posttest")
_CHECK_KEYS = ("eslintConfig", "prettier", "lint-staged", "commitlint", *(f"scripts.{name}" for name in _CHECK_SCRIPTS))


def _package_json(text: str) -> dict[str, Any]:
    """The settings of runners and checkers, and the scripts that lead from a test script to its runner."""
    scripts = Scripts(text)
    reached = scripts.reached("npm test; npm run test:unit; npm run unit")
    own = [name for name in reached if any(scripts.runner_calls(f"npm run {name}"))]
    return pick(json.loads(text), (*_JSON_KEYS, *_CHECK_KEYS)) | {f"scripts.{name}": reached[name] for name in own}


def _canary(path: str, text: str) -> str:
    """The canary gets `test` by itself where it can, as the file may have imported it under any name, or not at all."""
    test = '("{name}", () => { throw new Error("{name}"); });\n'
    if re.search(r"""require\(\s*['"]node:test['"]""", text):
        return f';require("node:test").test{test}'
    if module := re.search(r"""from\s*['"](node:test|vitest|@jest/globals)['"]""", text):
        return f';import {{ test as {{name}} }} from "{module[1]}";\n{{name}}{test}'
    return (";it" if re.search(r"(?<![.\w])it(\.\w+)*\s*[(`]", text) else ";test") + test


ECOSYSTEM = Ecosystem(
    name="JavaScript",
    when=has(r"package\.json"),
    project_files=("package.json",),
    source=r"\.([cm]?[jt]sx?|vue|svelte)$",
    test_files=r"(.*[._-](test|spec)|(.*/)?(tests?|__tests__)/.*|test)\.[cm]?[jt]sx?",
    paths=(
        *("test/", "tests/", "__tests__/", "__snapshots__/", "__mocks__/", "/test.js", "*.test.*", "*.spec.*"),
        "!tsconfig*.json",
    ),
    setups=[
        DetectedCommand("pnpm", has(r"pnpm-lock\.yaml"), _with_manager(_PNPM)),
        DetectedCommand("yarn", has(r"yarn\.lock"), _with_manager(_YARN)),
        # Not `npm ci`, which refuses a package.json that the coder has added to.
        DetectedCommand("npm", always, "npm install --no-audit --no-fund"),
    ],
    commands=[
        DetectedCommand("its own script", lambda project: bool(_own_command(project)), _own_command),
        DetectedCommand("vitest", _depends_on("vitest"), "vitest run --reporter=junit --outputFile={report}"),
        DetectedCommand("jest", _depends_on("jest"), "jest --outputFile={report} --json"),
        DetectedCommand("mocha", _depends_on("mocha"), "mocha --reporter=xunit --reporter-options output={report}"),
        DetectedCommand("node:test", lambda project: not _has_a_test_script(project), f"node {_NODE_REPORTS} --test"),
    ],
    gates=[
        DetectedCommand(
            "a test script whose runner cannot be seen",
            lambda project: _has_a_test_script(project) and not _own_command(project).endswith(" test"),
            lambda project: f"{_manager(project)} test",
        )
    ],
    checks=[
        _script("lint"),
        _TYPES,
        DetectedCommand(
            "tsc", lambda project: "tsconfig.json" in project.files and not _TYPES.when(project), "tsc --noEmit"
        ),
        _script(*_FORMAT_SCRIPTS),
    ],
    recorders=[
        DetectedCommand("its own script", lambda project: bool(_recorder(project)), _recorder),
        DetectedCommand("vitest", _depends_on("vitest"), "vitest run --update --silent=false"),
        DetectedCommand("jest", _depends_on("jest"), "jest --updateSnapshot"),
    ],
    rank=45,
    manifests=r"package(-lock)?\.json|pnpm-lock\.yaml|yarn\.lock",
    lock_files=r"package-lock\.json|pnpm-lock\.yaml|yarn\.lock",
    declares_tests=r"\b(test|it)(\.\w+)*(\s*\(|(?<=each)`)",
    starts_tests=r"\b(npm|pnpm|yarn|bun)\b.*\btest\b|\b(jest|vitest|mocha|ava)\b|\bnode .*--test\b",
    runners=RUNNERS,
    toolchain=Toolchain(
        variables={"COREPACK_HOME": "{tools}/corepack"},
        setup_variables={"npm_config_cache": "{cache}/npm"},
        programs=["{work}/node_modules/.bin"],
        environments=["node_modules"],
        scratch=["node_modules/.cache", "node_modules/.vite", "node_modules/.vite-temp", "node_modules/.tmp"],
        bookkeeping=[".yarn", ".pnp.cjs", ".pnp.loader.mjs", ".pnpm-store", ".husky/_"],
        downloads=["corepack"],
        build_output=[
            *("**/coverage/lcov*", "**/coverage/coverage-*.json", "**/coverage/clover.xml", "**/coverage/tmp/"),
        ],
        output_marks=["block-navigation.js"],
    ),
    canary=_canary,
    protected=[
        *("jest.config.*", "vitest.config.*", "vitest.workspace.*", "vite.config.*", ".mocharc*", ".npmrc"),
        *("jest.setup.*", "vitest.setup.*", "setupTests.*", ".c8rc*", ".nycrc*", "nyc.config.*"),
        *("eslint.config.*", ".eslintrc*", ".eslintignore", ".prettierrc*", "prettier.config.*", ".prettierignore"),
        "commitlint.config.*",
    ],
    protected_keys={"package.json": _package_json},
    shadows=r"(^|/)node_modules(/|$)",
    code_is_missing=(
        r"Cannot find module|ERR_MODULE_NOT_FOUND|does not provide an export|Failed to (load url|resolve import)"
        r"|error TS2(305|307|339|554)|Could not locate module"
    ),
)
