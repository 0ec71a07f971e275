"""What a project's README and CI workflows say that its tests need, beside what its manifests declare."""

import re
import shlex
from io import StringIO
from string import Template

from dotenv import dotenv_values

from workers.ecosystems.ecosystem import Project
from workers.sandbox.installers import PASSED

WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml|\.circleci/config\.yml|\.travis\.yml")
COMPOSE_FILE = re.compile(r"(\.devcontainer/|docker/)?(docker-)?compose[\w.-]*\.ya?ml")
_EXAMPLE = re.compile(
    r"([\w-]+/)?(\.?env[.-](?P<kind>test(ing)?|ci|example|sample|template|dist)(\.\w+)?|(example|sample)\.env)"
)
_STEERS_A_TOOL = re.compile(
    r"(PYTEST|PYTHON|COV|JEST|VITEST|MOCHA|BASH|COREPACK|RUST|GREENLOOP|DJANGO_SETTINGS).*|.*_(OPTIONS|OPTS|PROXY)"
    r"|(UV|PIP|POETRY|PDM|LD|DYLD|NODE|NPM|PNPM|YARN|BUN|TAP|NYC|CARGO|JAVA|GIT|XDG|RATTLER|CONDA)_.*"
    r"|PATH|HOME|CI|ENV|TMPDIR|GO(FLAGS|DEBUG|WORK)|" + PASSED.pattern,
    PASSED.flags,
)
"""The variables of runners and installers. An agent may edit the files that others are taken from."""
_ASSIGNMENT = re.compile(
    r"""(?m)^[\s-]*(?:run: )?(?:export )?([A-Z][A-Z0-9_]*)(?:=|: +)(["']?)([\w./:@+=-]+)\2(?=\s|$)"""
)
# An agent may edit a workflow, so nothing is taken from one that could steer a runner.
_OF_THE_APPLICATION = re.compile(
    r"(?!PYTEST|PYTHON|COV|UV_|PIP_|LD_|POSTGRES|MYSQL|MARIADB|GITHUB_)"
    r"\w*(KEY|TOKEN|SECRET|PASSWORD|_ID|ENV|ENVIRONMENT|DEBUG|TESTING|FLASK_APP|ALLOWED_HOSTS|DATABASE_UR[IL])"
)
_SERVER = re.compile(r"(?im)^[^#\n]*(\b(postgres|mysql|mariadb|redis|mongodb|amqp)[\w+]*://|(DB|POSTGRES|MYSQL)_HOST)")
_COPIES = re.compile(
    r"\b(?:cp|mv|[Cc]opy|[Rr]ename)\b[^\n]{0,30}?([\w.-]*env[\w.-]*)\b[^\n]{0,30}?[\s`/]\.env(?![\w.]\w)"
)


def testing_jobs(project: Project, starts_tests: str) -> str:
    """The text of the CI jobs that run tests, each with the variables of its workflow."""
    jobs: list[str] = []
    for path in sorted(filter(WORKFLOW.fullmatch, project.files)):
        head, _, body = re.sub(r"(?m)(^|\s)#.*", "", project.text(path)).partition("\njobs:")
        indent = re.match(r"\s*\n( *)", body)
        parts = re.split(rf"(?m)^{indent[1]}(?=\S)", body) if indent else [head]
        if testing := [part for part in parts if re.search(starts_tests, part)]:
            jobs += dict.fromkeys([head, *testing])
    return "\n".join(jobs)


def variables(jobs: str) -> dict[str, str]:
    """The application's settings to which the jobs give plain values, such as a made-up API key."""
    found = {name: value for name, _, value in _ASSIGNMENT.findall(jobs) if _OF_THE_APPLICATION.fullmatch(name)}
    return {name: value for name, value in found.items() if "://" not in value or value.startswith("sqlite")}


def env_example(project: Project) -> str:
    """The file to make `.env` from: one for tests if there is such, and the nearest. Or nothing."""
    examples = filter(None, map(_EXAMPLE.fullmatch, project.files))
    ranked = sorted((each["kind"] not in ("test", "testing", "ci"), "/" in each[0], each[0]) for each in examples)
    return ranked[0][2] if ranked else ""


def example_variables(project: Project, path: str = "") -> dict[str, str]:
    """Those of `path`, of that file, or of a `.env` that is committed. None gets a value from the worker's own."""
    found: dict[str, str] = {}
    text = project.text(path or env_example(project) or ".env")
    for name, value in dotenv_values(stream=StringIO(text), interpolate=False).items():
        if name.isidentifier() and not _STEERS_A_TOOL.fullmatch(name):
            found[name] = Template(value or "").safe_substitute(found)[:1000]
    return found


def with_env_file(project: Project, setup: str) -> str:
    """The set-up, after making `.env` from its example if the project says to. One that names a server is left alone,
    as the defaults that it overrides may need none."""
    told = (
        path
        for path in project.files
        if re.fullmatch(r"(?i)(readme|contributing)[.\w]*", path) or WORKFLOW.fullmatch(path)
    )
    for example in (name for path in sorted(told) for name in _COPIES.findall(project.text(path))):
        if ".env" not in project.files and example in project.files and not _SERVER.search(project.text(example)):
            return f"{{ [ -e .env ] || cp {shlex.quote(example)} .env; }} && {setup}"
    return setup
