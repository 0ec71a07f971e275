"""Tries remedies on a suite whose detected settings leave tests failing, and keeps those under which most pass."""

from dataclasses import dataclass, field

from orchestrator.core.errors import InputError
from orchestrator.core.settings import Settings, TestSettings
from orchestrator.core.suites import Suite, every_suite, with_suite
from workers.ecosystems.detect import detect_suites, project_at
from workers.ecosystems.ecosystem import Remedy
from workers.ecosystems.layout import place_at
from workers.ecosystems.remedies import remedies
from workers.sandbox import choose
from workers.step.context import StepContext
from workers.workspace.hooks import with_their_tools

MOST_REMEDIES = 6


@dataclass(frozen=True)
class Result:
    """How a suite has fared."""

    passing: frozenset[str] | None = None
    """None if the set-up fails."""
    said: str = ""
    """The errors, if there are any."""

    def keeps(self, other: "Result") -> bool:
        """Whether all that worked in the other works here. A test that a remedy broke would be excused."""
        return other.passing is None or (self.passing is not None and self.passing >= other.passing)

    def beats(self, other: "Result") -> bool:
        """While nothing passes, the later result wins, as its error says most of what is left to do."""
        return not other.passing or (self.passing or frozenset()) > other.passing


class Remedied(Exception):
    """The step's settings have changed, so the base must be measured again."""


@dataclass
class _Search:
    """The remedies for one suite."""

    original: TestSettings
    applied: tuple[Remedy, ...] = ()
    last: Result = Result()
    """Before the last of `applied`."""
    tried: set[str] = field(default_factory=set)
    best: tuple[tuple[Remedy, ...], Result] = (), Result()
    is_over: bool = False


class Remedying:
    def __init__(self, step: StepContext) -> None:
        self._step = step
        settings = step.context.settings
        self._searches = {name: _Search(tests) for name, tests in {"": settings.tests, **settings.suites}.items()}

    def consider(self, suite: Suite, result: Result) -> None:
        """Raises Remedied if the suite is to be tried again. A remedy that breaks a test is taken back."""
        search = self._searches.get(suite.name)
        if search is None or search.is_over or not (result.said or search.applied):
            return
        applied = search.applied
        if applied and not result.keeps(search.last):
            applied = applied[:-1]
        else:
            search.last = result
            search.best = (applied, result) if result.beats(search.best[1]) else search.best
        if remedy := self._next(suite, search):
            search.tried.add(remedy.name)
            applied = (*applied, remedy)
        else:
            applied, search.is_over = search.best[0], True
        if applied != search.applied:
            search.applied, step = applied, self._step
            tests = _with(search.original, applied)
            step.context = step.context.but(settings=with_suite(step.context.settings, suite.name, **dict(tests)))
            raise Remedied

    def _next(self, suite: Suite, search: _Search) -> Remedy | None:
        """None for a suite whose set-up or command is the user's own. What `init` wrote is not."""
        if not search.last.said or len(search.tried) >= MOST_REMEDIES:
            return None
        project, own = project_at(self._step.clone, self._step.context.tip), search.original
        try:
            detected = every_suite(detect_suites(Settings(), project))
        except InputError:
            return None
        context = self._step.context
        for each in detected:
            tests = each.tests if each.name else with_their_tools(each.tests, context.hooks)
            language = tests.detected.language
            if language and (each.root, tests.setup or "", tests.command) == (suite.root, own.setup or "", own.command):
                place, sandbox = place_at(project, suite.root, language), choose(context.settings.sandbox.backend).name
                # What a language's remedies make up for, such as an undeclared package, may be the very fault to mend.
                fitting = remedies("" if context.mending else language, place, search.last.said, sandbox)
                return next((each for each in fitting if each.name not in search.tried), None)
        return None


def _with(tests: TestSettings, applied: tuple[Remedy, ...]) -> TestSettings:
    """The user's variables prevail, and then those of the earlier remedy."""
    setup = [*(each.before for each in applied), tests.setup, *(each.after for each in applied)]
    others = {*tests.env, *(name for each in applied if not each.env_file for name in each.env)}
    files = {each.env_file: tuple(name for name in each.env if name not in others) for each in applied if each.env_file}
    return tests.but(
        detected=tests.detected.but(remedies=tuple(each.name for each in applied), env_files=files),
        setup=" && ".join(filter(None, setup)),
        services=(*tests.services, *(service for each in applied for service in each.services)),
        env={name: value for each in reversed(applied) for name, value in each.env.items()} | tests.env,
    )
