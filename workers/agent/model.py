"""The client of the Messages API: one streamed request at a time."""

import asyncio
import threading
import time
from collections.abc import Coroutine
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeVar, get_args

import anthropic
import httpx2
from anthropic.lib.streaming import AsyncMessageStreamManager
from pydantic_core import to_json

from orchestrator.core.errors import InputError
from orchestrator.core.text import one_line
from orchestrator.store.attempt import Superseded
from orchestrator.store.environment import read_environment
from workers.agent.api_errors import GATEWAY_FAILURES, NoReply, classify_error
from workers.agent.clients import Client, make_client
from workers.agent.providers import hint_of_another_provider, provider
from workers.step.redaction import redact

COUNT_SECONDS = 20
REFUSED_WITHIN_SECONDS = 5
"""The time within which a call that is closed unanswered counts as turned away, and so as free."""
FASTEST_TOKENS_A_SECOND, SLOWEST_TOKENS_A_SECOND = 1000, 5
SLOWEST_HIDDEN_TOKENS_A_SECOND = 20
"""For thinking that is not shown, during which a stream holds only pings."""
PREAMBLE_BYTES = 100
"""The pings and comments that may come before a reply begins."""
NO_KEY = "There is no API key. Set ANTHROPIC_API_KEY where the workers run."
_HELLO: list[anthropic.types.MessageParam] = [{"role": "user", "content": "Hello"}]
_NETWORK_ERRORS = {
    "TransportError",
    "ConnectionError",
    "HTTPClientError",
    "ServiceRequestError",
    "ServiceResponseError",
}
"""The base classes of network errors in google-auth, botocore and azure-core, which are extras."""
_STREAM_TYPES = ("text/event-stream", "application/vnd.amazon.eventstream")
_REQUEST_IDS = ("request-id", "x-amzn-requestid", "apim-request-id", "x-request-id", "x-litellm-call-id")
_starting = threading.Lock()

T = TypeVar("T")


@dataclass(frozen=True)
class ModelReply:
    content: list[dict[str, Any]]
    stop_reason: str
    usage: dict[str, int]
    refusal: str = ""
    """What the API said of a refusal: its category, its explanation and the request's id."""


@dataclass
class _Progress:
    """How far a call has come, which bounds what it can have cost."""

    sent: float | None = None
    usage: dict[str, int] = field(default_factory=dict)
    received: int = 0
    abandoned: bool = False

    async def trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith("send_request_body.started") and info["request"].method != b"CONNECT":
            self.sent = time.monotonic()
            if self.abandoned:
                raise asyncio.CancelledError

    def ended(self, failure: NoReply, in_doubt: bool) -> NoReply:
        """Adds to a failure what the call may have cost.

        `in_doubt` says that a call whose reply had not begun may have been billed all the same.
        """
        if self.sent is None:
            return failure
        if not (self.usage or in_doubt):
            return failure
        unseen = self.received + int((time.monotonic() - self.sent) * FASTEST_TOKENS_A_SECOND) + 1
        return replace(failure, usage=self.usage, unseen_tokens=unseen, had_content=self.received > 0)

    @property
    def is_late(self) -> bool:
        return self.sent is not None and time.monotonic() - self.sent > REFUSED_WITHIN_SECONDS


_progress: ContextVar[_Progress] = ContextVar("progress")


def ask(request: dict[str, Any], headers: dict[str, str], stop: threading.Event) -> ModelReply | NoReply:
    """Sends one request and waits for the whole reply. Setting `stop` abandons the call."""
    progress = _Progress()
    try:
        return _run(_ask(request, headers, progress), stop)
    except Superseded:
        progress.abandoned = True
        return progress.ended(NoReply("abandoned", "The call was given up."), in_doubt=True)


def has_credentials() -> bool:
    try:
        client = _client()
    except anthropic.CredentialsError:
        return False
    # A cloud's client has all that can be checked without the network, or it could not have been made.
    if provider().name != "anthropic" or not isinstance(client, anthropic.AsyncAnthropic):
        return True
    return bool(client.api_key or client.auth_token or client.credentials)


def counts_tokens(model: str) -> bool:
    """True if a free count of tokens shows that the key and the model are taken. False shows nothing.

    Raises InputError if no request can be sent.
    """
    if not has_credentials():
        raise InputError(NO_KEY + hint_of_another_provider())
    # In the clouds, counting has its own rights and its own list of models.
    if provider().name != "anthropic":
        return False
    try:
        return _run(_counts_tokens(model), threading.Event())
    except Exception as error:
        if isinstance(error, anthropic.APIStatusError | ValueError) and not isinstance(error, UnicodeError):
            return False
        failure = _unsent(error)
        cure = f". Check the network, and {provider().address}." if failure.cause == "unreachable" else ""
        raise InputError(failure.reason + cure) from None


def current_models() -> tuple[str, ...]:
    """The models that the installed SDK offers, which leaves out those that are retired or deprecated."""
    return tuple(name for part in get_args(anthropic.types.Model) for name in get_args(part))


