"""`greenloop doctor`: checks all that a run needs, on the workers that would do it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.cli.display.output import emit, say, warn
from orchestrator.cli.options import Json, Repo
from orchestrator.core.errors import InputError, OrchestratorError, Refused
from orchestrator.core.text import clip, plural

if TYPE_CHECKING:
    from orchestrator.checkout.checkout import Checkout
    from orchestrator.client.client import Client
    from orchestrator.core.settings import Settings
    from orchestrator.views.watch import SessionEvent


commands = typer.Typer()
_NEEDED_FOR_TESTS = ("settings", "redis", "workers", "git", "sandbox")


@commands.command()
def doctor(
    replay: Annotated[
        int,
        typer.Option(
            min=0,
            max=1000,
            metavar="N",
            help="Also check that the last N commits' tests fail without their code, and pass with it.",
        ),
    ] = 0,
    live: Annotated[
        bool, typer.Option("--live", help="Have the real agents redo those commits. This costs money.")
    ] = False,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The model for every agent. With --live, give two to compare."),
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="USD", help="The most that --live may spend in all. By default, a run's.")
    ] = None,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Check all that a run needs, and spend at most a few tokens without --live."""
    from orchestrator.cli.interrupts import interrupt_once
    from orchestrator.runs.request import check_model_and_budget

    if live and not replay:
        raise InputError("--live needs --replay N, the number of commits to redo.")
    if budget is not None and not live:
        raise InputError("--budget goes with --live. Without that, nothing is spent.")
    for name in (None, *(model or ())):
        check_model_and_budget(name, budget)
    interrupt_once()
    doctor = Doctor(json, [name.strip() for name in model or ()], live, budget)
    doctor.examine(repo, replay)
    if json:
        emit({"ok": doctor.passed(), "checks": doctor.checks, "replay": doctor.replayed} | doctor.live_results)
    raise typer.Exit(0 if doctor.passed() else 2)


