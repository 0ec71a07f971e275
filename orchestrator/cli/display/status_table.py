"""Prints the table of sessions, for `greenloop status`."""

from contextlib import suppress

from orchestrator.cli.display.output import COLOURS, say
from orchestrator.core.errors import InputError
from orchestrator.core.text import duration, one_line
from orchestrator.runs.request import find_checkout
from orchestrator.views.listing import Summary

NEWEST, OLDER_UNFINISHED = 40, 60


def in_repository(summaries: list[Summary], repo: str | None) -> list[Summary]:
    """The summaries of this repository's sessions. Outside any repository, all of them."""
    with suppress(*([] if repo else [InputError])):
        checkout = find_checkout(repo)
        names = {None, str(checkout.root), checkout.git("remote", "get-url", "origin")} if checkout else {None, repo}
        return [each for each in summaries if each["repo"] in names]
    return summaries


def print_table(listed: list[Summary], whole: bool, now: float) -> None:
    older = [each for each in listed[:-NEWEST] if each["status"] != "done"][-OLDER_UNFINISHED:]
    shown = listed if whole else older + listed[-NEWEST:]
    width = max((len(each["id"]) for each in shown), default=0)
    step_width = max([13, *(len(each["step"] or "") for each in shown)]) + 2
    heading = f"{'ID':<{width}}  {'STATUS':<10}{'STEP':<{step_width}}{'CHANGED':<13}{'COST':>7}  WHAT"
    say(heading if shown else "There are no sessions.", bold=bool(shown))
    # A task is indented, so it has to stand under its own run.
    places = {each["id"]: at for at, each in enumerate(listed)}
    for each in sorted(shown, key=lambda each: places.get(each["run"], places[each["id"]])):
        what = ("  " if each["run"] else "") + ("Unproven: " if each["unproven"] else "") + one_line(each["title"], 70)
        changed = f"{duration(now - each['updated'])} ago"
        row = f"{each['id']:<{width}}  {each['exact_status']:<10}{each['step'] or '':<{step_width}}{changed:<13}"
        cost = f"${each['usd']:.2f}"
        say(f"{row}{cost:>7}  {what}", COLOURS.get(each["exact_status"]))
        if each["reason"] and each["exact_status"] not in ("cancelled", "done") and (each["run"] or each["step"]):
            say(f"{'':<{width + 2}}{one_line(each['reason'], 160)}")
        for notice in each.get("notices", ()):
            say(f"{'':<{width + 2}}{notice}", "yellow")
    if len(shown) < len(listed):
        say(f"{len(listed) - len(shown):,} older ones are left out; --all shows them.")
