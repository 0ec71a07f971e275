"""The base of every message and record."""

from typing import Any, Self, final

from pydantic import BaseModel, ConfigDict

_set = object.__setattr__


class Frozen(BaseModel):
    """An immutable pydantic model that refuses unknown fields."""

    # Schemas are built on first use, so that a command pays only for the models that it touches.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @final
    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed. Raises `TypeError` for a name that is no field.

        The values are not validated, as a decision makes several copies and this takes a third of the time of
        `model_copy`. mypy checks both names and values, through tools/mypy_plugin.py.
        """
        fields = self.__dict__ | changes
        if len(fields) != len(self.__dict__):
            unknown = ", ".join(name for name in changes if name not in self.__dict__)
            raise TypeError(f"{type(self).__name__} has no field {unknown}.")
        copy = object.__new__(type(self))
        _set(copy, "__dict__", fields)
        _set(copy, "__pydantic_fields_set__", self.__pydantic_fields_set__.union(changes))
        _set(copy, "__pydantic_extra__", None)
        _set(copy, "__pydantic_private__", None)
        return copy
