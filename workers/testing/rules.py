"""Validates a request's body as the real API does, which refuses a bad one with status 400."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise
from typing import Any

from workers.testing.errors import ApiError
from workers.testing.prompt import AFTER_THINKING, Prefix, blocks, prefixes, signature

MAX_BREAKPOINTS = 4
_WITHOUT_SAMPLING = re.compile(r"claude-[a-z]+-([5-9]|4-[7-9])\b")


def accept(body: Mapping[str, Any], window: int) -> list[Prefix]:
    try:
        prompt = prefixes(body)
        faults = [*_shape(body), *_pairing(body["messages"]), *_blocks(prompt), *_limits(prompt, window)]
        faults += [*_latest_thinking(body["messages"]), *_sampling(body)]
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


def _sampling(body: Mapping[str, Any]) -> Iterator[str]:
    if body.get("temperature", 1) == 1:
        return
    if _WITHOUT_SAMPLING.search(body.get("model", "")):
        yield "`temperature` is not supported by this model"
    if body.get("thinking", {}).get("type") in ("enabled", "adaptive"):
        yield "`temperature` may only be set to 1 when thinking is on"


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
