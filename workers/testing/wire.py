"""A reply in the API's formats: a message, and its server-sent events."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from workers.testing.errors import ApiError
from workers.testing.prompt import AFTER_THINKING, Prefix, signature, tokens
from workers.testing.replies import Reply

Json = dict[str, Any]
PIECES = 4


def message(reply: Reply, model: str, prompt: Prefix, usage: Mapping[str, int]) -> Json:
    stem, mark = prompt.digest[:22], "" if reply.thinking is None else AFTER_THINKING
    content = [
        {**block, "id": f"toolu_{stem}{n:02}{mark}"} if block["type"] == "tool_use" else dict(block)
        for n, block in enumerate(reply.blocks)
    ]
    if reply.thinking is not None:
        signed = signature(prompt, reply.thinking)
        content.insert(0, {"type": "thinking", "thinking": reply.thinking, "signature": signed})
    calls = any(block["type"] == "tool_use" for block in content)
    return {
        "id": f"msg_{stem}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": reply.stop_reason or ("tool_use" if calls else "end_turn"),
        "stop_details": reply.stop_details,
        "stop_sequence": None,
        "usage": {**usage, "output_tokens": tokens(content), **reply.usage},
    }


def stream(message: Json, reply: Reply) -> list[bytes]:
    usage = message["usage"]
    opening: Json = {
        **message,
        "content": [],
        "stop_reason": None,
        "stop_details": None,
        "usage": {**usage, "output_tokens": 1},
    }
    events: list[Json] = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    middle = len(events)
    for index, block in enumerate(message["content"]):
        empty, *deltas = _parts(block)
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        middle = len(events) + len(deltas) // 2
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    if reply.ending == "complete":
        stop = {name: message[name] for name in ("stop_reason", "stop_details", "stop_sequence")}
        events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    else:
        events[middle:] = [ApiError(*reply.error).body] if reply.ending == "error" else []
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]


def _parts(block: Json) -> Iterator[Json]:
    """The block as it opens, then the deltas that fill it."""
    match block["type"]:
        case "tool_use":
            yield {**block, "input": {}}
            yield from _deltas("input_json_delta", "partial_json", json.dumps(block["input"], ensure_ascii=False))
        case "thinking":
            yield {**block, "thinking": "", "signature": ""}
            yield from _deltas("thinking_delta", "thinking", block["thinking"])
            yield {"type": "signature_delta", "signature": block["signature"]}
        case _:
            yield {**block, "text": ""}
            yield from _deltas("text_delta", "text", block["text"])


def _deltas(kind: str, field: str, text: str) -> Iterator[Json]:
    size = len(text) // PIECES + 1
    return ({"type": kind, field: text[start : start + size]} for start in range(0, len(text), size))
