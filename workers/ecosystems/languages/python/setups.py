"""The set-up command of a Python project, for each installer. All leave an environment in `.venv`."""

import posixpath
import re
import shlex
from collections.abc import Callable, Sequence

from workers.ecosystems.conventions import with_env_file
from workers.ecosystems.ecosystem import DetectedCommand, Project, always, either, fitting, has, says
from workers.ecosystems.languages.python import requirements
from workers.ecosystems.languages.python.django import django_of
from workers.ecosystems.languages.python.requirements import setting

_ACTIVATE = ". .venv/bin/activate"
_NO_PACKAGE = re.compile(
    r"_.*|ci|bin|debian|docs?|documentation|manpages|news|newsfragments|changelog|(unit_)?tests?|examples?|scripts"
    r"|tools|utils?|python|build|dist|venv|env|requirements|tasks|fabfile|site_scons|benchmarks?|exercises?|htmlcov"
)
"""The folders that setuptools passes over when it looks for the one package of a project."""


def setups(checks: Sequence[DetectedCommand]) -> list[DetectedCommand]:
    def whole(install: Callable[[Project], str]) -> Callable[[Project], str]:
        return lambda project: with_env_file(project, install(project) + _checkers(project, checks) + _static(project))

    return [
        DetectedCommand("uv", has(r"uv\.lock"), whole(_uv)),
        DetectedCommand("PDM", has(r"pdm\.lock"), whole(_pdm)),
        DetectedCommand(
            "Poetry", either(has(r"poetry\.lock"), says(r"^\[tool\.poetry", "pyproject.toml")), whole(_poetry)
        ),
        DetectedCommand("Pipenv", _uses_pipenv, whole(_pipenv)),
        DetectedCommand("pip", always, whole(_pip)),
    ]


def _environment(project: Project) -> str:
    """Makes `.venv`. uv reads `requires-python` by itself, but has only one source for a Python that is not here."""
    if version := requirements.interpreter(project):
        return f"use_python {version}"
    least = re.search(r"(?:>=|==|~=) *(3\.1[2-9])", str(setting(project, "project.requires-python")))
    return f"{{ uv venv --no-python-downloads 2>&- || use_python {least[1]}; }}" if least else "uv venv"


def _runner(project: Project, *others: str) -> str:
    """Installs pytest and what it needs here, beside `others`. What is installed already keeps its version."""
    wanted = [*others, "pytest", *(["pytest-django"] if django_of(project) else [])]
    wanted += [each for each in requirements.undeclared(project) if each not in wanted]
    return f"uv pip install {shlex.join(wanted)}"


def _checkers(project: Project, checks: Sequence[DetectedCommand]) -> str:
    """Installs those that the project's environment lacks, in the versions that it pins. Each gets one of its own, so
    that the code cannot come to rely on a package that only a checker has brought."""
    installs = []
    for name in dict.fromkeys(check.split()[0] for check in fitting(checks, project)):
        wanted = requirements.pinned(project, name)
        install = f"uv tool install -q {shlex.quote(wanted)}"
        # One that cannot be installed then fails on the base, and is left out.
        installs.append(f" && {{ [ -e .venv/bin/{name} ] || {install} || true; }}")
    return "".join(installs)


def _static(project: Project) -> str:
    if not ((django := django_of(project)) and django.collects_static_files):
        return ""
    script = shlex.quote(posixpath.join(django.folder, "manage.py"))
    return f" && {{ .venv/bin/python {script} collectstatic --noinput -v0 --settings={django.settings} || true; }}"


def _groups(project: Project) -> list[str]:
    return [f"--group={name}" for name in requirements.groups(project)]


def _uv(project: Project) -> str:
    groups = _groups(project)
    chosen = [*(f"--extra={name}" for name in requirements.extras(project)), *groups]
    sync = shlex.join(["uv", "sync", *(["--no-default-groups"] if groups else []), *chosen])
    if _environment(project) != "uv venv":
        sync = f"{_environment(project)} && {sync} -p .venv"
    return f"{sync} && {_runner(project)}"


