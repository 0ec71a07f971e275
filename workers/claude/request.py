"""Restricts Claude Code's requests to plain replies whose cost can be bounded in advance."""

from typing import Any

from pydantic_core import to_json

LARGEST_IMAGE_TOKENS = 8000
_FIELDS = ("system", "messages", "tools", "tool_choice", "thinking", "stop_sequences", "cache_control")


def confined(body: dict[str, Any]) -> dict[str, Any]:
    """The allowed fields of a request. Raises ValueError if it would have the API reach the network or run a tool."""
    request = {name: body[name] for name in _FIELDS if name in body}
    if "output_config" in body:
        request["output_config"] = {k: v for k, v in body["output_config"].items() if k in ("effort", "format")}
    for tool in request.get("tools", ()):
        if tool.get("type", "custom") != "custom":
            raise ValueError(f"The server's tool {tool['type']} is not available here.")
    for part in (request, request.get("tools"), request.get("system"), request["messages"]):
        _confine(part)
    return request


def most_input_tokens(request: dict[str, Any]) -> int:
    """An upper bound on a request's input tokens: one for each byte, and the most that each image can cost."""
    sent = to_json(request)
    return len(sent) + LARGEST_IMAGE_TOKENS * sent.count(b'"type":"image"')


def _confine(part: Any) -> None:
    if isinstance(part, list):
        for each in part:
            _confine(each)
    elif isinstance(part, dict):
        # A longer-lived cache entry costs more than is reserved.
        if part.get("cache_control"):
            part["cache_control"] = {"type": "ephemeral"}
        if isinstance(source := part.get("source"), dict) and source.get("type") not in ("base64", "text", "content"):
            raise ValueError("Images and documents must be sent in the request itself.")
        if part.get("type") == "document" and isinstance(source, dict) and source["type"] == "base64":
            raise ValueError("A PDF is not available here, as its size does not bound its cost. Extract its text.")
        _confine(part.get("content"))
        _confine(source)
