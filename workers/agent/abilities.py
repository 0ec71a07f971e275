"""What each of Claude's models takes, going by its name, and requests cut to fit.

A name that is not Claude's is a gateway's, which is trusted to know.
"""

import re
from typing import Any

_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d{1,2})(?!\d)(?:[-.](\d{1,2})(?!\d))?")
_LEVELS = ("low", "medium", "high", "xhigh", "max")


def version_of(model: str) -> tuple[int, int] | None:
    found = _VERSION.search(model.lower())
    return (int(found[1]), int(found[2] or 0)) if found else None


def longest_reply(model: str) -> int | None:
    """The highest `max_tokens` that a model takes, if that is known."""
    version = version_of(model)
    if version is None:
        return None
    if version >= (4, 6):
        return 128_000
    if version >= (3, 7):
        return 32_000 if "opus" in model.lower() and version < (4, 5) else 64_000
    return 8192 if version >= (3, 5) else 4096


def effort_for(model: str, effort: str | None) -> str | None:
    """The effort to send: the one asked for, `high` if the model lacks that level, or None if it has no levels."""
    version = version_of(model)
    if effort is None or version is None or version >= (4, 7):
        return effort
    if version == (4, 6):
        return "high" if effort == "xhigh" else effort
    if version == (4, 5) and "opus" in model.lower():
        return effort if effort in _LEVELS[:3] else "high"
    return None


def fitted(request: dict[str, Any], model: str) -> dict[str, Any]:
    """The request without what this model lacks, and in the form that every provider takes."""
    request = dict(request)
    config = dict(request.pop("output_config", {}))
    if effort := effort_for(model, config.pop("effort", None)):
        config["effort"] = effort
    if config:
        request["output_config"] = config
    if (version_of(model) or (4, 6)) < (4, 6) and (request.get("thinking") or {}).get("type") == "adaptive":
        del request["thinking"]
    # Bedrock refuses a mark on the request itself, also behind a gateway. One on the last block means the same.
    if (mark := request.pop("cache_control", None)) and request["messages"]:
        *earlier, last = request["messages"]
        content = last["content"]
        *others, block = [{"type": "text", "text": content}] if isinstance(content, str) else content
        request["messages"] = [*earlier, last | {"content": [*others, block | {"cache_control": mark}]}]
    return request
