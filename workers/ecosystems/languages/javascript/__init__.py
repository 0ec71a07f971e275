"""JavaScript and TypeScript."""

import json
import re
from collections.abc import Iterator
from importlib.resources import files
from itertools import islice
from typing import Any

from orchestrator.core.errors import InputError
from workers.ecosystems.conventions import testing_jobs
from workers.ecosystems.ecosystem import DetectedCommand, Ecosystem, Project, Toolchain, always, has, pick
from workers.ecosystems.languages.javascript.node_versions import use_node
from workers.ecosystems.languages.javascript.package_managers import install, manager, program, script, test_script
from workers.ecosystems.languages.javascript.package_scripts import Scripts, is_checker
from workers.ecosystems.languages.javascript.remedies import remedies
from workers.ecosystems.languages.javascript.runners import RUNNERS
from workers.ecosystems.runners import links

_TEST_SCRIPTS = ("test", "test:unit", "unit", "test:ci", "test:run", "test-unit", "tests")
_TEST_FILES = r"(.*[._-](test|spec)|(.*/)?(tests?|__tests__)/.*|test)\.[cm]?[jt]sx?"
_STARTS_TESTS = r"\b(npm|pnpm|yarn|bun)\b.*\btest\b|\b(jest|vitest|mocha|ava|tap)\b|\bnode .*--test\b"
_BUILT = re.compile(r"""(?:\./|["' ])(dist|build|out)["'/]""")
_HAS_A_BROWSER = re.compile(r"cypress|playwright|puppeteer|webdriver|wdio|nightwatch|testcafe")
_BROWSER = re.compile(r"\b(cypress (run|open)|playwright test|wdio|nightwatch|testcafe)\b")
_CONFIG = re.compile(
    r"\b(?:jest|vitest|mocha)\b[^&;|\n]* (?:--config|-c)[= ](?:\./)?(?!node_modules/)(\w[\w./-]*)(?!\S)"
)


def _package(project: Project, *keys: str) -> dict[str, Any]:
    try:
        package = json.loads(project.text("package.json"))
        return {name: value for key in keys for name, value in package.get(key, {}).items()}
    except (ValueError, AttributeError) as error:
        raise InputError(f"package.json cannot be read: {error}") from None


def _commands(project: Project) -> list[str]:
    """The commands for the test scripts that are seen to start a runner."""
    scripts, commands = Scripts(project.text("package.json")), (test_script(project, name) for name in _TEST_SCRIPTS)
    # Only with its builder for vitest does `ng test` write a report.
    unfit = "" if ":unit-test" in project.text("angular.json") else "Angular"
    return [each for each in commands if any(runner.name != unfit for _, runner, _ in scripts.runner_calls(each))]


def _may_not_run(project: Project, command: str) -> bool:
    """Whether it drives a browser, or names a file of settings that the project has lost."""
    package = project.text("package.json")
    reached = "\n".join(Scripts(package).reached(command).values())
    # An API's end-to-end tests need none.
    has_a_browser = _BROWSER.search(reached) or ("test:e2e" in reached and _HAS_A_BROWSER.search(package))
    return bool(has_a_browser) or not all(project.has(f"(.*/)?{re.escape(name)}") for name in _CONFIG.findall(reached))


def _named_settings(project: Project) -> list[str]:
    scripts = Scripts(project.text("package.json"))
    return _CONFIG.findall("\n".join(text for each in _commands(project) for text in scripts.reached(each).values()))


def _own_command(project: Project) -> str:
    """The first test script that is seen to start a runner, and if there is a choice, can be expected to run here."""
    return min(_commands(project), key=lambda command: _may_not_run(project, command), default="")


def _other_test_script(is_optional: bool) -> DetectedCommand:
    def fits(project: Project) -> bool:
        is_other = _has_a_test_script(project) and not _own_command(project).endswith(" test")
        return is_other and _may_not_run(project, "npm test") == is_optional

    return DetectedCommand("the test script", fits, lambda project: test_script(project, "test"))


def _has_no_runner(project: Project) -> bool:
    """Whether the test script is missing or no more than linters, as in a project that has no tests yet."""
    scripts = Scripts(project.text("package.json"))
    steps = (link for text in scripts.reached("npm test").values() for link, _ in links(text))
    return not _has_a_test_script(project) or all(is_checker(link) or scripts.reached(link) for link in steps)


def _some_tests(project: Project) -> Iterator[str]:
    return map(project.text, islice(filter(re.compile(_TEST_FILES).fullmatch, project.files), 30))


def _imports(project: Project, runner: str) -> bool:
    """True also where the script is only `node test.js`."""
    return any(re.search(rf"""["']{runner}["']""", text) for text in _some_tests(project))


