"""A request's body as the API reads it: one sequence of blocks, each of which ends a prefix."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pydantic_core import PydanticSerializationError, to_json

BYTES_PER_TOKEN = 4
AFTER_THINKING = "_t"
"""The suffix of a tool call's id if its reply had thinking, so that a stateless check can see that dropped."""


class Prefix(NamedTuple):
    place: str
    block: Mapping[str, Any]
    digest: str
    tokens: int
    cache_control: Mapping[str, Any] | None


def blocks(content: Any) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def prefixes(body: Mapping[str, Any]) -> list[Prefix]:
    found, running, size = [], hashlib.sha256(), 0
    for place, role, block in _in_order(body):
        # A marker moves from turn to turn, and is no part of what it marks.
        fields = {key: block[key] for key in sorted(block) if key != "cache_control" and block[key] is not None}
        data = _encoded(fields)
        running.update(role.encode() + data)
        size += len(data)
        found.append(Prefix(place, block, running.hexdigest(), _tokens(size), block.get("cache_control")))
    if found and body.get("cache_control"):
        found[-1] = found[-1]._replace(cache_control=body["cache_control"])
    return found


def tokens(value: object) -> int:
    return _tokens(len(_encoded(value)))


def signature(before: Prefix, thinking: str) -> str:
    """A thinking block's signature. It depends on the history alone, so a conversation can resume on another server."""
    return hashlib.sha256((before.digest + thinking).encode()).hexdigest()


def _in_order(body: Mapping[str, Any]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    parts = [(name, name, body.get(name) or []) for name in ("tools", "system")]
    parts += [(f"messages.{n}.content", each["role"], each["content"]) for n, each in enumerate(body["messages"])]
    for place, role, content in parts:
        for n, block in enumerate(blocks(content)):
            yield f"{place}.{n}", role, block


def _encoded(value: object) -> bytes:
    try:
        return to_json(value)
    except PydanticSerializationError as error:
        raise ValueError(error) from None


def _tokens(size: int) -> int:
    return -(-size // BYTES_PER_TOKEN)
