"""Webhooks: posts to the operator's addresses when a session needs a person, and when a run or a job has ended."""

import hmac
import html
import threading
from typing import Any
from urllib.parse import urlsplit

import httpx2
import structlog
from pydantic_core import from_json, to_json

from orchestrator.core.errors import InputError
from orchestrator.store.connection import OUTAGES, Store
from orchestrator.store.outbox import Outbox
from orchestrator.views import feed

POLL_SECONDS, TIMEOUT_SECONDS = 0.25, 10
LONGEST_DELAY, GIVE_UP_SECONDS = 3600, 86_400
log = structlog.get_logger()


def addresses(setting: str) -> list[str]:
    urls = list(dict.fromkeys(setting.replace(",", " ").split()))
    for url in urls:
        try:
            usable = (parsed := httpx2.URL(url)).scheme in ("http", "https") and parsed.host
        except httpx2.InvalidURL:
            usable = False
        if not usable:
            raise InputError("GREENLOOP_WEBHOOKS takes http or https addresses, with commas between them.")
    return urls


class Webhook:
    """Delivers to one address, at least once.

    Its place in the feed is kept in Redis, so what happened while no server ran is still sent.
    """

    def __init__(self, store: Store, url: str, secret: str, page: str) -> None:
        self._store, self._url, self._secret, self._page = store, url, secret.encode(), page
        self._outbox = Outbox(store, url)
        self._outbox.cursor()

    def serve(self, stop: threading.Event) -> None:
        with httpx2.Client(timeout=TIMEOUT_SECONDS) as http:
            while not stop.is_set():
                busy = False
                try:
                    busy = self._gather() | self._send(http)
                except OUTAGES:
                    pass
                except Exception:
                    log.exception("A webhook met an error, and goes on")
                stop.wait(0 if busy else POLL_SECONDS)

    def _gather(self, most: int = 1000) -> bool:
        """Puts the feed's new notifications in the outbox. Returns True if there is more to read at once."""
        entries = feed.read(self._store, cursor := self._outbox.cursor(), most=most)
        if not entries:
            return False
        messages = [to_json(self._message(each)) for each in feed.notifications(self._store, entries)]
        self._outbox.enqueue(messages, cursor, entries[-1].id)
        return len(entries) == most

    def _message(self, notification: dict[str, Any]) -> dict[str, Any]:
        page, reason = f"{self._page}/sessions/{notification['session']}", notification["reason"]
        news = notification["status"].capitalize() if notification["event"] == "ended" else "Needs a person"
        headline = f"{news}: {notification['title']}"
        return notification | {
            "url": page,
            # Slack shows this one. Escaped, a task cannot call <!channel>; and no link that a model wrote is fetched.
            "text": html.escape("\n".join(filter(None, [headline, reason, page])), quote=False),
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
        }

    def _send(self, http: httpx2.Client) -> bool:
        if (body := self._outbox.take(6 * TIMEOUT_SECONDS)) is None:
            return False
        message, now = from_json(body), self._store.now()
        signature = hmac.new(self._secret, b"%d.%b" % (now, body), "sha256").hexdigest()
        headers = {"Content-Type": "application/json", "Greenloop-Signature": f"t={int(now)},v1={signature}"}
        try:
            with http.stream("POST", self._url, content=body, headers=headers) as answer:
                failure = None if answer.is_success else f"It answered {answer.status_code}."
        except httpx2.HTTPError as error:
            failure = type(error).__name__
        age = now - message["at"]
        if failure:
            # The rest of the address is often a secret.
            what = "A webhook is given up" if age > GIVE_UP_SECONDS else "A webhook will be tried again"
            log.warning(what, host=urlsplit(self._url).hostname, session=message["session"], reason=failure)
        if failure and age <= GIVE_UP_SECONDS:
            self._outbox.postpone(body, self._store.now() + min(max(age, 1), LONGEST_DELAY))
        else:
            self._outbox.settle(body)
        return True
