"""One streamed request to the Messages API. This is the only module that imports the SDK."""

import asyncio
import threading
import time
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import anthropic
from anthropic.lib.streaming import AsyncMessageStreamManager
from pydantic_core import to_json

from orchestrator.core.errors import InputError
from orchestrator.core.text import one_line
from orchestrator.store.attempt import Superseded
from workers.redaction import redact

SILENCE_SECONDS = 180
FASTEST_TOKENS_A_SECOND, SLOWEST_TOKENS_A_SECOND = 1000, 5
_starting = threading.Lock()


@dataclass(frozen=True)
class Reply:
    content: list[dict[str, Any]]
    stop_reason: str
    usage: dict[str, int]


@dataclass(frozen=True)
class NoReply:
    cause: Literal["busy", "broken", "unreachable", "too-long", "refused"]
    """`refused` is for a person to mend: the key, the model's name, the account."""
    reason: str
    retry_after: float | None = None
    usage: dict[str, int] = field(default_factory=dict)
    unseen_tokens: int | None = 0
    """The most output that may have been billed unseen; None where even the input was not reported."""


def ask(request: dict[str, Any], headers: dict[str, str], stop: threading.Event) -> Reply | NoReply:
    """The request runs on an event loop, because only there can a read that hangs be cancelled."""
    with _starting:
        loop = _loop()
    future = asyncio.run_coroutine_threadsafe(_ask(request, headers), loop)
    while not stop.is_set():
        try:
            return future.result(0.2)
        except TimeoutError:
            if future.done():
                raise
    future.cancel()
    raise Superseded


def has_credentials() -> bool:
    try:
        client = _client()
    except anthropic.CredentialsError:
        return False
    return bool(client.api_key or client.auth_token or client.credentials)


def try_key(model: str) -> None:
    """Raises InputError unless the API would serve this model. Counting tokens is free."""
    if not has_credentials():
        raise InputError("There is no API key. Set ANTHROPIC_API_KEY where the workers run.")
    with anthropic.Anthropic(max_retries=1, timeout=20) as client:
        try:
            client.messages.count_tokens(model=model, messages=[{"role": "user", "content": "Hello"}])
        except anthropic.APIStatusError as error:
            raise InputError(_refusal(error, model, {}, 0).reason) from None
        except anthropic.APIConnectionError:
            cure = "Check the network, and ANTHROPIC_BASE_URL."
            raise InputError(redact(f"The API at {client.base_url} cannot be reached. {cure}")) from None


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


@cache
def _client() -> anthropic.AsyncAnthropic:
    # The SDK would sleep through any retry-after while holding a slot, so the step snoozes in its place.
    return anthropic.AsyncAnthropic(max_retries=0, timeout=anthropic.Timeout(SILENCE_SECONDS, connect=10))


def _stream(request: dict[str, Any], headers: dict[str, str]) -> AsyncMessageStreamManager[None]:
    """As `messages.stream`, which would walk and copy the whole history in Python on every turn."""
    response = _client().post(
        "/v1/messages",
        content=to_json(request | {"stream": True}),
        options={"headers": headers},
        cast_to=anthropic.types.Message,
        stream=True,
        stream_cls=anthropic.AsyncStream[anthropic.types.RawMessageStreamEvent],
    )
    return AsyncMessageStreamManager(response)


async def _ask(request: dict[str, Any], headers: dict[str, str]) -> Reply | NoReply:
    usage: dict[str, int] = {}
    began, received = time.monotonic(), 0

    # A stream that sends nothing but pings is never silent.
    deadline = asyncio.timeout(SILENCE_SECONDS + request["max_tokens"] / SLOWEST_TOKENS_A_SECOND)

    def unseen() -> int:
        return received + int((time.monotonic() - began) * FASTEST_TOKENS_A_SECOND) if usage else 0

    try:
        async with deadline, _stream(request, headers) as stream:
            async for event in stream:
                if event.type == "message_start":
                    usage = _usage(event.message.usage)
                elif event.type == "content_block_delta":
                    received += len(event.delta.model_dump_json())
            message = stream.current_message_snapshot if usage else None
    except anthropic.APIStatusError as error:
        return _refusal(error, request["model"], usage, unseen())
    except (anthropic.CredentialsError, TypeError) as error:
        if isinstance(error, TypeError) and "authentication" not in str(error):
            raise
        return NoReply("refused", "There is no API key. Set ANTHROPIC_API_KEY where the workers run.")
    except Exception as error:
        # In mid-stream the HTTP library's own errors come through, and a ValueError for tool input that is not JSON.
        cause = error.__cause__ or error
        if type(cause).__name__ in ("ConnectError", "ConnectTimeout", "UnsupportedProtocol", "ProxyError"):
            return NoReply("unreachable", redact(f"The API at {_client().base_url} cannot be reached: {cause}"))
        reason = redact(f"The reply broke off: {type(cause).__name__} {one_line(str(cause))}")
        return NoReply("broken", reason, usage=usage, unseen_tokens=unseen() if usage else None)
    if message is None or message.stop_reason is None:
        return NoReply("broken", "The reply broke off.", usage=usage, unseen_tokens=unseen())
    blocks = [block.to_dict(mode="json", exclude_none=True) for block in message.content]
    return Reply([block for block in blocks if _can_be_sent_back(block)], message.stop_reason, _usage(message.usage))


def _refusal(error: anthropic.APIStatusError, model: str, usage: dict[str, int], unseen: int) -> NoReply:
    status, said = error.status_code, redact(one_line(error.api_message or error.message))
    if status in (401, 403):
        return NoReply("refused", f"The API refused the key ({status}: {said}). Check ANTHROPIC_API_KEY.")
    if status == 404:
        return NoReply("refused", f'The API has no model "{model}" (404: {said}). Check [agents] in greenloop.toml.')
    if status == 413 or (status == 400 and ("too long" in said or "context" in (error.error_code or ""))):
        return NoReply("too-long", said)
    if "spend_limit" in (error.error_code or "") or (400 <= status < 500 and status not in (408, 409, 429, 499)):
        return NoReply("refused", f"The API refused the request ({status}: {said}).")
    after = error.response.headers.get("retry-after", "")
    busy = status in (429, 529) or error.type in ("overloaded_error", "rate_limit_error")
    retry_after = float(after) if after.replace(".", "", 1).isdecimal() else None
    return NoReply(
        "busy" if busy else "broken", f"The API said {error.type or status}: {said}", retry_after, usage, unseen
    )


def _usage(usage: anthropic.types.Usage) -> dict[str, int]:
    return {
        "input_tokens": usage.input_tokens or 0,
        "output_tokens": usage.output_tokens or 0,
        "cache_read_tokens": usage.cache_read_input_tokens or 0,
        "cache_write_tokens": usage.cache_creation_input_tokens or 0,
    }


def _can_be_sent_back(block: dict[str, Any]) -> bool:
    """The API takes neither empty text nor thinking that was cut off before its signature."""
    if block["type"] == "text":
        return bool(block.get("text", "").strip())
    return block["type"] != "thinking" or bool(block.get("signature"))
