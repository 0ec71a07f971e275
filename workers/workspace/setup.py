"""Runs the project's set-up command in an empty slot. It is the only command that has a network."""

import os
import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from orchestrator.core.settings import TestSettings
from workers.ecosystems import toolchains
from workers.ecosystems.detect import Project, setup_for
from workers.ecosystems.manifests import is_manifest
from workers.git.clone import Clone, Entry
from workers.sandbox import Finished, Policy
from workers.workspace.commands import Shell
from workers.workspace.credentials import credentials
from workers.workspace.slot import Origin

SETUP_SECONDS = 1800


class SetupFailed(Exception):
    def __init__(self, finished: Finished) -> None:
        super().__init__(f"The set-up command failed:\n{finished.output[-3000:]}")
        self.output = finished.output


@dataclass(frozen=True)
class Setup:
    shell: Shell
    ignored: Mapping[str, bytes]
    """The files of `[sandbox] ignored`."""
    list_path: str | None

    def manifests(self, tree: str) -> dict[str, Entry]:
        """The tree's manifests, with any file that the set-up command names."""
        return _manifests(self.shell.clone, tree, self._tests.setup or "")

    def changes_manifests(self, tree: str) -> bool:
        return self.manifests(tree) != self.manifests(self.shell.visible_base)

    def build(self, origin: Origin, locks: list[str], afresh: bool, for_agent: bool) -> str:
        """Makes the slot's environment, and records what that left. The new content of `locks` is kept, to land.

        If an agent's new files had to be left out, it returns what the set-up said with them."""
        slot, clone, base = self.shell.slot, self.shell.clone, self.shell.visible_base
        if not self._tests.setup:
            self._empty(origin.tree)
            slot.keep_leftovers(origin, {}, {})
            return ""
        tree = self._manifests_alone(origin.tree) if for_agent else origin.tree
        is_reviewed = clone.digest(tree, self.list_path) == clone.digest(base, self.list_path)
        if not is_reviewed and not (clone.folder / "known-hosts").exists():
            # The base is set up only to learn the hosts that it reaches.
            with suppress(SetupFailed):
                self._run(base, is_reviewed=True)
        said = ""
        try:
            self._run(tree, is_reviewed, afresh)
        except SetupFailed as failed:
            # An agent can undo an edit with its file tools, but needs a command to delete a file.
            if not for_agent or not (new := clone.files(tree).keys() - clone.files(base).keys()):
                raise
            tree, said = clone.edit(tree, dict.fromkeys(new)), failed.output
            self._run(tree, is_reviewed=False)
        modified = slot.modified()
        gone = {path: None for path in modified if not os.path.lexists(slot.work / path)}
        slot.keep_leftovers(origin.but(tree=tree), slot.contents(locks), {**slot.contents(modified), **gone})
        return said

    @property
    def _tests(self) -> TestSettings:
        return self.shell.settings.tests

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

    def _empty(self, tree: str) -> None:
        self.shell.slot.clear()
        self.shell.slot.reset(tree, self.shell.seals)
        self.shell.slot.write(self.ignored)

    def _run(self, tree: str, is_reviewed: bool, afresh: bool = False) -> None:
        """Sets a tree up. The user's commits and reviewed work get the whole network, and others package indexes."""
        shell, slot, clone = self.shell, self.shell.slot, self.shell.clone
        self._empty(tree)
        stale = toolchains.own_builds(slot.contents(self.manifests(tree)))
        slot.put_back_caches(self._tests.setup or "", is_reviewed, stale)
        cache = slot.folder.parent / ("cache" if is_reviewed else "cache-unreviewed")
        cache.mkdir(exist_ok=True)
        command = setup_for(self._tests, _project(clone, shell.base), _project(clone, tree))
        if re.search(r"\bpip3?\b", command) and not re.search(r"venv|uv sync|virtualenv", command):
            command = f"uv venv --seed --quiet && {command}"
        variables, home_files = credentials(shell.settings.sandbox.credentials)
        policy = Policy(
            cwd=slot.work,
            write=[cache, slot.tools],
            env={**toolchains.setup_variables(cache), **variables, **self._tests.env},
            home_files=home_files,
            network=True,
            indexes_only=not is_reviewed,
            known_hosts=clone.folder / "known-hosts",
            timeout=SETUP_SECONDS,
        )
        finished = shell.run(toolchains.BEFORE_SETUP + command, policy, tree if afresh else None, variables.values())
        if finished.status or finished.ended:
            raise SetupFailed(finished)


@lru_cache(64)
def _manifests(clone: Clone, tree: str, setup: str) -> dict[str, Entry]:
    named = set(map(posixpath.normpath, re.findall(r"[\w./-]+", setup)))
    return {path: entry for path, entry in clone.files(tree).items() if path in named or is_manifest(path)}


def _project(clone: Clone, tree: str) -> Project:
    return Project(clone.files(tree), lru_cache(lambda path: clone.text(tree, path)))
