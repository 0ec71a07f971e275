"""Has an agent work out a project's settings, for `init --agent` and for a run that detection has failed."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

from orchestrator.checkout.checkout import Checkout, read_text
from orchestrator.cli.display.output import warn
from orchestrator.cli.foreground.temporary_run import run_temporarily
from orchestrator.client.client import Client
from orchestrator.core.errors import InputError
from orchestrator.core.proposals import AutonomyLevel
from orchestrator.core.proposed_settings import MOST_USD, OFFER, PROPOSE, has_own_commands, with_proposal, with_tables
from orchestrator.core.session import RunOptions
from orchestrator.core.settings import FILE, Settings
from orchestrator.core.settings_toml import settings_text, tables_text
from orchestrator.core.text import clip, one_line
from orchestrator.runs.doctor import baseline_request
from orchestrator.runs.request import RunRequest
from orchestrator.runs.setup_agent import setup_request
from orchestrator.views.watch import describe_event


@dataclass(frozen=True)
class Found:
    """Settings that have passed their trial."""

    settings: Settings
    usd: float

    @property
    def tables(self) -> str:
        """With the agent's comments, which may say what the settings leave out."""
        comments = re.findall(r"(?m)^#(.*)", self.settings.proposed)
        return "".join(f"# {one_line(each, 300)}\n" for each in comments) + tables_text(self.settings)


def try_detection(client: Client, checkout: Checkout) -> str:
    """How the project fares with the settings that it has, in words for the agent. That costs nothing."""
    try:
        *_, last = run_temporarily(client, baseline_request(checkout))
    except InputError as error:
        return str(error)
    context = client.session(last.session.run or last.session.id).context
    assert context
    return f"Tests pass under these settings, though they may not be all:\n{tables_text(context.settings)}"


def find_settings(client: Client, checkout: Checkout, detection: str, options: RunOptions | None = None) -> Found:
    """Follows the agent's proposals until one is accepted. Raises InputError if none is."""
    request = setup_request(checkout, detection, options)
    assert request.orders.settings
    warn(f"An agent is working out the settings, for at most ${request.orders.settings.budget.usd:.2f}.")
    task, stopped = None, ""
    try:
        for each in run_temporarily(client, request):
            # As the task was before the run's end cancelled it.
            task = each.session if each.session.spec.task else task
            if each.session.spec.task and (told := describe_event(each.event)) and told[0] != PROPOSE:
                warn(f"  {one_line(told[1], 300)}")
    except InputError as error:
        if task is None:
            raise
        stopped = str(error)
    assert task
    assert task.run
    usd = float(client.report(task.run).usage["usd"])
    if task.end == "done":
        given = (options.settings if options else None) or checkout.settings()
        return Found(with_proposal(given, task.work.findings[PROPOSE]), usd)
    if task.hold:
        stopped = "The budget for that is used up." if "budget" in task.hold.kind else task.hold.reason
    # The last trial, and the agent's own words if it gave up after that.
    own, feedback = f"The step {PROPOSE} said: ", task.work.feedback
    shown = feedback[-2:] if feedback and feedback[-1].startswith(own) else feedback[-1:]
    for words in shown:
        warn(f"\n{clip(words.replace(own, 'The agent says: '), 2500)}")
    raise InputError(f"The agent found no settings that work, for ${usd:.2f}. {stopped}".strip())


def write_if_agreed(checkout: Checkout, found: Found, is_agreed: bool = False) -> bool:
    """Shows the settings, and writes them if the person agrees."""
    warn(f"\n{found.tables}\nUnder these, every test file runs and is hidden. That cost ${found.usd:.2f}.")
    if not (is_agreed or _asks(f"Write them to {FILE}? From then on, their set-up has the whole network.")):
        return False
    file = checkout.root / FILE
    if file.is_symlink():
        raise InputError(f"{FILE} is a link. Put the settings above there by hand.")
    file.write_text(
        with_tables(read_text(file, FILE) if file.exists() else settings_text(Settings()), found.tables), "utf-8"
    )
    return True


def mended(
    client: Client, read: Callable[[], RunRequest], request: RunRequest, problem: str
) -> Callable[[], RunRequest] | None:
    """For a run that has stopped with `problem`: its request with an agent's settings, if it may and does get them."""
    checkout, settings = request.checkout, request.orders.settings
    if not (problem.endswith(OFFER) and checkout and settings) or has_own_commands(settings) or settings.proposed:
        return None
    goes_ahead = (request.orders.autonomy or settings.autonomy) is AutonomyLevel.AUTONOMOUS
    if not (goes_ahead or (sys.stdin.isatty() and sys.stderr.isatty())):
        return None
    warn(problem.removesuffix(OFFER), "yellow")
    try:
        if not (goes_ahead or _asks(f"Have an agent work the settings out, for at most ${MOST_USD:.0f}?")):
            return None
        found = find_settings(client, checkout, problem, request.orders)
        if not goes_ahead:
            return read if write_if_agreed(checkout, found) else None
    except InputError as error:
        warn(str(error), "yellow")
        return None

    def with_settings() -> RunRequest:
        request = read()
        if (own := request.orders.settings) is None or has_own_commands(own):
            return request
        budget = own.budget.but(usd=max(0.0, own.budget.usd - found.usd))
        own = own.but(proposed=found.settings.proposed, budget=budget)
        return replace(request, orders=request.orders.but(settings=own, budget=request.orders.budget and budget.usd))

    warn(f"This run goes on under the agent's settings. They cost ${found.usd:.2f}, which is taken from its budget.")
    return with_settings


def _asks(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