class Doctor:
    """Runs the checks in order, and prints and keeps the result of each."""

    def __init__(self, json: bool, models: Sequence[str] = (), live: bool = False, budget: float | None = None) -> None:
        self._out = warn if json else say
        self._models, self._live, self._budget = models, live, budget
        self.live_results: dict[str, Any] = {}
        self.checks: list[dict[str, Any]] = []
        self.replayed: list[dict[str, Any]] = []
        self._baseline_events: Iterator[SessionEvent] | None = None

    def passed(self, *names: str) -> bool:
        return all(check["ok"] for check in self.checks if not names or check["name"] in names)

    def examine(self, repo: str | None, replay: int) -> None:
        from orchestrator.client.client import Client
        from orchestrator.core.session import RunOptions
        from orchestrator.core.settings import Settings
        from orchestrator.runs.request import read_run_options
        from orchestrator.workflows import built_in

        checkout, settings = None, Settings()
        with self._checking("repository"):
            checkout = self._repository(repo)
        if checkout:
            with self._checking("settings"):
                settings = read_run_options(checkout, "tdd").settings or settings
            with self._checking("list"):
                self._list(checkout)
        with ExitStack() as stack:
            with self._checking("redis"):
                client = stack.enter_context(Client())
                self._note("redis", True, "embedded" if client.is_local else "the fleet's")
            if self.passed("redis"):
                with self._checking("workers"):
                    for model in dict.fromkeys(self._models or [""]):
                        chosen = RunOptions(workflow=built_in("tdd"), model=model).applied_to(settings)
                        self._workers(client, chosen, lambda: self._begin_baseline(stack, client, checkout))
            if checkout and self.passed(*_NEEDED_FOR_TESTS):
                with self._checking("tests"):
                    paths = self._baseline(client, checkout)
                    if self._live:
                        self._replay_live(client, checkout, paths, replay)
                    elif replay:
                        self._replay(client, checkout, paths, replay)
            else:
                self._out(f"{'skipped':<8}{'tests':<12}They need the above to be put right.", "yellow")

    def _repository(self, repo: str | None) -> Checkout:
        from orchestrator.checkout.checkout import Checkout

        checkout = Checkout.around(repo)
        self._note("repository", True, f"{checkout.root} at {checkout.head()[:10]}")
        return checkout

    def _list(self, checkout: Checkout) -> None:
        from orchestrator.runs.preview import preview

        if checkout.has(path := checkout.default_list()):
            tasks, warnings = preview(str(checkout.root), None)
            self._note("list", True, "\n".join([f"{path} has {plural(len(tasks), 'open task')}", *warnings]))

    def _workers(self, client: Client, settings: Settings, with_the_sandbox: Callable[[], None]) -> None:
        from orchestrator.cli.display.missing_workers import unserved_warning
        from orchestrator.cli.foreground.temporary_run import refuse_if_held
        from orchestrator.core.events import Started, StepCompleted
        from orchestrator.runs.doctor import checkup_spec
        from orchestrator.views.fleet import ORCHESTRATOR, absent_roles

        spec = checkup_spec(settings)
        roles = () if client.is_local else (*sorted(spec.workflow.agents), ORCHESTRATOR)
        if absent := absent_roles(client.store, roles):
            raise InputError(unserved_warning(absent))
        client.start_engine()
        client.begin(Started(spec=spec))
        try:
            for session_event in client.watch(spec.id):
                if isinstance(event := session_event.event, StepCompleted) and event.ending.kind == "verdict":
                    self._note(event.step, event.ending.outcome == "success", event.ending.note)
                    if event.step == "sandbox":
                        with_the_sandbox()
            refuse_if_held(client.session(spec.id))
        finally:
            with suppress(Refused):
                client.cancel(spec.id)

    def _begin_baseline(self, stack: ExitStack, client: Client, checkout: Checkout | None) -> None:
        """Starts the project's set-up while the key is checked. If it cannot start, `_baseline` finds out why."""
        from orchestrator.cli.foreground.temporary_run import run_temporarily
        from orchestrator.runs.doctor import baseline_request

        if checkout and self._baseline_events is None and self.passed(*_NEEDED_FOR_TESTS):
            with suppress(OrchestratorError):
                events = stack.enter_context(closing(run_temporarily(client, baseline_request(checkout))))
                self._baseline_events = chain([next(events)], events)

    def _baseline(self, client: Client, checkout: Checkout) -> tuple[str, ...]:
        from orchestrator.cli.foreground.temporary_run import run_temporarily
        from orchestrator.core.suites import overall
        from orchestrator.runs.doctor import baseline_request
        from orchestrator.views.watch import describe_event

        for session_event in self._baseline_events or run_temporarily(client, baseline_request(checkout)):
            run, told = session_event.session, describe_event(session_event.event)
            if told and told[0] == "baseline":
                note = told[1]
        run = client.session(run.run or run.id)
        assert run.context
        tests = overall(run.context.settings)
        self._note("set-up", True, tests.setup or "none is needed")
        self._suites(run.context.settings, run.run_data.passing, note)
        return tests.paths or ()

    def _suites(self, settings: Settings, passing: dict[str, int], note: str) -> None:
        from orchestrator.core.suites import every_suite

        suites = [each for each in every_suite(settings) if each.name in passing or each.tests.detected.left_out]
        if not suites:
            self._note(
                "tests", True, "There is no project yet. How to test one is worked out when a task adds it.", passing=0
            )
        for suite in every_suite(settings):
            for check, why in suite.tests.detected.check_errors.items():
                left_out = f"`{suite.from_the_root(check)}` is left out, as it fails before any change."
                self._note("check", True, f"{left_out}\n{why}")
        for suite in suites:
            name, count = f"tests {suite.name}".strip(), passing.get(suite.name, 0)
            if reason := suite.tests.detected.left_out:
                # Beside a tested project at the root, one that cannot be run is taken for a tool or a sample.
                is_harmless = suite.tests.detected.is_given or bool(passing.get(""))
                self._note(name, is_harmless, f"Runs leave it out, and land no change to it. {reason}", passing=0)
            else:
                said = note if len(suites) == 1 else f"{plural(count, 'test')} passing."
                self._note(name, True, f"{suite.from_the_root(suite.tests.command or '')}: {said}", passing=count)
        if len(suites) > 1:
            self._note("baseline", True, note)

    def _replay(self, client: Client, checkout: Checkout, paths: tuple[str, ...], count: int) -> None:
        from orchestrator.cli.foreground.replay import replay

        self.replayed = replay(client, checkout, paths, count, self._out)

    def _replay_live(self, client: Client, checkout: Checkout, paths: tuple[str, ...], count: int) -> None:
        from orchestrator.cli.foreground.live_replay import LiveReplay

        if not self.passed("key"):
            self._out(f"{'skipped':<8}{'live':<12}It needs the key to be put right.", "yellow")
            return
        budget = checkout.settings().budget
        budget = budget if self._budget is None else budget.but(usd=self._budget)
        live = LiveReplay(client, checkout, self._models, budget, self._out)
        live.replay(paths, count)
        self.live_results = {"live": live.document()}
        if live.problem:
            self._note("live", False, live.problem)

    @contextmanager
    def _checking(self, name: str) -> Iterator[None]:
        try:
            yield
        except OrchestratorError as error:
            self._note(name, False, str(error), **({"passing": 0} if name == "tests" else {}))

    def _note(self, name: str, ok: bool, detail: str, **more: int) -> None:
        # The workers are checked once for each model.
        if (check := {"name": name, "ok": ok, "detail": detail, **more}) in self.checks:
            return
        self.checks.append(check)
        lines = f"\n{'':<20}".join(clip(detail, 2000).splitlines())
        self._out(f"{'ok' if ok else 'FAILED':<8}{name:<11} {lines}", None if ok else "red")
