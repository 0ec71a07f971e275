"""GitHub, through the user's own `gh`, which holds the token. All that is particular to GitHub is here."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from email.parser import HeaderParser
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from orchestrator.core.errors import InputError
from orchestrator.core.text import duration, one_line
from orchestrator.forge.model import Comment, ForgeError, Issue, Labelling, PullRequest

SECONDS = 120
TRIES = 4
LONGEST_WAIT = 300
"""How many seconds a rate limit is waited out. One that lasts longer is an error."""
LONGEST_TEXT = 60_000
_ISSUE = re.compile(r"(?:#|(?P<repository>https?://[^/\s]+/[\w.-]+/[\w.-]+)/issues/)?(?P<number>\d{1,9})/?(?:[#?]\S*)?")
_REMOTE = re.compile(r"(?:\w+://)?(?:[^/@]+@)?(?P<host>[^/:]+)(?::\d+/|[:/])(?P<name>[\w.-]+/[\w.-]+?)(?:\.git)?/?")
_CLOSING = re.compile(
    r"(?i)\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+)(?=(?:[\w.-]+/[\w.-]+)?#\d|GH-\d|https?://)"
)
_EDITS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { issue(number: $number) { page: userContentEdits(first: 100, after: $after) {
    nodes { editedAt deletedAt diff } pageInfo { hasNextPage endCursor } } } } }"""
_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    page: reviewThreads(first: 100, after: $after) {
    nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } } pageInfo { hasNextPage endCursor } } } } }"""


def names_an_issue(text: str) -> bool:
    return _ISSUE.fullmatch(text.strip()) is not None


def closing(number: int) -> str:
    """The line with which a commit or a pull request closes an issue when it is merged."""
    return f"Closes #{number}"


def closed_by(message: str) -> list[int]:
    """The issues that a commit's lines of `closing` name."""
    return [int(number) for number in re.findall(r"(?m)^Closes #(\d{1,9})$", message)]


def closing_nothing(text: str) -> str:
    """The text, reworded so that a "fixes #3" in it closes no issue."""
    return _CLOSING.sub(r"\1issue ", text)