def _pdm(project: Project) -> str:
    # With no group named, PDM leaves out the extras. It refuses one that is not locked.
    locked = re.search(r"(?m)^groups = \[([^]]*)", project.text("pdm.lock"))
    extras = (name for name in requirements.extras(project) if locked and f'"{name}"' in locked[1])
    # `locked` gives PDM the dependencies that it was released with. Newer ones have broken it.
    pdm = ["uv", "tool", "run", "--from", "pdm[locked]", "pdm"]
    install = shlex.join([*pdm, "install", *(f"--group={name}" for name in extras)])
    return f"{_environment(project)} && {_ACTIVATE} && PDM_CHECK_UPDATE=0 {install} && {_runner(project)}"


def _poetry(project: Project) -> str:
    poetry = "uv tool run poetry --no-interaction"
    options = "".join(f" --extras={shlex.quote(name)}" for name in requirements.extras(project))
    # Poetry 1 passed over an application that is no package, and Poetry 2 refuses it.
    if not (setting(project, "tool.poetry.packages") or _has_a_module_of_its_name(project)):
        options += " --no-root"
    return (
        f"{_environment(project)} && {_ACTIVATE} && {{ {poetry} check --lock || {poetry} lock; }}"
        f" && {poetry} install --all-groups{options} && {_runner(project)}"
    )


def _uses_pipenv(project: Project) -> bool:
    return "Pipfile" in project.files and ("Pipfile.lock" in project.files or not requirements.files(project))


def _pipenv(project: Project) -> str:
    # The newest Pipenv cannot lock for an older Python, so this is the newest that runs on the project's.
    pipenv = "PIPENV_VERBOSITY=-1 uv tool run -p .venv/bin/python pipenv"
    return (
        f"{_environment(project)} && {_ACTIVATE} && {{ {pipenv} verify || {pipenv} lock; }}"
        f" && {pipenv} requirements --dev > .venv/locked.txt && {_runner(project, '-r', '.venv/locked.txt')}"
    )


def _pip(project: Project) -> str:
    extras = requirements.extras(project)
    if _is_a_package(project):
        own = ["-e", f".[{','.join(extras)}]" if extras else "."]
    elif setting(project, "project"):
        own = [
            "-r",
            "pyproject.toml",
            *(f"--extra={name}" for name in extras if setting(project, f"project.optional-dependencies.{name}")),
        ]
    else:
        own = []
    files = (part for path in requirements.files(project) for part in ("-r", path))
    # Until Python 3.12 every environment began with pkg_resources, which old packages import without saying so.
    is_old = "pyproject.toml" not in project.files and says(r"^[\w.-]+==", *requirements.files(project))(project)
    seed = """ && uv pip install -q 'setuptools<81; python_version<"3.12"'""" * is_old
    return f"{_environment(project)}{seed} && {_runner(project, *own, *_groups(project), *files)}"


def _is_a_package(project: Project) -> bool:
    """False for an application, which runs from its folder, and whose pyproject.toml only lists what it needs."""
    has_metadata = says(r"^\[metadata]", "setup.cfg")(project) and setting(project, "build-system")
    if "setup.py" in project.files or has_metadata:
        return True
    if not setting(project, "project") or setting(project, "tool.uv.package") is False:
        return False
    if ("requirements.txt" in project.files or not setting(project, "build-system")) and _cannot_be_built(project):
        return False
    is_built = any(setting(project, key) for key in ("build-system", "tool.setuptools", "project.scripts"))
    return is_built or project.has(r"src/.*\.py") or not project.has(r"(manage|main|app|bot)\.py|app/.*\.py")


def _cannot_be_built(project: Project) -> bool:
    """Whether the build back end is not told which files to take, and would refuse to guess."""
    is_told = any(setting(project, f"tool.{key}") for key in ("setuptools", "hatch.build", "flit.module"))
    backend = str(setting(project, "build-system.build-backend") or "setuptools")
    if backend.startswith(("hatchling", "flit")):
        return not (is_told or _has_a_module_of_its_name(project))
    folders = {path.partition("/")[0] for path in project.files if re.fullmatch(r"\w+/.*\.py", path)}
    packages = [folder for folder in folders if not _NO_PACKAGE.fullmatch(folder)]
    return backend.startswith("setuptools") and not is_told and "src" not in folders and len(packages) > 1


def _has_a_module_of_its_name(project: Project) -> bool:
    name = re.sub(r"[-. ]+", "_", str(setting(project, "tool.poetry.name") or setting(project, "project.name")))
    return project.has(rf"(?i)(src/)?{re.escape(name)}(\.py|/.*)")
