"""The layout of `--help`: commands under headings, and parameters by name rather than by their Python types."""

import re
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup


class GroupedCommands(TyperGroup):
    """Lists each command under its `rich_help_panel`, which Typer obeys only when it loads Rich."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        shown = {name: command for name, command in self.commands.items() if not command.hidden}
        width, rows = max(map(len, shown)), dict[str, list[tuple[str, str]]]()
        for name, command in shown.items():
            heading = getattr(command, "rich_help_panel", None) or "Commands"
            rows.setdefault(heading, []).append((name.ljust(width), command.get_short_help_str(200)))
        for heading, listed in rows.items():
            with formatter.section(heading):
                formatter.write_dl(listed)


class PlainCommand(TyperCommand):
    """Writes `ID`, `[LIST]` and `--port PORT`, where Typer has `{ID}`, `LIST <str>` and `--port <int range>`."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.replace("{", "").replace("}", "") for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for kind in ("argument", "option"):
            records = (each.get_help_record(ctx) for each in self.get_params(ctx) if each.param_type_name == kind)
            if rows := [(_untyped(name), text) for name, text in filter(None, records)]:
                with formatter.section(f"{kind.capitalize()}s"):
                    formatter.write_dl(rows)


def list_under(heading: str | None, commands: typer.Typer) -> None:
    """Puts a module's commands under a heading, and gives them and their subcommands the plain layout."""
    for command in commands.registered_commands:
        command.cls, command.rich_help_panel = PlainCommand, heading
    for group in commands.registered_groups:
        group.rich_help_panel = heading
        if group.typer_instance:
            list_under(None, group.typer_instance)


def _untyped(label: str) -> str:
    """A parameter's label with, in place of its type, its choices or its own name."""
    if not (typed := re.fullmatch(r"(.*) <(.*)>(\.\.\.)?", label)):
        return label
    name, type = typed[1], typed[2]
    if not name.startswith("-"):
        return name
    return f"{name} {type if '|' in type else name.rpartition('-')[2].upper()}"