def _run(work: Coroutine[Any, Any, T], stop: threading.Event) -> T:
    """Runs a request on the shared event loop, because only there can a read that hangs be cancelled."""
    with _starting:
        loop = _loop()
    future = asyncio.run_coroutine_threadsafe(work, loop)
    while not stop.is_set():
        try:
            return future.result(0.1)
        except TimeoutError:
            if future.done():
                return future.result()
    future.cancel()
    raise Superseded


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


@cache
def _client() -> Client:
    async def trace(request: httpx2.Request) -> None:
        if progress := _progress.get(None):
            request.extensions["trace"] = progress.trace

    try:
        http = anthropic.DefaultAsyncHttpxClient(event_hooks={"request": [trace]})
    except (ValueError, ImportError, OSError, httpx2.InvalidURL) as error:
        cure = "A proxy's URL begins with http://, https://, socks5:// or socks5h://, and SSL_CERT_FILE names a file."
        raise InputError(redact(f"The settings for proxies or certificates cannot be used: {error}. {cure}")) from None
    # The SDK would sleep through any retry-after while holding a slot, so the step is requeued instead.
    timeout = anthropic.Timeout(read_environment().silence_seconds, connect=10)
    return make_client(max_retries=0, timeout=timeout, http_client=http)


async def _counts_tokens(model: str) -> bool:
    async with asyncio.timeout(COUNT_SECONDS):
        response = await _client().messages.with_raw_response.count_tokens(model=model, messages=_HELLO)
        counted = await response.parse()
    # A gateway may count by itself, for any name. Only a count that came from the API has the API's request id.
    return isinstance(getattr(counted, "input_tokens", None), int) and "request-id" in response.headers


def _stream(request: dict[str, Any], headers: dict[str, str]) -> AsyncMessageStreamManager[None]:
    """Opens the stream. The SDK's `messages.stream` would walk and copy the whole history in Python on every turn."""
    client, body = _client(), request | {"stream": True}
    # Bedrock's and Vertex's clients move the model from the body to the path.
    is_sent_as_it_is = isinstance(client, anthropic.AsyncAnthropic)
    response = client.post(
        "/v1/messages",
        body=None if is_sent_as_it_is else body,
        content=to_json(body) if is_sent_as_it_is else None,
        options={"headers": headers},
        cast_to=anthropic.types.Message,
        stream=True,
        stream_cls=anthropic.AsyncStream[anthropic.types.RawMessageStreamEvent],
    )
    return AsyncMessageStreamManager(response)


async def _ask(request: dict[str, Any], headers: dict[str, str], progress: _Progress) -> ModelReply | NoReply:
    _progress.set(progress)
    response, now = None, asyncio.get_running_loop().time
    try:
        silence = read_environment().silence_seconds
        # A stream that sends nothing but pings is never silent.
        end = now() + silence + request["max_tokens"] / SLOWEST_TOKENS_A_SECOND
        gap = silence + request["max_tokens"] / SLOWEST_HIDDEN_TOKENS_A_SECOND
        async with asyncio.timeout(gap) as deadline, _stream(request, headers) as stream:
            response = stream.response
            async for event in stream:
                deadline.reschedule(min(end, now() + gap))
                if event.type == "message_start":
                    progress.usage = _usage(event.message.usage)
                elif event.type == "content_block_delta":
                    progress.received += len(event.delta.model_dump_json())
            message = stream.current_message_snapshot if progress.usage else None
    except anthropic.APIStatusError as error:
        in_doubt = error.status_code in GATEWAY_FAILURES and progress.is_late
        return progress.ended(_classified(error, request["model"]), in_doubt)
    except Exception as error:
        if progress.sent is None:
            return _unsent(error)
        # In mid-stream the HTTP library's own errors come through, and a ValueError for tool input that is not JSON.
        cause = error.__cause__ or error
        if isinstance(cause, httpx2.TooManyRedirects):
            return _answered_with("endless redirects", 302)
        if response is not None and not progress.usage and (other := _not_a_message(response)):
            return other
        what = "The reply broke off" if progress.usage else "The API did not answer"
        timed_out = isinstance(error, anthropic.APITimeoutError | httpx2.TimeoutException | TimeoutError)
        how = f"Timeout after {silence:g} s of silence, which GREENLOOP_SILENCE_SECONDS sets"
        how = how if timed_out else f"{type(cause).__name__} {one_line(str(cause))}"
        failure = NoReply("broken", redact(f"{what}: {how}{_request_id(response)}"))
        return progress.ended(failure, timed_out or progress.is_late)
    if message is None and (other := _not_a_message(response)):
        return other
    if message is None or message.stop_reason is None:
        return progress.ended(NoReply("broken", f"The reply broke off{_request_id(response)}."), progress.is_late)
    blocks = [block.to_dict(mode="json", exclude_none=True) for block in message.content]
    refusal = _refusal(message) + _request_id(response) if message.stop_reason == "refusal" else ""
    content = [block for block in blocks if _can_be_sent_back(block)]
    return ModelReply(content, message.stop_reason, _usage(message.usage), refusal)


