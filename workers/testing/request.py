"""A request as a script or a test sees it."""

import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Request:
    """One request to the scripted model. Refused ones are recorded too, so the body may be malformed."""

    agent: str
    session: str
    headers: Mapping[str, str] = field(repr=False)  # names in lower case
    body: dict[str, Any] = field(repr=False)
    conversation: int = 0  # of this agent in this session, from 0
    usage: dict[str, int] = field(default_factory=dict)
    answered: bool = False
    at: float = field(default_factory=time.monotonic)
    seconds: float = 0  # from its arrival until its reply was ready: the server's own share of the turn

    @property
    def turn(self) -> int:
        return len(self._contents("assistant"))

    @property
    def task(self) -> str:
        # A prompt may mention the opening tag before it uses it.
        found = re.search(r"<task>((?:(?!<task>).)*?)</task>", _text(self._contents("user")[:1]), re.DOTALL)
        return found[1].strip() if found else ""

    @property
    def text(self) -> str:
        return "\n".join(_strings([self.body.get("system"), self.body.get("messages")]))

    @property
    def results(self) -> list[str]:
        blocks = [block for content in self._contents("user")[-1:] for block in _objects(content)]
        return [_text(block.get("content")) for block in blocks if block.get("type") == "tool_result"]

    def _contents(self, role: str) -> list[Any]:
        return [each.get("content") for each in _objects(self.body.get("messages")) if each.get("role") == role]


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _text(content: object) -> str:
    match content:
        case str(text) | {"text": str(text)}:
            return text
        case list():
            return "\n".join(map(_text, content))
    return ""


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
