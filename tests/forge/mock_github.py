"""A mock of GitHub's API on a private socket, for the real gh, with bare repositories behind it.

Its fields, statuses and headers follow GitHub's published OpenAPI description and GraphQL schema. Pages hold two items,
whatever is asked for, so that every list is paged.
"""

import itertools
import json
import re
import subprocess
import tempfile
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

REPO, TOKEN, PAGE = "acme/shop", "made-up-token-5f3a9c71e2", 2
SSH = """#!/bin/sh
# Stands in for ssh: the last argument is a git command on a repository beside this script.
for last; do :; done
cd "$(dirname "$0")" || exit
case $last in git-receive-pack*) [ -e read-only ] && { echo "Permission denied." >&2; exit 1; };; esac
eval "git ${last#git-}"
"""


class Refusal(Exception):
    def __init__(self, status, message, headers=None):
        self.status, self.message, self.headers = status, message, headers or {}


class MockGitHub:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.writers, self.viewer = {"maintainer", "robot"}, "robot"
        self.issues, self.pulls, self.requests = {}, {}, []
        self.comments, self.review_comments, self.reviews, self.events, self.edits = {}, {}, {}, {}, {}
        self.resolved = set()
        self.faults = []
        """Each is a pattern of "METHOD path", a `Refusal`, and whether the request takes effect first. Used once."""
        self._ids, self._numbers, self._seconds = (
            itertools.count(3_000_000_000),
            itertools.count(1),
            itertools.count(10**9),
        )
        # A socket's path must be short.
        self._sockets = tempfile.TemporaryDirectory(prefix="gh-")
        (config := self.folder / "config").mkdir(parents=True)
        (config / "config.yml").write_text(f'version: "1"\nhttp_unix_socket: {self._sockets.name}/api\n')
        (ssh := self.folder / "ssh").write_text(SSH)
        ssh.chmod(0o755)
        self.env = {
            "GH_CONFIG_DIR": str(config),
            "GH_TOKEN": TOKEN,
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_TELEMETRY": "false",
            "GIT_SSH_COMMAND": str(ssh),
            "GIT_SSH_VARIANT": "simple",
        }
        self._server = ThreadingUnixStreamServer(f"{self._sockets.name}/api", _handler(self))
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        self._sockets.cleanup()

    def create(self, name=REPO):
        """Makes a repository, and returns its URL."""
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", self.folder / f"{name}.git"], check=True)
        return f"git@github.com:{name}.git"

    def git(self, *arguments, repo=REPO):
        done = subprocess.run(["git", "-C", self.folder / f"{repo}.git", *arguments], capture_output=True, text=True)
        return done.stdout.strip() if done.returncode == 0 else None

    # What people do.

    def open_issue(self, title, body="", by="maintainer", labelled_by="maintainer"):
        number = next(self._numbers)
        url = f"https://github.com/{REPO}/issues/{number}"
        fields = {"title": title, "body": body or None, "labels": [], "state": "open", "created_at": self._now()}
        self.issues[number] = {"number": number, "user": _user(by), "html_url": url} | fields
        if labelled_by:
            self.label(number, labelled_by)
        return number

    def label(self, number, by):
        self.issues[number]["labels"] = [{"name": "agent"}]
        self._event(number, "labeled", by, label={"name": "agent", "color": "ededed"})

    def edit(self, number, title, body):
        issue = self.issues[number]
        versions = self.edits.setdefault(number, [{"editedAt": issue["created_at"], "diff": issue["body"]}])
        versions.insert(0, {"editedAt": self._now(), "diff": body})
        self._event(number, "renamed", issue["user"]["login"], rename={"from": issue["title"], "to": title})
        issue.update(title=title, body=body)

    def say(self, number, body, by="maintainer"):
        return self._add(self.comments, number, "issuecomment-", body, by)

    def say_on_line(self, number, path, body, by="maintainer", **more):
        return self._add(self.review_comments, number, "discussion_r", body, by, path=path, line=1, **more)

    def review(self, number, state, body, by="maintainer"):
        return self._add(self.reviews, number, "pullrequestreview-", body, by, state=state)

    def add_pull(self, repo, branch, base="main", title="", body=""):
        number = next(self._numbers)
        head = {"ref": branch, "label": f"{repo.partition('/')[0]}:{branch}", "repo": {"full_name": repo}, "sha": ""}
        fields = {
            "user": _user(self.viewer),
            "title": title,
            "body": body,
            "head": head,
            "base": {"ref": base},
            "state": "open",
            "merged_at": None,
        }
        self.pulls[number] = {"number": number, "html_url": f"https://github.com/{REPO}/pull/{number}"} | fields
        return self._current(self.pulls[number])

    def end_pull(self, number, merged):
        self._current(self.pulls[number]).update(state="closed", merged_at=self._now() if merged else None)

    # The API.

    def answer(self, method, path, query, body):
        """The document for a request. A list is paged by the caller."""
        if path in ("/graphql", "/api/graphql"):
            return self._graphql(body["query"], body["variables"])
        if path == "/user":
            if self.viewer.endswith("[bot]"):
                raise Refusal(403, "Resource not accessible by integration")
            return _user(self.viewer)
        name, *rest = re.fullmatch(r"/repos/([^/]+/[^/]+)(?:/(.*))?", path).groups("")
        if not (self.folder / f"{name}.git").exists():
            raise Refusal(404, "Not Found")
        parts = [int(part) if part.isdecimal() else unquote(part) for part in rest[0].split("/") if part]
        match method, *parts:
            case ("GET",):
                fields = {"default_branch": "main", "owner": _user(name.partition("/")[0])}
                return {"full_name": name, "html_url": f"https://github.com/{name}"} | fields
            case "GET", "collaborators", login, "permission":
                return {"permission": "write" if login in self.writers else "read", "user": _user(login)}
            case "GET", "issues":
                labelled = (each for each in self.issues.values() if {"name": query["labels"]} in each["labels"])
                return [self._issue(each["number"]) for each in labelled if each["state"] == query["state"]]
            case "GET", "issues", number if number in self.issues:
                return self._issue(number)
            case "GET", "issues", number, "events":
                return self.events.get(number, [])
            case "GET", "issues", number, "comments":
                return self.comments.get(number, [])
            case "POST", "issues", number, "comments":
                return self.say(number, _text(body), self.viewer)
            case "PATCH", "issues", "comments", id:
                (found,) = (each for listed in self.comments.values() for each in listed if each["id"] == id)
                found["body"] = _text(body)
                return found
            case "GET", "pulls":
                pulls = (self._current(each) for each in reversed(self.pulls.values()))
                return [
                    each
                    for each in pulls
                    if query.get("head") in (None, each["head"]["label"]) and query["state"] in ("all", each["state"])
                ]
            case "POST", "pulls":
                return self._open_pull(body)
            case "PATCH", "pulls", number:
                pull = self.pulls[number]
                pull.update(title=body["title"], body=_text(body), base={"ref": body.get("base", pull["base"]["ref"])})
                return pull
            case "GET", "pulls", number, "reviews":
                return self.reviews.get(number, [])
            case "GET", "pulls", number, "comments":
                return self.review_comments.get(number, [])
            case "POST", "pulls", number, "comments", id, "replies":
                (first,) = (each for each in self.review_comments[number] if each["id"] == id)
                return self.say_on_line(number, first["path"], _text(body), self.viewer, in_reply_to_id=id)
        raise Refusal(404, "Not Found")

    def _open_pull(self, body):
        owner, _, branch = body["head"].rpartition(":")
        repo = f"{owner or 'acme'}/shop"
        is_taken = any(
            each["state"] == "open" and each["head"]["label"] == body["head"] for each in self.pulls.values()
        )
        if is_taken or not (self.git("rev-parse", branch, repo=repo) and self.git("rev-parse", body["base"])):
            raise Refusal(422, "Validation Failed")
        return self.add_pull(repo, branch, body["base"], body["title"], _text(body))

    def _graphql(self, query, variables):
        number, start = variables["number"], int(variables["after"] or 0)
        if "userContentEdits" in query:
            parent, nodes = "issue", [{"deletedAt": None} | each for each in self.edits.get(number, [])]
        else:
            firsts = [each["id"] for each in self.review_comments.get(number, []) if "in_reply_to_id" not in each]
            threads = (
                {"isResolved": id in self.resolved, "comments": {"nodes": [{"fullDatabaseId": str(id)}]}}
                for id in firsts
            )
            parent, nodes = "pullRequest", list(threads)
        info = {"hasNextPage": start + PAGE < len(nodes), "endCursor": str(start + PAGE)}
        return {"data": {"repository": {parent: {"page": {"nodes": nodes[start : start + PAGE], "pageInfo": info}}}}}

    def _issue(self, number):
        return self.issues[number] | {"comments": len(self.comments.get(number, []))}

    def _current(self, pull):
        head = pull["head"]
        if pull["state"] == "open":
            head["sha"] = self.git("rev-parse", head["ref"], repo=head["repo"]["full_name"]) or "0" * 40
        return pull

    def _add(self, where, number, anchor, body, by, **more):
        id = next(self._ids)
        url = f"https://github.com/{REPO}/{'pull' if number in self.pulls else 'issues'}/{number}#{anchor}{id}"
        where.setdefault(number, []).append(
            added := {"id": id, "user": _user(by), "body": body, "html_url": url} | more
        )
        return added

    def _event(self, number, event, by, **more):
        self.events.setdefault(number, []).append(
            {"event": event, "actor": _user(by), "created_at": self._now()} | more
        )

    def _now(self):
        return datetime.fromtimestamp(next(self._seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def _text(body):
    if len(body["body"]) > 65_536:
        raise Refusal(422, "Body is too long (maximum is 65536 characters)")
    return body["body"]


def _handler(github):
    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            url = urlsplit(self.path)
            query, body = (
                dict(parse_qsl(url.query)),
                json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null"),
            )
            github.requests.append(asked := f"{self.command} {url.path}")
            fault = next((each for each in github.faults if re.search(each[0], asked)), None)
            try:
                if self.headers["authorization"] != f"token {TOKEN}":
                    raise Refusal(401, "Bad credentials")
                if fault:
                    github.faults.remove(fault)
                    if fault[2]:
                        github.answer(self.command, url.path, query, body)
                    raise fault[1]
                document, headers = github.answer(self.command, url.path, query, body), {}
                status = 201 if self.command == "POST" and "graphql" not in url.path else 200
            except Refusal as refusal:
                status, document, headers = refusal.status, {"message": refusal.message}, refusal.headers
            if isinstance(document, list):
                page = int(query.get("page", 1))
                if page * PAGE < len(document):
                    following = urlencode(query | {"page": page + 1})
                    headers = {"Link": f'<https://api.github.com{url.path}?{following}>; rel="next"'}
                document = document[(page - 1) * PAGE : page * PAGE]
            content = json.dumps(document).encode()
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PATCH = serve

        def log_message(self, *_):
            pass

    return Handler
