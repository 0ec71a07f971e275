"""What a Python project's detected set-up may lack, going by the errors."""

import re
import shlex
from collections.abc import Iterator

from workers.ecosystems.ecosystem import Project, Remedy
from workers.ecosystems.languages.python import requirements
from workers.ecosystems.languages.python.requirements import setting

_TOOLS = {
    "pytest-asyncio": r"async def functions? (are not natively|and no async)|mark\.asyncio - is|'asyncio' not found in",
    "pytest-mock": r"fixture 'mocker' not found",
    "pytest-httpx": r"fixture 'httpx_mock' not found",
    "pytest-benchmark": r"fixture 'benchmark' not found",
    "requests-mock": r"fixture 'requests_mock' not found",
    "pytest-xdist": r"unrecognized arguments:.* (-n|--dist|--numprocesses)",
    "pytest-timeout": r"unrecognized arguments:.* --timeout|Unknown config option: timeout",
    "httpx": r"requires the httpx package",
    "setuptools<81": r"No module named 'pkg_resources'",
}
"""What tests use and projects forget to declare, each with the sign that it is missing."""
_TOO_NEW = re.compile(
    r"Failed to build(?! `[^`]*file:)|no wheels with a matching|not supporting PEP 517|(from|module) 'collections'"
    r"|No module named '(distutils|imp|cgi|imghdr|audioop|asyncore)'|\"lineno\" missing from alias"
)
"""The errors of packages that were pinned before this Python was released."""
_DISTRIBUTIONS = {"PIL": "pillow", "bs4": "beautifulsoup4", "cv2": "opencv", "sklearn": "scikit-learn"}


def remedies(project: Project, said: str) -> Iterator[Remedy]:
    modules = sorted(set(re.findall(r"No module named '?(\w+)", said)))
    tools = [name for name, sign in _TOOLS.items() if re.search(sign, said)]
    in_ci = requirements.installed_in_ci(project)
    if folders := sorted({folder for module in modules for folder in _folders_with(project, module)}):
        yield Remedy(f"{', '.join(folders)} on PYTHONPATH", env={"PYTHONPATH": ":".join(folders)})
    for module in modules:
        if declared := _declaring(project, _DISTRIBUTIONS.get(module, module)):
            yield _installing(declared)
        elif requirements.FOR_TESTING.fullmatch(name := module.replace("_", "-")) or name in in_ci:
            tools.append(name)
    if tools:
        yield _installing(tools)
    if _TOO_NEW.search(said) and not requirements.interpreter(project):
        yield from map(_on_python, _older_pythons(project, said))
    if re.search(r"relation \S+ does not exist|no such table", said) and "alembic.ini" in project.files:
        yield Remedy("its migrations", services=("python -m alembic upgrade head",))


def _older_pythons(project: Project, said: str) -> list[str]:
    """The last before distutils was removed, and then the oldest that the project allows."""
    allowed = setting(project, "project.requires-python") or setting(project, "tool.poetry.dependencies.python")
    least = max(8, min(map(int, re.findall(r"(?:^|[=^~>] *)3\.(\d+)", str(allowed))), default=8))
    return [f"3.{minor}" for minor in dict.fromkeys([max(least, 11), least]) if f"CPython 3.{minor}." not in said]


def _on_python(version: str) -> Remedy:
    return Remedy(f"Python {version}", before=f"use_python {version} && rm -r .venv && export UV_PYTHON={version}")


def _installing(arguments: list[str]) -> Remedy:
    """A later task may rename or remove what is named here, which must not fail its set-up."""
    return Remedy(" ".join(arguments), after=f"{{ uv pip install {shlex.join(arguments)} || true; }}")


def _folders_with(project: Project, module: str) -> list[str]:
    """The one folder of the project from which the module could be imported, if there is just one."""
    found = map(re.compile(rf"([\w/-]+)/{module}(\.py|/\w+\.py)").fullmatch, project.files)
    folders = {each[1] for each in found if each and "/" not in each[1].removeprefix("src/")}
    own = [folder for folder in folders if not re.search(r"(?i)mock|fake|stub|fixture|vendor|example", folder)]
    return own if len(own) == 1 and not _declaring(project, module) else []


def _declaring(project: Project, module: str) -> list[str]:
    """The installer's arguments for an extra, a group or a file of requirements that names the module's package."""
    names = re.compile(rf"""(?im)(^|["'])(py(thon)?-?)?{re.sub("[-_]", "[-_]", module)}(-[\w-]+)?\s*($|["'=<>~!\[;])""")
    for name, listed in requirements.table(project, "project.optional-dependencies").items():
        if names.search(str(listed)):
            return ["-r", "pyproject.toml", f"--extra={name}"]
    for name, listed in requirements.table(project, "dependency-groups").items():
        if names.search(str(listed)):
            return [f"--group={name}"]
    lists = sorted(filter(re.compile(r"[\w/.-]*requirements[\w/.-]*\.txt").fullmatch, project.files), key=len)
    return next((["-r", path] for path in lists if names.search(project.text(path))), [])