def _setup(project: Project) -> str:
    """Installs, and then builds if the CI job does so for tests that load what is built."""
    reached = Scripts(project.text("package.json")).reached(_own_command(project))
    jobs = testing_jobs(project, _STARTS_TESTS)
    steps = [use_node(project, jobs), install(project)]
    if "build" not in reached and re.search(r"\b(npm run|pnpm( run)?|yarn( run)?|bun run) build\s", f"{jobs}\n"):
        named = {name for text in (*_some_tests(project), *reached.values()) for name in _BUILT.findall(text)}
        steps.append(script(project, "build") * any(not project.has(f"{name}/.*") for name in named))
    return " && ".join(filter(None, steps))


def _direct(runner: str, command: str) -> DetectedCommand:
    """For a runner among the dependencies."""
    return DetectedCommand(
        runner,
        lambda project: runner in _package(project, "dependencies", "devDependencies"),
        lambda project: program(project, command),
    )


def _has_a_test_script(project: Project) -> bool:
    script = str(_package(project, "scripts").get("test", ""))
    return bool(script) and "no test specified" not in script


def _recorder(project: Project) -> str:
    calls = Scripts(project.text("package.json")).runner_calls(_own_command(project))
    links = (runner.spelled(call, ([], [runner.record])).strip() for _, runner, call in calls if runner.record)
    return "; ".join(program(project, link) for link in links)


def _script(*names: str) -> DetectedCommand:
    def found(project: Project) -> list[str]:
        scripts = _package(project, "scripts")
        return [name for name in names if name in scripts]

    return DetectedCommand(
        names[0], lambda project: bool(found(project)), lambda project: script(project, found(project)[0])
    )


_TYPE_SCRIPTS = ("typecheck", "type-check", "check-types", "types")
_FORMAT_SCRIPTS = ("format:check", "check-format", "prettier:check", "fmt:check")
_CHECK_SCRIPTS = ("lint", *_TYPE_SCRIPTS, *_FORMAT_SCRIPTS)
_TYPES = _script(*_TYPE_SCRIPTS)
_NODE_REPORTS = (
    "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination={report}"
)
_JSON_KEYS = (
    *("jest", "vitest", "mocha", "ava", "tap", "c8", "nyc"),
    *("scripts.test", "scripts.pretest", "scripts.posttest"),
)
_CHECK_KEYS = ("eslintConfig", "prettier", "lint-staged", "commitlint", *(f"scripts.{name}" for name in _CHECK_SCRIPTS))


def _package_json(text: str) -> dict[str, Any]:
    """The settings of runners and checkers, and the scripts that lead from a test script to its runner."""
    scripts = Scripts(text)
    reached = scripts.reached("; ".join(f"npm run {name}" for name in _TEST_SCRIPTS))
    own = [name for name in reached if any(scripts.runner_calls(f"npm run {name}"))]
    return pick(json.loads(text), (*_JSON_KEYS, *_CHECK_KEYS)) | {f"scripts.{name}": reached[name] for name in own}


def _canary(path: str, text: str) -> str:
    """The canary gets `test` by itself where it can, as the file may have imported it under any name, or not at all."""
    test = '("{name}", () => { throw new Error("{name}"); });\n'
    if re.search(r"""require\(\s*['"]node:test['"]""", text):
        return f';require("node:test").test{test}'
    if module := re.search(r"""require\(\s*['"](ava|tap)['"]""", text):
        return f';require("{module[1]}"){".test" * (module[1] == "tap")}{test}'
    if module := re.search(r"""from\s*['"](ava|tap)['"]""", text):
        return f';import {{name}} from "{module[1]}";\n{{name}}{".test" * (module[1] == "tap")}{test}'
    if module := re.search(r"""from\s*['"](node:test|bun:test|vitest|@jest/globals)['"]""", text):
        return f';import {{ test as {{name}} }} from "{module[1]}";\n{{name}}{test}'
    return (";it" if re.search(r"(?<![.\w])it(\.\w+)*\s*[(`]", text) else ";test") + test


