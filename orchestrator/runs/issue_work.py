"""Which issues a run takes up, and what it tells them afterwards."""

from collections import Counter
from collections.abc import Callable, Iterable

from orchestrator.core.errors import InputError
from orchestrator.core.text import some
from orchestrator.forge import issues
from orchestrator.forge.github import closed_by
from orchestrator.forge.issues import IssueTask, Untrusted
from orchestrator.forge.model import Forge, ForgeError, PullRequest
from orchestrator.forge.pull_request import still_closed
from orchestrator.runs.deliveries import Delivery
from orchestrator.runs.hosted import Hosted
from orchestrator.runs.start import unfinished_run
from orchestrator.store.connection import Store
from orchestrator.views.run import RunReport
from orchestrator.views.session import diagnosis, has_given_up


def labelled(forge: Forge, label: str) -> tuple[list[IssueTask], list[str]]:
    """The open issues with a label whose text may become work, and why each of the others may not."""
    found, refusals = [], []
    for issue in forge.open_issues(label):
        try:
            found.append(issues.as_task(forge, issue, label))
        except Untrusted as untrusted:
            refusals.append(str(untrusted))
    return found, refusals


def named(forge: Forge, reference: str) -> IssueTask:
    issue = forge.issue(forge.issue_number(reference))
    if not issue.is_open:
        raise InputError(f"#{issue.number} is closed.")
    return issues.as_task(forge, issue)


def select(
    hosted: Hosted, store: Store, delivery: Delivery, pulls: list[PullRequest], tell: Callable[[str], None]
) -> tuple[dict[int, IssueTask], dict[str, str]]:
    """The delivery's issues that are to be done, and why the others that are not done are left out."""
    if not (delivery.issues and delivery.branch):
        return {}, {}
    tips = [tip for branch in (delivery.branch, *delivery.below) for tip in hosted.tips(branch)]
    # Merging these closed their issues, so one that is open has been reopened.
    closing = [each.commit for each in pulls if has_closed_its_issues(hosted.forge, each)]
    done = set(still_closed(hosted.commits("HEAD", *tips, "--not", hosted.merged(), *closing)))
    rounds = Counter(number for each in hosted.commits(*closing, "^HEAD") for number in closed_by(each.message))
    run = unfinished_run(store, str(hosted.checkout.root), delivery.branch)
    # A question that was put on this machine may have had its answer since.
    under_way = {each.task.text for each in run.board.flights.values()} if run and run.board else set()
    taken = {number: each.reopened(rounds[number]) for number, each in delivery.issues.items() if number not in done}
    for branch in hosted.branches("greenloop/issue") if not delivery.again else ():
        others = still_closed(hosted.commits(*hosted.tips(branch), "--not", "HEAD", *tips))
        if (repeated := taken.keys() & others) and not any(
            each.state != "open" for each in hosted.forge.pull_requests(branch)[:1]
        ):
            tell(f"{some(f'#{number}' for number in repeated)}: done on {branch} already.")
            taken = {number: each for number, each in taken.items() if number not in repeated}
    left_out = {}
    for each in [each for each in taken.values() if each.is_stuck and each.text not in under_way]:
        left_out[each.text] = "It got stuck, and nobody has changed it since. Its comment says why."
        del taken[each.number]
    needed = {number for each in taken.values() for number in each.depends_on} - done
    still_open = {number for number in needed if number in delivery.issues or _is_open(hosted.forge, number)}
    while blocked := [each for each in taken.values() if still_open.intersection(each.depends_on) - {*taken}]:
        for each in blocked:
            waits = some(f"#{number}" for number in each.depends_on if number in still_open)
            left_out[each.text] = f"It depends on {waits}, which is not done."
            del taken[each.number]
    return taken, left_out


def has_closed_its_issues(forge: Forge, pull: PullRequest) -> bool:
    return pull.state == "merged" and pull.base == forge.default_branch


def report_back(hosted: Hosted, taken: Iterable[IssueTask], report: RunReport) -> None:
    """Gives each issue that needs a person its diagnosis, and takes that of a finished one back."""
    sessions = [task.session for task in report.tasks if task.session]
    for issue in taken:
        own = [each for each in sessions if each.spec.task and each.spec.task.top_level == issue.text]
        if held := [diagnosis(each) for each in own if has_given_up(each)]:
            issues.say_stuck(hosted.forge, issue, "\n\n".join(held))
        elif issue.stuck_at and report.run.spec.branch:
            for commit in hosted.commits(report.run.spec.branch, "^HEAD"):
                if issue.number in closed_by(commit.message):
                    issues.say_done(hosted.forge, issue, commit.id)


def _is_open(forge: Forge, number: int) -> bool:
    """False also for a number that is no issue's."""
    try:
        return forge.issue(number).is_open
    except ForgeError as error:
        if error.status not in (404, 410):
            raise
    except InputError:
        pass
    return False