def _refusal(message: anthropic.types.Message) -> str:
    category, explanation = (getattr(message.stop_details, name, None) for name in ("category", "explanation"))
    return one_line(f"category {category or 'not given'}" + (f": {explanation}" if explanation else ""), 300)


def _request_id(response: httpx2.Response | None) -> str:
    """The id by which the provider's support finds a request, as the end of a message."""
    id = next(filter(None, map(response.headers.get, _REQUEST_IDS)), "") if response is not None else ""
    return f"; request id {one_line(id, 100)}" if id else ""


def _unsent(error: Exception) -> NoReply:
    """Classifies an error that kept a request from being sent. Only a network failure is worth a retry."""
    cause = error.__cause__ or error
    if isinstance(error, InputError):
        return NoReply("refused", str(error))
    if isinstance(error, anthropic.CredentialsError) or (type(error) is TypeError and "authentication" in str(error)):
        return NoReply("refused", NO_KEY + hint_of_another_provider())
    # The SDK's own check of the key has no cause, and the HTTP library's message would quote the header.
    if type(cause) is anthropic.APIConnectionError or isinstance(cause, httpx2.LocalProtocolError | UnicodeError):
        return NoReply("refused", f"A header holds a character that cannot be sent. Check {provider().credentials}.")
    said = one_line(str(cause)) or type(cause).__name__
    if isinstance(cause, httpx2.UnsupportedProtocol | httpx2.InvalidURL):
        return NoReply("refused", redact(f"{provider().address} cannot be used: {said}"))
    if isinstance(error, anthropic.APIConnectionError | OSError):
        return NoReply("unreachable", redact(f"The API at {_client().base_url} cannot be reached: {said}"))
    # A cloud's library renews its token before the SDK sends anything, and raises errors of its own.
    if _NETWORK_ERRORS.intersection(kind.__name__ for each in (error, cause) for kind in type(each).__mro__):
        return NoReply("unreachable", redact(f"The cloud's token could not be renewed: {said}"))
    reason = f"The request could not be sent ({type(cause).__name__}: {said}). Check {provider().credentials}."
    return NoReply("refused", redact(reason))


def _not_a_message(response: httpx2.Response) -> NoReply | None:
    """Classifies a successful response in which no message began. None if it is only a stream that was cut."""
    type, size = response.headers.get("content-type", "").partition(";")[0].strip(), response.num_bytes_downloaded
    if type == "text/html":
        return _answered_with("a web page", response.status_code)
    # Either may hold a whole reply in another format, and have been billed.
    if type not in _STREAM_TYPES and size:
        return replace(_answered_with(one_line(type, 60) or "something else", response.status_code), unseen_tokens=size)
    if size > PREAMBLE_BYTES:
        reason = redact(f"The API at {_client().base_url} sent a stream that holds no message")
        return NoReply("unreachable", reason, unseen_tokens=None)
    return None


def _answered_with(found: str, status: int) -> NoReply:
    return NoReply("refused", _not_the_api(found), status=status, said=f"{status}: {found}")


def _not_the_api(found: str) -> str:
    reason = f"{_client().base_url} answered with {found}, and not as the Messages API does."
    return redact(f"{reason} Check {provider().address}, and any proxy or login on the way.")


def _classified(error: anthropic.APIStatusError, model: str) -> NoReply:
    # Bedrock has the message at the top, and Vertex puts the error in a list.
    body = error.body[0] if isinstance(error.body, list) and error.body else error.body
    inner = body.get("error", body) if isinstance(body, dict) else None
    fields = inner if isinstance(inner, dict) else {"message": inner}
    said = one_line(redact(str(fields.get("message") or fields.get("Message") or error.message)), 400)
    type, code = str(error.type or ""), str(error.error_code or fields.get("code") or "")
    return classify_error(
        model, error.status_code, type, code, said, error.response.headers, _request_id(error.response)
    )


def _usage(usage: anthropic.types.Usage | None) -> dict[str, int]:
    """The token counts under greenloop's names. Any that a gateway leaves out is 0."""
    fields = {
        "input_tokens": "input_tokens",
        "output_tokens": "output_tokens",
        "cache_read_tokens": "cache_read_input_tokens",
        "cache_write_tokens": "cache_creation_input_tokens",
    }
    return {ours: max(int(getattr(usage, theirs, 0) or 0), 0) for ours, theirs in fields.items()}


def _can_be_sent_back(block: dict[str, Any]) -> bool:
    """Whether the API accepts this block in a later request. It refuses empty text and unsigned thinking."""
    if block["type"] == "text":
        return bool(block.get("text", "").strip())
    return block["type"] != "thinking" or bool(block.get("signature"))
