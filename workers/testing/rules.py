"""Validates a request's body as the real API does, which refuses a bad one with status 400."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise
from typing import Any

from workers.testing.errors import ApiError
from workers.testing.prompt import AFTER_THINKING, Prefix, blocks, prefixes, signature

MAX_BREAKPOINTS = 4
_CURRENT = re.compile(r"claude-(opus|sonnet|haiku)-5-[5-9]\b")
_BEFORE_4_6 = re.compile(r"claude-(3-|[a-z]+-4(-[015])?(-\d{8}|@|$))")
_FIELDS = {
    *("model", "messages", "max_tokens", "system", "stream", "tools", "tool_choice", "thinking", "output_config"),
    *("cache_control", "stop_sequences", "metadata", "context_management", "service_tier"),
}


def accept(body: Mapping[str, Any], window: int) -> list[Prefix]:
    try:
        prompt = prefixes(body)
        faults = [*_shape(body), *_pairing(body["messages"]), *_blocks(prompt), *_limits(prompt, window)]
        faults += [*_latest_thinking(body["messages"]), *_parameters(body)]
    except KeyError as missing:
        faults = [f"{missing.args[0]}: Field required"]
    except (AttributeError, TypeError, ValueError) as cause:
        faults = [f"The request body is malformed: {cause}"]
    if faults:
        raise ApiError(400, faults[0])
    return prompt


def _shape(body: Mapping[str, Any]) -> Iterator[str]:
    messages = body["messages"]
    if not isinstance(body["max_tokens"], int) or body["max_tokens"] < 0:
        yield "max_tokens: Input should be a non-negative integer"
    if not messages or messages[0]["role"] != "user":
        yield 'messages: first message must use the "user" role'
    elif messages[-1]["role"] == "assistant":
        yield "This model does not support assistant message prefill. The conversation must end with a user message."
    for n, message in enumerate(messages):
        if message["role"] not in ("user", "assistant", "system"):
            yield f'messages.{n}: Unexpected role "{message["role"]}"'
        if not message["content"]:
            yield f"messages.{n}: all messages must have non-empty content"
        elif message["role"] == "assistant" and blocks(message["content"])[-1]["type"] == "thinking":
            yield f"messages.{n}: The final block in an assistant message cannot be `thinking`."


def _pairing(messages: list[dict[str, Any]]) -> Iterator[str]:
    calls: list[str] = []
    # The API joins neighbouring messages of one role.
    for _, group in groupby(enumerate(messages), lambda each: each[1]["role"]):
        turn = list(group)
        place = f"messages.{turn[0][0]}"
        content = [block for _, message in turn for block in blocks(message["content"])]
        results = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        if missing := ", ".join(sorted(set(calls) - set(results))):
            yield f"{place}: `tool_use` ids were found without `tool_result` blocks immediately after: {missing}"
        if unknown := ", ".join(sorted(set(results) - set(calls))):
            yield f"{place}: unexpected `tool_use_id` found in `tool_result` blocks: {unknown}"
        if len(results) != len(calls):
            yield f"{place}: each `tool_use` must have a single result"
        if any(block["type"] != "tool_result" for block in content[: len(results)]):
            yield f"{place}: `tool_result` blocks must come first"
        calls = [block["id"] for block in content if block["type"] == "tool_use"]


def _latest_thinking(messages: list[dict[str, Any]]) -> Iterator[str]:
    """Checks that the turn whose results are being returned still has its thinking. Older turns may lose theirs."""
    latest = next((n for n in reversed(range(len(messages))) if messages[n]["role"] == "assistant"), None)
    content = [] if latest is None else blocks(messages[latest]["content"])
    thought = any(block["type"] == "tool_use" and block["id"].endswith(AFTER_THINKING) for block in content)
    if thought and all(block["type"] != "thinking" for block in content):
        yield f"messages.{latest}: `thinking` blocks in the latest assistant message cannot be modified"


def _parameters(body: Mapping[str, Any]) -> Iterator[str]:
    """Checks the parameters against the API's version, which has no `temperature`, and against the model."""
    for name in sorted(body.keys() - _FIELDS):
        yield f"{name}: Extra inputs are not permitted"
    model, effort = body.get("model", ""), body.get("output_config", {}).get("effort")
    is_old = _BEFORE_4_6.search(model)
    if body["max_tokens"] > (most := 64_000 if is_old else 128_000):
        yield f"max_tokens: {body['max_tokens']} > {most}, which is the maximum allowed number of output tokens"
    if is_old and body.get("thinking", {}).get("type") == "adaptive":
        yield "adaptive thinking is not supported on this model"
    if effort and is_old and "opus-4-5" not in model:
        yield "This model does not support the effort parameter."
    if (effort == "max" and is_old) or (effort == "xhigh" and (is_old or "-4-6" in model)):
        yield f"This model does not support effort level '{effort}'."
    if _CURRENT.search(model) and body.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "tool_choice: this model does not support forced tool use"


def _blocks(prompt: list[Prefix]) -> Iterator[str]:
    for prefix in prompt:
        block = prefix.block
        if block.get("type") == "text" and not block["text"].strip():
            yield f"{prefix.place}: text content blocks must be non-empty"
        if block.get("is_error") and not block.get("content"):
            yield f"{prefix.place}: content must be non-empty if `is_error` is true"
        if prefix.cache_control and prefix.cache_control.get("ttl", "5m") not in ("5m", "1h"):
            yield f"{prefix.place}.cache_control.ttl: Input should be '5m' or '1h'"
    for before, prefix in pairwise(prompt):
        block = prefix.block
        if block.get("type") == "thinking" and block["signature"] != signature(before, block["thinking"]):
            yield f"{prefix.place}: Invalid `signature` in `thinking` block: it, or what precedes it, was modified"


def _limits(prompt: list[Prefix], window: int) -> Iterator[str]:
    if (marked := sum(bool(prefix.cache_control) for prefix in prompt)) > MAX_BREAKPOINTS:
        yield f"A maximum of {MAX_BREAKPOINTS} blocks with cache_control may be provided. Found {marked}."
    if prompt and prompt[-1].tokens > window:
        yield f"prompt is too long: {prompt[-1].tokens} tokens > {window} maximum"
