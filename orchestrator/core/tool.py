"""The base of the tools that a model may call, and the calls that it makes."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from orchestrator.core.frozen import Frozen


class Tool(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)
    tool_name: ClassVar[str]

    @classmethod
    def read(cls, arguments: dict[str, Any]) -> Self | str:
        """A model's call of this tool, or what is wrong with it. An argument under a wrong name is a mistake."""
        try:
            return cls.model_validate(arguments, extra="forbid")
        except ValidationError as error:
            is_misnamed = any(each["type"] == "extra_forbidden" for each in error.errors())
            return mistakes(error) + (f". {cls.tool_name} takes: {', '.join(cls.model_fields)}." * is_misnamed)


class ToolCall(Frozen):
    id: str
    name: str
    arguments: dict[str, Any] = {}


def calls_in(reply: dict[str, Any]) -> list[ToolCall]:
    """The tool calls in a model's reply."""
    uses = (block for block in reply["content"] if block["type"] == "tool_use")
    return [ToolCall(id=use["id"], name=use["name"], arguments=use["input"]) for use in uses]


def mistakes(error: ValidationError) -> str:
    """What is wrong with a tool call's arguments, in one line."""
    return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
