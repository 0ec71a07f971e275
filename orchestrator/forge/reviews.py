"""The review comments on a pull request that have no answer yet, and the answers."""

from dataclasses import dataclass
from itertools import groupby

from orchestrator.forge.model import Comment, Forge, PullRequest
from orchestrator.forge.notes import again_if_in_doubt, is_trusted, own_note, with_note


@dataclass(frozen=True)
class Request:
    """What reviewers with write access ask for, in one thread or in one review's summary."""

    comments: tuple[Comment, ...]

    @property
    def last(self) -> Comment:
        return self.comments[-1]

    @property
    def words(self) -> str:
        """The request for the agents. The lines that it is about are not quoted, as they may be a test's."""
        said = "\n\n".join(each.text.strip() for each in self.comments).replace("\0", "")
        line = f", line {self.last.line}" if self.last.line else ""
        return said + (f"\n\nThat is a review comment on {self.last.path}{line}." if self.last.path else "")

    @property
    def footer(self) -> str:
        """A line for the message of the commit that answers it, by which that commit is found again."""
        return f"Answers {self.last.url}"


def unanswered(forge: Forge, pull: PullRequest) -> list[Request]:
    """Comments on lines come first, as a review's summary often only sums them up."""
    on_lines, reviews = forge.review_comments(pull), forge.reviews(pull)
    threads = groupby(sorted(on_lines, key=lambda each: (each.thread, each.id)), lambda each: each.thread)
    groups = [*(list(thread) for _, thread in threads), *([review] for review in reviews)]
    requests = [Request(asked) for group in groups if (asked := tuple(c for c in group if is_trusted(forge, c)))]
    answers = [*on_lines, *(forge.comments(pull.number) if reviews else ())]
    answered = {own_note(forge, each).get("answers") for each in answers}
    return [request for request in requests if request.last.url not in answered]


def answer(forge: Forge, pull: PullRequest, request: Request, text: str) -> None:
    last = request.last

    def look_then_write() -> None:
        if all(each.last.url != last.url for each in unanswered(forge, pull)):
            return
        if last.thread:
            forge.reply(pull, last.thread, with_note(text, answers=last.url))
        else:
            forge.comment(pull.number, with_note(f"On [the review]({last.url}): {text}", answers=last.url))

    again_if_in_doubt(look_then_write)
