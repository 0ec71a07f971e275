"""Works out how a project is set up and tested, where greenloop.toml does not say."""

from contextlib import suppress

from orchestrator.core.errors import InputError
from orchestrator.core.settings import FILE, TestSettings
from workers.ecosystems.ecosystem import Ecosystem, Project, fitting, spelled
from workers.ecosystems.languages import ECOSYSTEMS

__all__ = ["Project", "detect", "setup_for"]


def detect(given: TestSettings, project: Project) -> TestSettings:
    if given.command and given.paths and given.setup is not None:
        return given
    ecosystem = _ecosystem(project)
    command = next(fitting(ecosystem.commands, project), None) if ecosystem else None
    if (ecosystem is None and given.paths is None) or (command is None and given.command is None):
        raise InputError(
            f"greenloop cannot tell how this project is tested. In {FILE}, set [tests] command, which must write "
            "JUnit XML to {report}, and paths."
        )
    if ecosystem is None:
        return given.but(setup=given.setup or "")
    if given.setup is None:
        setup = next(fitting(ecosystem.setups, project), "")
        given = given.but(setup=setup, detected_setup=setup)
    if given.optional_checks is None and not given.checks:
        given = given.but(optional_checks=tuple(fitting(ecosystem.checks, project)) or None)
    if given.command is None:
        given = given.but(command=command, checks=(*given.checks, *fitting(ecosystem.gates, project)))
    record = next(fitting(ecosystem.recorders, project), None) if given.record is None else given.record
    return given.but(paths=given.paths or tuple(spelled(ecosystem.paths, project)), record=record)


def setup_for(tests: TestSettings, base: Project, changed: Project) -> str:
    """The set-up command for a changed tree. One that was detected follows the manifests that the tree has."""
    # A manifest that cannot be read fails the set-up or the runner, in their own words.
    with suppress(InputError, AttributeError, TypeError):
        if tests.setup and tests.detected_setup and (ecosystem := _ecosystem(base)):
            return tests.setup.replace(tests.detected_setup, next(fitting(ecosystem.setups, changed), "true"), 1)
    return tests.setup or ""


def _ecosystem(project: Project) -> Ecosystem | None:
    # A manifest for tooling alone, such as a package.json that only installs a formatter, has no tests to show.
    candidates = [each for each in ECOSYSTEMS if each.when(project)]
    return next((each for each in candidates if project.has(each.test_files)), next(iter(candidates), None))
