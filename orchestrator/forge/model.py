"""What greenloop needs of a forge, and the records that it gets from one."""

from dataclasses import dataclass
from typing import Literal, Protocol

from orchestrator.core.errors import InputError


class ForgeError(InputError):
    """The forge refused a request, or could not be reached."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_in_doubt(self) -> bool:
        """True if the request may have taken effect all the same."""
        return not 400 <= self.status < 500


@dataclass(frozen=True)
class Comment:
    """A comment on an issue or a pull request, a review's summary, or a review comment on some lines."""

    id: int
    author: str
    text: str
    url: str
    is_bots: bool = False
    thread: int | None = None
    """For a comment on some lines, the id of the first comment of its thread."""
    path: str = ""
    line: int | None = None


@dataclass(frozen=True)
class Issue:
    number: int
    author: str
    title: str
    text: str
    url: str
    labels: tuple[str, ...] = ()
    is_open: bool = True
    has_comments: bool = True


@dataclass(frozen=True)
class Labelling:
    label: str
    by: str
    at: str
    """An ISO 8601 time in UTC."""


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    state: Literal["open", "closed", "merged"]
    title: str
    text: str
    branch: str
    commit: str
    base: str


class Forge(Protocol):
    """One repository on a forge, as the user who is logged in sees it. Every method may raise `ForgeError`."""

    @property
    def name(self) -> str: ...
    @property
    def viewer(self) -> str: ...
    @property
    def default_branch(self) -> str: ...
    @property
    def is_forked(self) -> bool:
        """True if branches are pushed to another repository than the one that gets the pull requests."""

    def is_at(self, url: str) -> bool:
        """Whether a git remote's URL is this repository's."""

    def may_write(self, login: str) -> bool: ...
    def issue_number(self, reference: str) -> int:
        """The number of the issue that a URL or a number names. It must be of this repository."""

    def issue(self, number: int) -> Issue: ...
    def open_issues(self, label: str) -> list[Issue]:
        """Oldest first."""

    def labellings(self, issue: Issue) -> list[Labelling]:
        """Oldest first."""

    def as_it_stood(self, issue: Issue, at: str) -> Issue | None:
        """The issue with its title and text of that moment, or None if that version has been deleted."""

    def comments(self, number: int) -> list[Comment]: ...
    def comment(self, number: int, text: str) -> None: ...
    def edit_comment(self, comment: Comment, text: str) -> None: ...
    def pull_requests(self, branch: str) -> list[PullRequest]:
        """Those of our own branch of that name, newest first."""

    def proposed_branches(self) -> list[str]:
        """Our own branches for which the viewer has an open pull request."""

    def open_pull_request(self, branch: str, base: str, title: str, text: str) -> PullRequest: ...
    def edit_pull_request(self, pull: PullRequest, base: str, title: str, text: str) -> None: ...
    def reviews(self, pull: PullRequest) -> list[Comment]:
        """The summaries of the reviews that ask for something, and still stand."""

    def review_comments(self, pull: PullRequest) -> list[Comment]:
        """The comments on lines, in the threads that are not resolved."""

    def reply(self, pull: PullRequest, thread: int, text: str) -> None: ...
