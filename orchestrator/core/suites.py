"""`Suite`: one project of a repository, with its own set-up, test command, hidden paths and checks.

`[tests]` is the suite at the root, and each `[suites.NAME]` is another. A repository may have none so far."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from orchestrator.core.settings import Settings, TestSettings


@dataclass(frozen=True)
class Suite:
    name: str
    """Empty for the suite of `[tests]`."""
    root: str
    """Its folder, in which its commands run. Empty for the repository's root."""
    tests: TestSettings
    """With no `command`, the suite only sets up and checks, as the root of a workspace does."""
    shares_root: bool = False
    """True if an earlier suite has the same folder."""

    @property
    def table(self) -> str:
        """Where greenloop.toml has its settings."""
        return f"[suites.{self.name}]" if self.name else "[tests]"

    @property
    def prefix(self) -> str:
        return f"{self.root}/" if self.root else ""

    def holds(self, path: str) -> bool:
        return path.startswith(self.prefix)

    def from_the_root(self, command: str) -> str:
        """One of its commands, as it is typed at the repository's root."""
        return f"cd {shlex.quote(self.root)} && {command}" if self.root else command

    def patterns(self, patterns: Iterable[str]) -> list[str]:
        """Its patterns, as a .gitignore in its folder would have them, for use at the repository's root."""
        if not self.root:
            return [*patterns]
        folder, found = re.sub(r"[\\*?[]", r"\\\g<0>", self.root), []
        for pattern in patterns:
            sign, rest = "!" * pattern.startswith("!"), pattern.removeprefix("!")
            found.append(f"{sign}/{folder}/{'' if '/' in rest.rstrip('/') else '**/'}{rest.lstrip('/')}")
            # It may have been written from the repository's root.
            found += [pattern] if rest.lstrip("/").startswith(self.prefix) else []
        return found

    def qualified(self, id: str, is_file: bool = False) -> str:
        """A test's id in the repository, from the id that the suite's runner gives it. No other suite bears on it."""
        # A title with no file or class must stay apart from the folder's name.
        is_title = self.root and not is_file and "::" not in id
        return f"{self._id_prefix}{'::' * bool(is_title)}{id}{self._id_suffix}"

    def local(self, id: str) -> str:
        """The inverse of `qualified`."""
        own = id.removeprefix(self._id_prefix).removesuffix(self._id_suffix)
        return own.removeprefix("::") if self.root else own

    @property
    def _id_prefix(self) -> str:
        # pytest names a module with dots, and would name it so if it were run from the repository's root.
        is_pytests = self.tests.detected.language == "Python" or "pytest" in (self.tests.command or "")
        return self.prefix.replace("/", ".") if is_pytests else self.prefix

    @property
    def _id_suffix(self) -> str:
        return f"[{self.name}]" if self.shares_root else ""


def every_suite(settings: Settings) -> list[Suite]:
    """All suites, with those that are left out. One comes after those whose folders hold its own."""
    shared, suites = settings.tests, [Suite("", "", settings.tests)]
    taken = {""} if shared.command or shared.detected.language else set()
    for name, own in settings.suites.items():
        root = name if own.root is None else own.root
        tests = own.but(
            env=shared.env | own.env,
            timeout=shared.timeout if own.timeout == TestSettings.model_fields["timeout"].default else own.timeout,
            services=own.services or (() if shared.command else shared.services),
        )
        suites.append(Suite(name, root, tests, shares_root=root in taken))
        taken.add(root)
    return sorted(suites, key=lambda suite: suite.prefix.count("/"))


def suites_in_use(settings: Settings) -> list[Suite]:
    return [suite for suite in every_suite(settings) if not suite.tests.detected.left_out]


def remedies_of(suites: Sequence[Suite]) -> tuple[str, ...]:
    """The names of the remedies under which these run."""
    return tuple(dict.fromkeys(name for suite in suites for name in suite.tests.detected.remedies))


def with_suite(settings: Settings, name: str, **changes: object) -> Settings:
    """The settings with some of one suite's changed."""
    if not name:
        return settings.but(tests=settings.tests.model_copy(update=changes))
    return settings.but(suites=settings.suites | {name: settings.suites[name].model_copy(update=changes)})


def suite_of_test(suites: Sequence[Suite], id: str) -> Suite | None:
    fitting = [each for each in suites if id.startswith(each._id_prefix) and id.endswith(each._id_suffix)]
    return max(fitting, key=lambda each: (len(each.root), each.shares_root), default=None)


def overall(settings: Settings) -> TestSettings:
    """All suites as one `[tests]` at the repository's root: for the guard, and for telling a person or a model."""
    suites, used = every_suite(settings), suites_in_use(settings)

    def joined(commands: Iterable[tuple[Suite, str | None]]) -> str | None:
        found = [(suite, command) for suite, command in commands if command]
        spelled = (
            f"({each.from_the_root(command)})" if len(found) > 1 else each.from_the_root(command)
            for each, command in found
        )
        return " && ".join(spelled) or None

    hidden = (pattern for suite in suites for pattern in suite.patterns(suite.tests.paths or ()))
    return settings.tests.but(
        setup=joined((suite, suite.tests.setup) for suite in used),
        command=joined((suite, suite.tests.command) for suite in used),
        record=joined((suite, suite.tests.record) for suite in used),
        paths=(*settings.tests.detected.future_paths, *hidden) or None,
        protected=tuple(pattern for suite in suites for pattern in suite.patterns(suite.tests.protected)),
        checks=tuple(suite.from_the_root(check) for suite in used for check in suite.tests.checks),
    )