ECOSYSTEM = Ecosystem(
    name="JavaScript",
    when=has(r"package\.json"),
    project_files=("package.json",),
    source=r"\.([cm]?[jt]sx?|vue|svelte)$",
    test_files=_TEST_FILES,
    paths=(
        *("test/", "tests/", "__tests__/", "__snapshots__/", "__mocks__/", "/test.js", "*.test.*", "*.spec.*"),
        *("/test.[cm]js", "/test.ts", "/tap-snapshots/", "/test.js.md", "/test.js.snap"),
        "!tsconfig*.json",
    ),
    setups=[DetectedCommand("its package manager", always, _setup)],
    commands=[
        DetectedCommand("its own script", lambda project: bool(_own_command(project)), _own_command),
        _direct("vitest", "vitest run --reporter=junit --outputFile={report}"),
        _direct("jest", "jest --outputFile={report} --json"),
        _direct("mocha", "mocha --reporter=xunit --reporter-options output={report}"),
        _direct("ava", "ava --tap > {report}"),
        _direct("tap", "tap --output-file={report}"),
        DetectedCommand(
            "bun",
            lambda project: _imports(project, "bun:test") or (manager(project) == "bun" and _has_no_runner(project)),
            "bun test --reporter=junit --reporter-outfile={report}",
        ),
        DetectedCommand(
            "node:test",
            lambda project: _has_no_runner(project) or _imports(project, "node:test"),
            lambda project: program(project, f"node {_NODE_REPORTS} --test"),
        ),
    ],
    gates=[_other_test_script(is_optional=False)],
    checks=[
        _script("lint"),
        _TYPES,
        DetectedCommand(
            "tsc",
            lambda project: "tsconfig.json" in project.files and not _TYPES.when(project),
            lambda project: program(project, "tsc --noEmit"),
        ),
        _script(*_FORMAT_SCRIPTS),
        _other_test_script(is_optional=True),
    ],
    recorders=[
        DetectedCommand("its own script", lambda project: bool(_recorder(project)), _recorder),
        _direct("vitest", "vitest run --update --silent=false"),
        _direct("jest", "jest --updateSnapshot"),
    ],
    rank=45,
    manifests=r"package(-lock)?\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock|\.yarnrc\.yml|bun\.lockb?",
    lock_files=r"package-lock\.json|pnpm-lock\.yaml|yarn\.lock|bun\.lockb?",
    declares_tests=r"\b(test|it)(\.\w+)*(\s*\(|(?<=each)`)",
    remedies=remedies,
    starts_tests=_STARTS_TESTS,
    runners=RUNNERS,
    toolchain=Toolchain(
        variables={"COREPACK_HOME": "{tools}/corepack", "YARN_ENABLE_GLOBAL_CACHE": "0", "YARN_ENABLE_TELEMETRY": "0"},
        # Cypress and Puppeteer would download a browser to the home folder, which lasts for one command.
        setup_variables={
            "npm_config_cache": "{cache}/npm",
            "BUN_INSTALL_CACHE_DIR": "{cache}/bun",
            "CYPRESS_INSTALL_BINARY": "0",
            "PUPPETEER_SKIP_DOWNLOAD": "1",
        },
        # pnpm would install before each script, with no network, as it finds neither its store nor the same scripts.
        offline_variables={"pnpm_config_verify_deps_before_run": "false"},
        before_setup=files(__package__).joinpath("use_node.sh").read_text(),
        programs=["{work}/node_modules/.bin"],
        environments=["node_modules"],
        scratch=["node_modules/.cache", "node_modules/.vite", "node_modules/.vite-temp", "node_modules/.tmp"],
        bookkeeping=[".yarn", ".pnp.cjs", ".pnp.loader.mjs", ".pnpm-store", ".husky/_"],
        downloads=["corepack"],
        slow_caches=["npm", "pnpm", "yarn"],
        build_output=[
            *("**/coverage/lcov*", "**/coverage/coverage-*.json", "**/coverage/clover.xml", "**/coverage/tmp/"),
            *(".tap/", ".nyc_output/"),
        ],
        output_marks=["block-navigation.js"],
    ),
    canary=_canary,
    protected=[
        *("jest.config.*", "vitest.config.*", "vitest.workspace.*", "vite.config.*", ".mocharc*", ".npmrc"),
        *("jest.setup.*", "vitest.setup.*", "setupTests.*", ".c8rc*", ".nycrc*", "nyc.config.*"),
        *("eslint.config.*", ".eslintrc*", ".eslintignore", ".prettierrc*", "prettier.config.*", ".prettierignore"),
        *("commitlint.config.*", "ava.config.*", ".taprc", "craco.config.*", "config-overrides.js", "biome.json*"),
        *(".yarnrc", ".yarnrc.yml", "/.yarn/releases/", "/.yarn/plugins/", ".pnpmfile.cjs", "bunfig.toml"),
    ],
    named_settings=_named_settings,
    protected_keys={"package.json": _package_json},
    shadows=r"(^|/)(node_modules(/|$)|\.pnp\.)",
    code_is_missing=(
        r"Cannot find module|ERR_MODULE_NOT_FOUND|does not provide an export|Failed to (load url|resolve import)"
        r"|error TS2(305|307|339|554)|Could not locate module|Qualified path resolution failed"
        r"|Export named .* not found|Named export .* not found"
    ),
)