class GitHub:
    """A repository on GitHub. It is a `Forge`."""

    def __init__(self, origin: str, folder: Path | None = None) -> None:
        """Logs in, or raises InputError. `origin` is the URL that branches are pushed to.

        In a checkout (`folder`), gh chooses the repository that gets the pull requests, as it does for the user.
        """
        if shutil.which("gh") is None:
            raise InputError("This needs GitHub's command line, gh. Install it, and run `gh auth login`.")
        self._folder, self._host = folder, list[str]()
        remote = _REMOTE.fullmatch(origin)
        # A host that gh has no token for may be an alias from the user's ssh configuration.
        if remote and self._gh("auth", "token", "--hostname", remote["host"]).returncode == 0:
            self._host = ["--hostname", remote["host"]]
        if not (folder or remote):
            raise InputError(f"{origin} is no repository on GitHub.")
        self._repository = self._call("repos/{owner}/{repo}" if folder or not remote else f"repos/{remote['name']}")
        self.name: str = self._repository["full_name"]
        self.default_branch: str = self._repository["default_branch"]
        self._root = f"repos/{self.name}"
        self._own: str = self.name
        if remote and not self.is_at(origin):
            # It may also be this very repository, under a name that it once had.
            self._own = self._call(f"repos/{remote['name']}")["full_name"]
        self.may_write = cache(self._may_write)

    @cached_property
    def viewer(self) -> str:
        try:
            return str(self._call("user")["login"])
        except ForgeError as error:
            # The token of a workflow or an app is no user's. What it writes is a bot's.
            if error.status != 403:
                raise
            return ""

    @property
    def is_forked(self) -> bool:
        return self._own != self.name

    def is_at(self, url: str) -> bool:
        remote = _REMOTE.fullmatch(url)
        return bool(remote and remote["name"].lower() == self.name.lower())

    def issue_number(self, reference: str) -> int:
        found = _ISSUE.fullmatch(reference.strip())
        assert found
        if (named := found["repository"]) and named.lower() != self._repository["html_url"].lower():
            raise InputError(f"That issue is of {named}, and this is a checkout of {self.name}.")
        return int(found["number"])

    def issue(self, number: int) -> Issue:
        found = self._call(f"{self._root}/issues/{number}")
        if "pull_request" in found:
            raise InputError(f"#{number} is a pull request, not an issue.")
        return _issue(found)

    def open_issues(self, label: str) -> list[Issue]:
        found = self._pages("issues", labels=label, state="open", sort="created", direction="asc")
        return [_issue(each) for each in found if "pull_request" not in each]

    def labellings(self, issue: Issue) -> list[Labelling]:
        events = self._events(issue, "labeled")
        return [Labelling(each["label"]["name"], _login(each["actor"]), each["created_at"]) for each in events]

    def as_it_stood(self, issue: Issue, at: str) -> Issue | None:
        # Times are in whole seconds, so a change in that very second counts as later.
        renamed = (each["rename"]["from"] for each in self._events(issue, "renamed") if each["created_at"] >= at)
        issue = replace(issue, title=next(renamed, issue.title))
        # Once a text has been edited, each version is listed whole, the first too. The list is newest first.
        versions = list(self._nodes(_EDITS, issue.number))
        if all(each["editedAt"] < at for each in versions):
            return issue
        then = next((each for each in versions if each["editedAt"] < at), versions[-1])
        return None if then["deletedAt"] else replace(issue, text=then["diff"] or "")

    def comments(self, number: int) -> list[Comment]:
        return [_comment(each) for each in self._pages(f"issues/{number}/comments")]

    def comment(self, number: int, text: str) -> None:
        self._call(f"{self._root}/issues/{number}/comments", "POST", body=text)

    def edit_comment(self, comment: Comment, text: str) -> None:
        self._call(f"{self._root}/issues/comments/{comment.id}", "PATCH", body=text)

    def pull_requests(self, branch: str) -> list[PullRequest]:
        found = self._pages("pulls", state="all", head=self._head(branch), sort="created", direction="desc")
        return [_pull(each) for each in found if self._is_of_ours(each)]

    def proposed_branches(self) -> list[str]:
        def is_viewers(user: dict[str, Any] | None) -> bool:
            return _login(user) == self.viewer if self.viewer else bool(user and user["type"] == "Bot")

        found = self._pages("pulls", state="open")
        return [each["head"]["ref"] for each in found if self._is_of_ours(each) and is_viewers(each["user"])]

    def open_pull_request(self, branch: str, base: str, title: str, text: str) -> PullRequest:
        # Within one organisation, the owner does not tell a fork from its parent.
        fork = {"head_repo": self._own} if self.is_forked else {}
        fields = {"head": self._head(branch), "base": base, "title": title, "body": text, **fork}
        return _pull(self._call(f"{self._root}/pulls", "POST", **fields))

    def edit_pull_request(self, pull: PullRequest, base: str, title: str, text: str) -> None:
        moved = {"base": base} if base != pull.base else {}
        self._call(f"{self._root}/pulls/{pull.number}", "PATCH", title=title, body=text, **moved)

    def reviews(self, pull: PullRequest) -> list[Comment]:
        standing: list[Comment] = []
        for each in self._pages(f"pulls/{pull.number}/reviews"):
            if each["state"] == "APPROVED":
                standing = [review for review in standing if review.author != _login(each["user"])]
            elif each["state"] in ("CHANGES_REQUESTED", "COMMENTED") and (each["body"] or "").strip():
                standing.append(_comment(each))
        return standing

    def review_comments(self, pull: PullRequest) -> list[Comment]:
        found = [
            replace(
                _comment(each),
                thread=each.get("in_reply_to_id") or each["id"],
                path=each["path"],
                line=each.get("line") or each.get("original_line"),
            )
            for each in self._pages(f"pulls/{pull.number}/comments")
        ]
        threads = self._nodes(_THREADS, pull.number) if found else ()
        resolved = {
            int(first["fullDatabaseId"])
            for each in threads
            if each["isResolved"]
            for first in each["comments"]["nodes"]
        }
        return [each for each in found if each.thread not in resolved]

    def reply(self, pull: PullRequest, thread: int, text: str) -> None:
        self._call(f"{self._root}/pulls/{pull.number}/comments/{thread}/replies", "POST", body=text)

    def _may_write(self, login: str) -> bool:
        path = f"{self._root}/collaborators/{quote(login, safe='')}/permission"
        try:
            return bool(login) and self._call(path)["permission"] in ("admin", "write")
        except ForgeError as error:
            if error.status not in (403, 404):
                raise
            # GitHub answers only those who may push. Of others, it is known that an owner may write.
            return error.status == 403 and login == self._repository["owner"]["login"]

    def _is_of_ours(self, pull: dict[str, Any]) -> bool:
        return (pull["head"]["repo"] or {}).get("full_name") == self._own

    def _head(self, branch: str) -> str:
        return f"{self._own.partition('/')[0]}:{branch}"

    def _events(self, issue: Issue, kind: str) -> list[dict[str, Any]]:
        return [each for each in self._pages(f"issues/{issue.number}/events") if each["event"] == kind]

    def _pages(self, path: str, **query: str) -> Iterator[dict[str, Any]]:
        page, has_more = 1, True
        while has_more:
            found, links = self._request(f"{self._root}/{path}?{urlencode(query | {'per_page': 100, 'page': page})}")
            yield from found
            page, has_more = page + 1, 'rel="next"' in links

    def _nodes(self, query: str, number: int) -> Iterator[dict[str, Any]]:
        """The nodes of a GraphQL connection, which the query calls `page`."""
        owner, _, name = self.name.partition("/")
        variables: dict[str, Any] = {"owner": owner, "name": name, "number": number, "after": None}
        while True:
            (parent,) = self._call("graphql", "POST", query=query, variables=variables)["data"]["repository"].values()
            yield from parent["page"]["nodes"]
            if not parent["page"]["pageInfo"]["hasNextPage"]:
                return
            variables["after"] = parent["page"]["pageInfo"]["endCursor"]

    def _call(self, path: str, method: str = "GET", **fields: Any) -> Any:
        return self._request(path, method, fields)[0]

    def _request(self, path: str, method: str = "GET", fields: dict[str, Any] | None = None) -> tuple[Any, str]:
        """An answer's document and its links. A rate limit is waited out, and what is safe to repeat is repeated."""
        arguments = ["api", "--include", *self._host, "--method", method, path]
        attempt = 0
        while True:
            attempt += 1
            finished = self._gh(*arguments, input=json.dumps(fields) if fields else "")
            first, _, rest = finished.stdout.partition("\n")
            status = int(found[1]) if (found := re.match(r"HTTP/\S+ (\d+)", first)) else 0
            headers = HeaderParser().parsestr(rest)
            body = str(headers.get_payload())
            if finished.returncode == 0:
                with suppress(ValueError):
                    return json.loads(body), headers.get("link", "")
            wait = _wait_for_limit(status, dict(headers.items()), body)
            if wait is not None and (wait > LONGEST_WAIT or attempt == TRIES):
                raise ForgeError(f"GitHub's rate limit is reached. Try again in {duration(wait)}.", 429)
            is_passing = status >= 500 and (method != "POST" or path == "graphql")
            if wait is None and (not is_passing or attempt == TRIES):
                said = one_line(finished.stderr.removeprefix("gh: "), 400) or "its answer is not JSON"
                cure = " Run `gh auth login`, or set GH_TOKEN." if status == 401 else ""
                raise ForgeError(f"`gh api {path.partition('?')[0]}` failed: {said}{cure}", status)
            time.sleep(2 ** (attempt - 1) / 2 if wait is None else wait)

    def _gh(self, *arguments: str, input: str = "") -> subprocess.CompletedProcess[str]:
        # The user's settings could colour the answer.
        env = {name: value for name, value in os.environ.items() if name not in ("CLICOLOR_FORCE", "GH_FORCE_TTY")}
        try:
            # From a file, gh sends a body with its length, which proxies take more readily than chunks.
            with tempfile.NamedTemporaryFile("w", encoding="utf-8") as body:
                print(input, end="", file=body, flush=True)
                command = ["gh", *arguments, *(["--input", body.name] if input else [])]
                return subprocess.run(
                    command,
                    cwd=self._folder or "/",
                    env=env,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    encoding="utf-8",
                    timeout=SECONDS,
                )
        except subprocess.TimeoutExpired:
            raise ForgeError(f"GitHub did not answer in {SECONDS} s.") from None


