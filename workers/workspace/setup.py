"""Runs the project's set-up command in an empty slot."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from orchestrator.core.suites import Suite
from workers.ecosystems import toolchains
from workers.ecosystems.manifests import is_manifest
from workers.git.clone import Clone, Entry
from workers.sandbox import Finished, Policy
from workers.workspace.commands import Shell
from workers.workspace.credentials import credentials
from workers.workspace.slot import Origin

SETUP_SECONDS = 1800


class SetupFailed(Exception):
    def __init__(self, finished: Finished, suite: Suite) -> None:
        super().__init__(f"The set-up command failed:\n{finished.output[-3000:]}")
        self.output, self.suite = finished.output, suite


@dataclass(frozen=True)
class Setup:
    shell: Shell
    suites: Sequence[Suite]
    """Those of the tree that is to be set up."""
    suites_of_the_base: Sequence[Suite]
    ignored: Mapping[str, bytes]
    """The files of `[sandbox] ignored`."""
    list_path: str | None

    @property
    def commands(self) -> list[tuple[str, str, dict[str, str]]]:
        """The folder, the text and the variables of each set-up command."""
        return [(each.root, each.tests.setup, each.tests.env) for each in self.suites if each.tests.setup]

    def manifests(self, tree: str) -> dict[str, Entry]:
        """The tree's manifests, with any file that the set-up command names."""
        return _manifests(self.shell.clone, tree, tuple(each[:2] for each in self.commands))

    def changes_manifests(self, tree: str) -> bool:
        return self.manifests(tree) != self.manifests(self.shell.visible_base)

    def build(self, origin: Origin, locks: list[str], afresh: bool, for_agent: bool) -> str:
        """Makes the slot's environment, and records what that left. The new content of `locks` is kept, to land.

        If an agent's new files had to be left out, it returns what the set-up said with them."""
        slot, clone, base = self.shell.slot, self.shell.clone, self.shell.visible_base
        if not self.commands:
            slot.clear()
            self._check_out(origin.tree)
            slot.keep_leftovers(origin, {}, {})
            return ""
        tree = self._manifests_alone(origin.tree) if for_agent else origin.tree
        is_reviewed = clone.digest(tree, self.list_path) == clone.digest(base, self.list_path)
        if self.shell.settings.proposed:
            is_reviewed = False
        elif not is_reviewed and not (clone.folder / "known-hosts").exists():
            # The base is set up only to learn the hosts that it reaches.
            with suppress(SetupFailed):
                self._run(base, self.suites_of_the_base, is_reviewed=True)
        said = ""
        try:
            self._run(tree, self.suites, is_reviewed, afresh)
        except SetupFailed as failed:
            # An agent can undo an edit with its file tools, but needs a command to delete a file.
            if not for_agent or not (new := clone.files(tree).keys() - clone.files(base).keys()):
                raise
            tree, said = clone.edit(tree, dict.fromkeys(new)), failed.output
            self._run(tree, self.suites_of_the_base, is_reviewed=False)
        modified = slot.modified()
        gone = {path: None for path in modified if not os.path.lexists(slot.work / path)}
        slot.keep_leftovers(origin.but(tree=tree), slot.contents(locks), {**slot.contents(modified), **gone})
        return said

    def _manifests_alone(self, tree: str) -> str:
        """The base with the tree's manifests, and its new files empty. Work in progress must not keep an agent from
        the environment in which to mend it."""
        clone, base = self.shell.clone, self.shell.visible_base
        known, files, wanted = clone.files(base), clone.files(tree), self.manifests(tree)
        changes: dict[str, Entry | bytes | None] = {
            path: wanted.get(path, b"" if path in files else None)
            for path in clone.changed(base, tree)
            if path in wanted or is_manifest(path) or path not in known
        }
        return clone.edit(base, changes)

    def _check_out(self, tree: str) -> None:
        self.shell.slot.reset(tree, self.shell.seals)
        self.shell.slot.write(self.ignored)

    def _run(self, tree: str, suites: Sequence[Suite], is_reviewed: bool, afresh: bool = False) -> None:
        """Sets a tree up. The user's commits and reviewed work get the whole network, and others package indexes."""
        with self.shell.slot.cleared():
            self._check_out(tree)
            self._run_commands(tree, suites, is_reviewed, afresh)

    def _run_commands(self, tree: str, suites: Sequence[Suite], is_reviewed: bool, afresh: bool) -> None:
        shell, slot, clone = self.shell, self.shell.slot, self.shell.clone
        stale = toolchains.own_builds(slot.contents(self.manifests(tree)))
        # Two suites in one folder may share their set-up.
        commands = {(each.root, each.tests.setup): each for each in suites if each.tests.setup}
        slot.put_back_caches(repr([each.tests.setup for each in self.suites_of_the_base]), is_reviewed, stale)
        cache = slot.download_cache(is_reviewed)
        variables, home_files = credentials(shell.settings.sandbox.credentials)
        for (root, command), suite in commands.items():
            if not (slot.work / root).is_dir():
                # It holds nothing but tests, which are hidden here.
                continue
            if re.search(r"\bpip3?\b", command) and not re.search(r"venv|uv sync|virtualenv|use_python", command):
                command = f"uv venv --seed --quiet && {command}"
            command, env = shell.with_variables(command, suite.tests.env)
            policy = Policy(
                cwd=slot.work / root,
                write=[cache, slot.tools],
                env={**toolchains.setup_variables(cache), **variables, **env},
                home_files=home_files,
                network=True,
                indexes_only=not is_reviewed,
                known_hosts=clone.folder / "known-hosts",
                timeout=SETUP_SECONDS,
            )
            finished = shell.run(toolchains.as_setup(command), policy, tree if afresh else None, variables.values())
            if finished.status or finished.ended:
                raise SetupFailed(finished, suite)


@lru_cache(64)
def _manifests(clone: Clone, tree: str, setups: tuple[tuple[str, str], ...]) -> dict[str, Entry]:
    words = ((root, word) for root, setup in setups for word in re.findall(r"[\w./-]+", setup))
    named = {posixpath.normpath(posixpath.join(root, word)) for root, word in words}
    return {path: entry for path, entry in clone.files(tree).items() if path in named or is_manifest(path)}
