"""`doctor --replay N`: tries past commits under the rules of evidence, and says which would have landed."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

from orchestrator.checkout.checkout import Checkout
from orchestrator.cli.foreground.temporary_run import run_temporarily
from orchestrator.client.client import Client
from orchestrator.core.errors import InputError
from orchestrator.core.text import one_line, plural
from orchestrator.runs.replay import PastCommit, past_commits, replay_request

_APART = {
    "formatting": "It changes only the code's layout or comments, which no test could notice.",
    "dependencies": "It changes dependencies, which needs no failing test first.",
}
_COUNTED_AS = {
    "formatting": "for formatting",
    "dependencies": "for dependencies",
    "base": "whose parent does not work here",
}


def replay(
    client: Client, checkout: Checkout, test_paths: Sequence[str], count: int, out: Callable[..., None]
) -> list[dict[str, Any]]:
    """Prints and returns what became of each of the last `count` commits that changed both code and tests."""
    if not (commits := [*islice(past_commits(checkout, test_paths), count)]):
        out("\nNo commit changes both code and tests, so there is nothing to replay.", "yellow")
        return []
    out(f"\nReplaying {plural(len(commits), 'commit')} that changed both code and tests, newest first:")
    results = []
    for past in commits:
        results.append(result := try_commit(client, checkout, past))
        word = "lands" if result["lands"] else "apart" if result["apart"] else "no"
        row = f"{word:<8}{past.fix.commit[:10]} {past.subject}\n{'':<8}{one_line(result['reason'], 600)}"
        out(row, "yellow" if word == "no" else None)
    apart = Counter(each["apart"] for each in results if each["apart"])
    landing, judged = sum(each["lands"] for each in results), len(results) - apart.total()
    others = ", ".join(f"{number} {_COUNTED_AS[kind]}" for kind, number in apart.items())
    lines = [f"{landing} of {judged} would have landed, given a reviewer's PASS."] * bool(judged)
    out(" ".join(lines + [f"Counted apart: {others}."] * bool(apart)))
    return results


def try_commit(client: Client, checkout: Checkout, past: PastCommit) -> dict[str, Any]:
    """Whether the commit `lands`, the `reason`, and under what it is counted `apart`, if it was not judged."""
    known = {"commit": past.fix.commit, "lands": False, "apart": None}
    if past.kind != "change":
        return known | {"apart": past.kind, "reason": _APART[past.kind]}
    has_begun = False
    try:
        with closing(run_temporarily(client, replay_request(checkout, past))) as events:
            for task in (each.session for each in events if each.session.spec.task):
                has_begun = True
                if task.end:
                    return known | {"lands": task.end == "done", "reason": task.note}
    except InputError as error:
        if has_begun:
            return known | {"reason": str(error)}
        return known | {"apart": "base", "reason": f"On the commit before it: {error}"}
    return known | {"reason": "Its run ended before the commit was tried."}
