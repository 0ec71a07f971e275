"""The scripted model: it records each request, and answers it from its agent's script."""

import json
import math
import secrets
import sys
import threading
import time
from collections.abc import Mapping
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from workers.testing import rules, wire
from workers.testing.cache import Cache
from workers.testing.errors import Abandoned, ApiError
from workers.testing.replies import Reply, Wait, say
from workers.testing.request import Request
from workers.testing.scripts import Script, pick
from workers.testing.server import POLL_SECONDS, HttpExchange, Server

PROBE = "x-greenloop-probe"


class ScriptedModel:
    """A Messages API on loopback, which serves inside its `with` block. An agent's name may have `-` or `_`."""

    url: str

    def __init__(self) -> None:
        self.key = f"scripted-{secrets.token_hex(12)}"
        self.models: set[str] = set()
        self.window = 200_000
        self.cache_minimum = 1024  # tokens: a shorter prefix is silently not cached
        self.delay = 0.0
        self.requests: list[Request] = []
        self.probes: list[Request] = []
        """The requests with no conversation that greenloop sends after a failure. They are not among `requests`."""
        self._arrival = threading.Condition()
        self._scripts: dict[str, Script] = {}
        self._latest: dict[tuple[str, str], Request] = {}
        self._cache = Cache()
        self._released = threading.Event()

    def __enter__(self) -> Self:
        self._server = Server(self._route)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.stop()

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        """`base` with this model in the place of any real one."""
        real = ("ANTHROPIC_", "CLAUDE_", "GREENLOOP_PROVIDER")
        kept = {name: value for name, value in base.items() if not name.startswith(real)}
        hosts = f"{base.get('NO_PROXY', '')},{base.get('no_proxy', '')},127.0.0.1,localhost".split(",")
        # Python honours "*" only when it stands alone.
        direct = "*" if "*" in hosts else ",".join(dict.fromkeys(filter(None, hosts)))
        ours = {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": self.key, "NO_PROXY": direct, "no_proxy": direct}
        return kept | ours

    def script(self, **agents: Script) -> None:
        with self._arrival:
            self._scripts.update({_name(agent): script for agent, script in agents.items()})

    def reset(self) -> None:
        """Forget scripts, requests, the cache and the delay, and drop the connections of hanging replies."""
        with self._arrival:
            self._released.set()
            self._released = threading.Event()
            self._scripts, self._latest, self._cache = {}, {}, Cache()
            self.requests, self.probes, self.delay = [], [], 0.0

    def requests_of(self, agent: str) -> list[Request]:
        with self._arrival:
            return [request for request in self.requests if _name(request.agent) == _name(agent)]

    def steps_of(self, agent: str) -> int:
        return len({(request.session, request.conversation) for request in self.requests_of(agent)})

    def wait_for(self, agent: str, turn: int = 0, count: int = 1, timeout: float = 120) -> Request:
        """The agent's `count`-th request at that turn, as soon as it has arrived."""

        def seen() -> list[Request]:
            return [request for request in self.requests_of(agent) if request.turn == turn]

        with self._arrival:
            if not self._arrival.wait_for(lambda: len(seen()) >= count, timeout):
                last = [(request.agent, request.turn) for request in self.requests[-10:]]
                raise TimeoutError(f"{agent} made {len(seen())} of {count} requests at turn {turn}. Last seen: {last}")
            return seen()[count - 1]

    def _route(self, exchange: HttpExchange) -> None:
        body = _parsed(exchange.payload)
        match exchange.command, urlsplit(exchange.path).path.split("/")[1:]:
            case "POST", ["v1", "messages"]:
                self._answer(exchange, body)
            case "POST", ["v1", "messages", "count_tokens"]:
                self._admit(exchange, body.get("model"))
                exchange.send_json({"input_tokens": rules.accept({**body, "max_tokens": 0}, sys.maxsize)[-1].tokens})
            case "GET", ["v1", "models", quoted]:
                name = self._admit(exchange, unquote(quoted))
                exchange.send_json({"type": "model", "id": name, "display_name": name, "max_input_tokens": self.window})
            case _:
                raise ApiError(404, f"The scripted model does not serve {exchange.command} {exchange.path}.")

    def _admit(self, exchange: HttpExchange, model: object) -> str:
        if exchange.headers["x-api-key"] != self.key and exchange.headers["authorization"] != f"Bearer {self.key}":
            raise ApiError(401, "invalid x-api-key")
        if not isinstance(model, str):
            raise ApiError(400, "The body must be a JSON object with a model.")
        if model not in self.models and (not model.startswith("claude-") or "no-such" in model):
            raise ApiError(404, f"model: {model}")
        return model

    def _record(self, exchange: HttpExchange, body: dict[str, Any]) -> Request:
        headers = {name.lower(): value for name, value in exchange.headers.items()}
        request = Request(headers.get("x-greenloop-agent", ""), headers.get("x-greenloop-session", ""), headers, body)
        if PROBE in headers:
            self.probes.append(request)
            return request
        if previous := self._latest.get((request.agent, request.session)):
            retried = previous.turn == 0 and not previous.answered
            request.conversation = previous.conversation + (request.turn == 0 and not retried)
        self._latest[request.agent, request.session] = request
        self.requests.append(request)
        self._arrival.notify_all()
        return request

    def _script_for(self, request: Request) -> Script | None:
        """The agent's script, or for a probe the script named `probe`.

        Without that one a probe is answered, unless the agent's whole script is one failure. A 400 does not count, as
        it is about what a request holds.
        """
        script = self._scripts.get(_name(request.agent))
        if PROBE not in request.headers:
            return script

        def probed(wait: Wait) -> Reply:
            try:
                if isinstance(script, Reply):
                    script.settle(wait)
            except ApiError as error:
                if error.status != 400:
                    raise
            return say("OK")

        return self._scripts.get("probe", Reply(later=probed))

    def _answer(self, exchange: HttpExchange, body: dict[str, Any]) -> None:
        # Under one lock, so that what a test changes after `wait_for` leaves this request alone.
        with self._arrival:
            request = self._record(exchange, body)
            script = self._script_for(request)
            delay, released, cache = self.delay, self._released, self._cache

        def wait(event: threading.Event, seconds: float = math.inf) -> None:
            deadline, done = time.monotonic() + seconds, False
            while not done:
                left = deadline - time.monotonic()
                done = left <= 0 or event.wait(min(left, POLL_SECONDS))
                if released.is_set() or exchange.gone():
                    raise Abandoned

        model = self._admit(exchange, body.get("model"))
        prompt = rules.accept(body, self.window)
        try:
            reply = pick(script, request).settle(wait)
        finally:
            # A scripted error is delayed like any other reply.
            wait(released, delay)
        if reply.ending == "error" and not body.get("stream"):
            raise ApiError(*reply.error)
        message = wire.message(reply, model, prompt[-1], cache.charge(model, prompt, self.cache_minimum, request.at))
        # Before the write: the client's next request may arrive before this thread runs again.
        request.usage, request.answered = message["usage"], reply.ending == "complete"
        request.seconds = time.monotonic() - exchange.arrived
        try:
            if body.get("stream"):
                exchange.send_events(wire.stream(message, reply))
            else:
                exchange.send_json(message, cut=reply.ending == "cut")
        except Exception:
            request.answered = False
            raise


def _name(agent: str) -> str:
    return agent.replace("_", "-")


def _parsed(payload: bytes) -> dict[str, Any]:
    try:
        body = json.loads(payload)
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}
