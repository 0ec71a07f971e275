"""Works out how a project is set up and tested, where greenloop.toml does not say."""

from orchestrator.core.errors import InputError
from orchestrator.core.settings import FILE, TestSettings
from workers.ecosystems import ECOSYSTEMS
from workers.ecosystems.ecosystem import Project, fitting, spelled

__all__ = ["Project", "detect"]


def detect(given: TestSettings, project: Project) -> TestSettings:
    if given.command and given.paths and given.setup is not None:
        return given
    # A manifest for tooling alone, such as a package.json that only installs a formatter, has no tests to show.
    candidates = [each for each in ECOSYSTEMS if each.when(project)]
    ecosystem = next((each for each in candidates if project.has(each.tested)), next(iter(candidates), None))
    runner = next(fitting(ecosystem.runners, project), None) if ecosystem else None
    if (ecosystem is None and given.paths is None) or (runner is None and given.command is None):
        raise InputError(
            f"greenloop cannot tell how this project is tested. In {FILE}, set [tests] command, which must write "
            "JUnit XML to {report}, and paths."
        )
    if ecosystem is None:
        return given.but(setup=given.setup or "")
    found = {
        "setup": next(fitting(ecosystem.installers, project)),
        "command": runner,
        "paths": tuple(spelled(ecosystem.paths, project)),
        "record": next(fitting(ecosystem.recorders, project), None),
        "optional_checks": None if given.checks else tuple(fitting(ecosystem.checks, project)) or None,
    }
    if given.command is None:
        given = given.but(checks=(*given.checks, *fitting(ecosystem.gates, project)))
    return given.but(**{name: value for name, value in found.items() if getattr(given, name) is None})
