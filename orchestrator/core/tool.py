"""What a model may call, and a call that it made."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationError

from orchestrator.core.frozen import Frozen


class Tool(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)
    tool_name: ClassVar[str]


class ToolCall(Frozen):
    id: str
    name: str
    arguments: dict[str, Any] = {}


def calls_in(reply: dict[str, Any]) -> list[ToolCall]:
    uses = (block for block in reply["content"] if block["type"] == "tool_use")
    return [ToolCall(id=use["id"], name=use["name"], arguments=use["input"]) for use in uses]


def mistakes(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