def _wait_for_limit(status: int, headers: dict[str, str], body: str) -> float | None:
    """The seconds until a rate limit ends, or None if the answer is not about one. GraphQL's has the status 200."""
    if status != 429 and not (status in (200, 403) and re.search(r"(?i)rate.limit", body)):
        return None
    named = {name.lower(): int(value) for name, value in headers.items() if value.isdecimal()}
    if "retry-after" in named:
        return named["retry-after"]
    if named.get("x-ratelimit-remaining") == 0 and "x-ratelimit-reset" in named:
        return max(0, named["x-ratelimit-reset"] - time.time()) + 1
    return 60


def _login(user: dict[str, Any] | None) -> str:
    """A user's name, which is empty for a deleted account."""
    return user["login"] if user else ""


def _issue(found: dict[str, Any]) -> Issue:
    return Issue(
        number=found["number"],
        author=_login(found["user"]),
        title=found["title"],
        text=found.get("body") or "",
        url=found["html_url"],
        labels=tuple(each if isinstance(each, str) else each["name"] for each in found["labels"]),
        is_open=found["state"] == "open",
        has_comments=found.get("comments") != 0,
    )


def _comment(found: dict[str, Any]) -> Comment:
    is_bots = (found["user"] or {}).get("type") == "Bot"
    return Comment(found["id"], _login(found["user"]), found.get("body") or "", found["html_url"], is_bots)


def _pull(found: dict[str, Any]) -> PullRequest:
    return PullRequest(
        number=found["number"],
        url=found["html_url"],
        state="merged" if found["merged_at"] else found["state"],
        title=found["title"],
        text=found["body"] or "",
        branch=found["head"]["ref"],
        commit=found["head"]["sha"],
        base=found["base"]["ref"],
    )
