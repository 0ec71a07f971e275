"""What a change does to the configuration of runners and checkers."""

import posixpath
import re
from collections.abc import Collection

from orchestrator.core.evidence import Evidence
from orchestrator.core.work import Work
from workers.ecosystems import manifests
from workers.ecosystems.languages import ECOSYSTEMS
from workers.proof.loosening import loosened
from workers.workspace.guard import is_configuration, scripts_of
from workers.workspace.workspace import WorkspaceFactory

_TYPESCRIPT = re.compile(r"(^|/)tsconfig[^/]*\.json$")


def with_configuration(evidence: Evidence, factory: WorkspaceFactory, users: str, tree: str, work: Work) -> Evidence:
    """The evidence with the files that the change configures, and what it loosens. `users` is the user's commit."""
    clone = factory.clone
    run = [(suite, [suite.tests.command or "", *suite.tests.checks]) for suite in factory.suites_at(factory.base)]
    commands = [command for _, own in run for command in own]
    scripts = {suite.prefix + path for suite, own in run for path in scripts_of(own)}

    def holds_gates(path: str) -> bool:
        if factory.guard.is_test(path):
            return is_configuration(path)
        return (
            path in scripts or is_configuration(path) or manifests.has_settings(path) or bool(_TYPESCRIPT.search(path))
        )

    changed = list(filter(holds_gates, clone.changed(factory.base, tree)))
    if not changed:
        return evidence
    theirs, old, new = (
        clone.read(each, filter(holds_gates, clone.files(each))) for each in (users, factory.base, tree)
    )
    created = new_projects(clone.files(factory.base), clone.files(tree))
    found = loosened(theirs, old, new, commands, lambda folder: f"{folder}/".startswith(created))
    # A person who opened a file at the coder's request has heard what it was for.
    by_a_person = set(work.opened) - set(work.configures)
    configured = [
        path
        for path in changed
        if path in scripts or is_configuration(path) or manifests.protected_change(path, old.get(path), new.get(path))
    ]
    return evidence.but(
        configured=tuple(path for path in configured if work.configures and path not in by_a_person),
        loosened=tuple(each for path, said in found.items() if path not in by_a_person for each in said),
    )


def new_projects(old: Collection[str], new: Collection[str]) -> tuple[str, ...]:
    """The new folders that have a manifest. Any other new folder is under the gates of the project around it."""
    names = {name for each in ECOSYSTEMS for name in each.project_files}
    folders = {f"{folder}/" for folder, name in map(posixpath.split, new) if folder and name in names}
    return tuple(sorted(folder for folder in folders if not any(path.startswith(folder) for path in old)))
