"""JavaScript and TypeScript."""

import json
import re
from collections.abc import Callable
from typing import Any

from orchestrator.core.errors import InputError
from workers.workspace.ecosystems.entry import Ecosystem, Project, Tool, When, always, has

_PROGRAMS = {
    "vitest": r"vitest( run| watch)?",
    "jest": "jest",
    "mocha": "_?mocha",
    "node": r"(node|tsx)(?=.* --test\b)",
}
# These would stop the run early, keep it from ending, or send the report elsewhere.
_UNWANTED = re.compile(
    r" (--(test-)?reporter[\w-]*|-R|--outputFile)[= ]\S+| --bail([= ]\d+)?| (-b|-w|--(watch|coverage)\S*|--run)(?= |$)"
)


def _package(project: Project, *keys: str) -> dict[str, Any]:
    try:
        package = json.loads(project.text("package.json"))
        return {name: value for key in keys for name, value in package.get(key, {}).items()}
    except (ValueError, AttributeError) as error:
        raise InputError(f"package.json cannot be read: {error}") from None


def _scripted(project: Project, runner: str) -> tuple[str, str, str] | None:
    """The variables, program and arguments with which the project's own test script calls the runner."""
    scripts = _package(project, "scripts")
    for name in ("test", "test:unit", "unit"):
        for part in re.split(r"&&|\|\||;", str(scripts.get(name, ""))):
            if found := re.search(rf"((?:\w+=(?:\"[^\"]*\"|\S+) +)*)(?<![\w.-])({_PROGRAMS[runner]})(?= |$)", part):
                return found[1], found[2], _UNWANTED.sub("", part[found.end() :].rstrip())
    return None


def _uses(runner: str) -> When:
    def uses(project: Project) -> bool:
        called = [each for each in _PROGRAMS if _scripted(project, each)]
        return runner in (called[:1] or _package(project, "dependencies", "devDependencies"))

    return uses


def _calling(runner: str, program: str, options: str) -> Callable[[Project], str]:
    def command(project: Project) -> str:
        variables, own, arguments = _scripted(project, runner) or ("", "node", " --test" if runner == "node" else "")
        return f"{variables}{program or own} {options}{arguments}"

    return command


def _is_plain_node(project: Project) -> bool:
    script = str(_package(project, "scripts").get("test", ""))
    return _scripted(project, "node") is not None or not script or "no test specified" in script


def _script(*names: str) -> Tool:
    def found(project: Project) -> list[str]:
        scripts = _package(project, "scripts")
        return [name for name in names if name in scripts]

    return Tool(names[0], lambda project: bool(found(project)), lambda project: f"npm run -s {found(project)[0]}")


_TYPE_SCRIPTS = ("typecheck", "type-check", "check-types", "types")
_FORMAT_SCRIPTS = ("format:check", "check-format", "prettier:check", "fmt:check")
CHECK_SCRIPTS = ("lint", *_TYPE_SCRIPTS, *_FORMAT_SCRIPTS)
_TYPES = _script(*_TYPE_SCRIPTS)
_NODE_REPORTS = (
    "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination={report}"
)

JAVASCRIPT = Ecosystem(
    name="JavaScript",
    when=has(r"package\.json"),
    tested=r"(.*[._-](test|spec)|(.*/)?(tests?|__tests__)/.*|test)\.[cm]?[jt]sx?",
    paths=(
        *("test/", "tests/", "__tests__/", "__snapshots__/", "__mocks__/", "/test.js", "*.test.*", "*.spec.*"),
        "!tsconfig*.json",
    ),
    installers=[
        Tool("pnpm", has(r"pnpm-lock\.yaml"), "$(command -v pnpm || echo npx -y pnpm) install --no-frozen-lockfile"),
        Tool("yarn", has(r"yarn\.lock"), "YARN_ENABLE_IMMUTABLE_INSTALLS=0 $(command -v yarn || echo npx -y yarn)"),
        # Not `npm ci`, which refuses a package.json that the coder has added to.
        Tool("npm", always, "npm install --no-audit --no-fund"),
    ],
    runners=[
        Tool("vitest", _uses("vitest"), _calling("vitest", "vitest run", "--reporter=junit --outputFile={report}")),
        Tool("jest", _uses("jest"), _calling("jest", "jest", "--passWithNoTests --outputFile={report} --json")),
        Tool("mocha", _uses("mocha"), _calling("mocha", "mocha", "--reporter=xunit -O output={report} --no-bail")),
        Tool("node:test", _is_plain_node, _calling("node", "", _NODE_REPORTS)),
    ],
    checks=[
        _script("lint"),
        _TYPES,
        Tool("tsc", lambda project: "tsconfig.json" in project.files and not _TYPES.when(project), "tsc --noEmit"),
        _script(*_FORMAT_SCRIPTS),
    ],
    recorders=[
        Tool("vitest", _uses("vitest"), _calling("vitest", "vitest run", "--update --silent=false")),
        Tool("jest", _uses("jest"), _calling("jest", "jest", "--updateSnapshot")),
    ],
)
