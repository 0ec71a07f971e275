"""Issues as tasks: which of their text counts, and the one comment that a stuck issue gets."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from orchestrator.core.errors import InputError
from orchestrator.core.markdown_text import block
from orchestrator.core.tasklist import one_line_list, read
from orchestrator.core.text import clip, one_line
from orchestrator.forge.github import closing_nothing
from orchestrator.forge.model import Comment, Forge, Issue
from orchestrator.forge.notes import again_if_in_doubt, is_trusted, own_note, with_note
from orchestrator.store.records import digest

LONGEST_TASK = 100_000
_DEPENDS = re.compile(r"(?i)(?<!not )\b(?:depends on|blocked by):?((?:[ ,]*(?:and )?#\d{1,9})+)")


class Untrusted(InputError):
    """An issue whose text nobody with write access has written or vouched for."""


@dataclass(frozen=True)
class IssueTask:
    """The text of an issue that may become work."""

    number: int
    title: str
    details: str
    version: str
    """A digest of all that a person can change to have it tried again."""
    stuck_at: str | None
    """The version at which it got stuck, if it has."""

    @property
    def is_stuck(self) -> bool:
        return self.stuck_at == self.version

    @property
    def depends_on(self) -> list[int]:
        named = (int(number) for listed in _DEPENDS.findall(self.details) for number in re.findall(r"\d+", listed))
        return [number for number in dict.fromkeys(named) if number != self.number]

    @property
    def text(self) -> str:
        """Its text as a task, which begins with its number as the id."""
        return read(self.item()).tasks[0].text

    def afresh(self) -> "IssueTask":
        """The task, to be tried though it is stuck."""
        return replace(self, stuck_at=self.stuck_at and "an earlier version")

    def reopened(self, times: int) -> "IssueTask":
        """The task under a text of its own for each time that it was reopened, as its branch may have the old tick."""
        return replace(self, title=f"{self.title} (round {times + 1})") if times else self

    def item(self, after: Sequence[int] = ()) -> str:
        """Its lines in a task list. None of the issue's own text acts as the list's structure."""
        title, _, rest = one_line_list(f"#{self.number} {self.title}\n{self.details}").partition("\n")
        waits = f"  Depends on {', '.join(f'#{number}' for number in after)}\n" if after else ""
        return f"{title}\n{waits}{rest}"


def as_task(forge: Forge, issue: Issue, label: str | None = None) -> IssueTask:
    """What counts of an issue. A stranger's counts as it stood when it got `label`, or any label, from a writer."""
    wanted = {each.casefold() for each in ([label] if label else issue.labels)}
    # Only a label's last giver counts: a stranger's own template can give one too.
    given = {each.label: each for each in forge.labellings(issue) if each.label.casefold() in wanted}
    vouched = max((each.at for each in given.values() if forge.may_write(each.by)), default=None)
    if not forge.may_write(issue.author):
        if vouched is None:
            raise Untrusted(f"#{issue.number} is left out, as nobody with write access has written or labelled it.")
        if not (then := forge.as_it_stood(issue, vouched)):
            raise Untrusted(f"#{issue.number} is left out, as the text that was labelled is deleted. Label it again.")
        issue = then
    comments = forge.comments(issue.number) if issue.has_comments else []
    added = [f"A comment on it:\n{each.text.strip()}" for each in comments if is_trusted(forge, each)]
    details = clip("\n\n".join([issue.text.strip(), *added]).replace("\0", "").strip(), LONGEST_TASK)
    version = digest(json.dumps([issue.title, details, vouched]).encode())[:16]
    diagnosis = _diagnosis(forge, comments)
    stuck_at = own_note(forge, diagnosis)["stuck"] if diagnosis else None
    return IssueTask(issue.number, closing_nothing(one_line(issue.title, 250)), details, version, stuck_at)


def say_stuck(forge: Forge, task: IssueTask, why: str) -> None:
    again = "It is tried again once someone with write access comments on it or labels it anew."
    _say(forge, task, with_note(f"greenloop could not finish this.\n\n{block(why)}\n\n{again}", stuck=task.version))


def say_done(forge: Forge, task: IssueTask, commit: str) -> None:
    """Takes back the diagnosis of an issue that was stuck."""
    if task.stuck_at:
        _say(forge, task, with_note(f"greenloop was stuck on this, and has now done it in {commit}.", stuck=""))


def _say(forge: Forge, task: IssueTask, text: str) -> None:
    def look_then_write() -> None:
        if (earlier := _diagnosis(forge, forge.comments(task.number))) is None:
            forge.comment(task.number, text)
        elif earlier.text != text:
            forge.edit_comment(earlier, text)

    again_if_in_doubt(look_then_write)


def _diagnosis(forge: Forge, comments: list[Comment]) -> Comment | None:
    return next((each for each in comments if "stuck" in own_note(forge, each)), None)
