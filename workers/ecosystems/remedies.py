"""What may be added to detected settings under which the base's tests fail, going by the errors."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace

from workers.ecosystems import servers
from workers.ecosystems.conventions import env_example, example_variables, testing_jobs
from workers.ecosystems.ecosystem import Project, Remedy
from workers.ecosystems.languages import ECOSYSTEMS

_LACKS_VARIABLES = re.compile(r"(?i)\benv(ironment)?[ _](var|valid)|(?<![\w)])\.env\b|Field required|secret\w* must")
_SECRET = re.compile(r"\b(?:[A-Z0-9]+_)*(?:KEY|SECRET|TOKEN)\b")
_UNSET = re.compile(r"(?i)KeyError|not (set|found|defined)|missing|required|must be set|environment variable")
_NO_FOLDER = re.compile(r"(?i)(?:directory '(?=[^']+' does not exist)|_DIR not found: )(\w[\w/-]*)(?:'|\s|$)")
_MAKES_A_FOLDER = re.compile(r"\bmkdir +(?:-p +)?(\w[\w/-]*)\s")
_LOOPBACK = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0")
_MADE_UP = "made-up-by-greenloop-for-tests-0123456789"


def remedies(language: str, project: Project, said: str, sandbox: str) -> Iterator[Remedy]:
    """Those that fit what the set-up or the tests have `said`, the likeliest first.

    None may lead to a server of the user's. Set-up can reach those, and so can tests that have no sandbox."""
    for remedy in _fitting(language, project, said):
        local = {name: value for name, value in remedy.env.items() if _LOOPBACK.search(value)}
        if sandbox == "bubblewrap" or not (remedy.services or (local and sandbox == "none")):
            words = [f"{name}={_LOOPBACK.sub('nowhere.invalid', value)}" for name, value in local.items()]
            steps = [remedy.before, shlex.join(["export", *words]) * bool(words)]
            yield replace(remedy, before=" && ".join(filter(None, steps)))


def _fitting(language: str, project: Project, said: str) -> Iterator[Remedy]:
    for ecosystem in (each for each in ECOSYSTEMS if each.name == language):
        yield from ecosystem.remedies(project, said)
    # A server's variables are the examples' own, made to fit the sandbox, so they go first and prevail.
    yield from servers.remedies(project, said)
    variables = example_variables(project)
    if (example := env_example(project)) and (
        _LACKS_VARIABLES.search(said) or any(name in said for name in variables if "_" in name)
    ):
        copy = shlex.quote(posixpath.join(posixpath.dirname(example), ".env"))
        yield Remedy(
            f"the variables of {example}",
            before=f"{{ [ -e {copy} ] || cp {shlex.quote(example)} {copy}; }}",
            env=_exported(project, example),
            env_file=example,
        )
    folders = [_within(project, path) for path in _NO_FOLDER.findall(said)]
    if re.search(r"unable to open database file|No such file or directory", said):
        folders += _MAKES_A_FOLDER.findall(f"{testing_jobs(project, 'test')}\n{project.text('Makefile')}\n")
    for folder in dict.fromkeys(folders):
        yield Remedy(f"an empty {folder}/", after=f"mkdir -p ./{folder}")
    errors = (line for line in said.splitlines() if _UNSET.search(line))
    if secrets := sorted({name for line in errors for name in _SECRET.findall(line) if "_" in name}):
        yield Remedy(f"a made-up {', '.join(secrets)}", env=dict.fromkeys(secrets, _MADE_UP))


def exported_again(project: Project, example: str, before: Mapping[str, str]) -> dict[str, str]:
    """The example's variables in a later tree. A new value is left out if it may lead to a server of the user's."""
    now = _exported(project, example).items()
    return {name: value for name, value in now if before.get(name) == value or not _LOOPBACK.search(value)}


def _exported(project: Project, example: str) -> dict[str, str]:
    variables = example_variables(project, example).items()
    return {name: value or _MADE_UP for name, value in variables if value or _SECRET.fullmatch(name)}


def _within(project: Project, path: str) -> str:
    """The path from the project's folder, which an error may give from the repository's root."""
    parts = path.strip("/").split("/")
    tails = ("/".join(parts[start:]) for start in range(len(parts)))
    return next(each for each in tails if "/" not in each or project.has(f"{posixpath.dirname(each)}/.*"))
