"""Validation of what a person has written, with error messages that name the place and suggest a cure."""

import difflib
import tomllib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, ValidationError

from orchestrator.core.errors import InputError
from orchestrator.core.frozen import Frozen

Model = TypeVar("Model", bound=BaseModel)


class UserRecord(Frozen):
    """A record that users make in Python, where a mistake in it is an `InputError`."""

    if not TYPE_CHECKING:

        def __init__(self, /, **fields: Any) -> None:
            try:
                super().__init__(**fields)
            except ValidationError as error:
                raise _worded(type(self), type(self).__name__, error) from None
            check_unicode(type(self).__name__, self)

        # Otherwise pydantic calls it inside a document too, whose mistake is to be told with its file and table.
        __init__.__pydantic_base_init__ = True


def check_unicode(name: str, record: BaseModel) -> None:
    """Refuses a record with a string that cannot be stored, as from a stray byte in a shell or half a pair in JSON."""
    try:
        record.model_dump_json()
    except ValueError:
        raise InputError(f"{name} holds text that is not Unicode.") from None


def decode(name: str, content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name} is not UTF-8 (line {line}). Save it as UTF-8.") from None


def read_toml(name: str, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML: {error}") from None


def validate(model: type[Model], name: str, document: object) -> Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise _worded(model, name, error) from None


def _worded(model: type[BaseModel], name: str, error: ValidationError) -> InputError:
    # A misspelt name also shows as a missing one, and the misspelling is the cause.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    *table, key = [str(part) for part in first["loc"] if part != "[key]"] or [""]
    where = f"[{'.'.join(table)}] " if table else ""
    if first["type"] != "extra_forbidden":
        subject = f"{where}{key}: " if key else ""
        return InputError(f"{name}: {subject}{first['msg'].removeprefix('Value error, ')}")
    known = set(_names(model.model_json_schema()))
    hint = " It belongs in another table." if key in known else did_you_mean(key, known)
    return InputError(f'{name}: {where or "there "}{"has" if table else "is"} no setting "{key}".{hint}')


def did_you_mean(word: str, known: set[str]) -> str:
    close = difflib.get_close_matches(word.lower(), sorted(known), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""


def _names(schema: dict[str, Any]) -> Iterator[str]:
    for table in (schema, *schema.get("$defs", {}).values()):
        yield from table.get("properties", {})
