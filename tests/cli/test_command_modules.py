"""A command is found by the name of its file."""

import importlib

import typer

from orchestrator.cli.main import COMMAND_MODULES
from tests.harness import ROOT


def test_each_module_is_registered_and_holds_the_command_of_its_name():
    files = {file.stem for file in (ROOT / "orchestrator/cli/commands").glob("[a-z]*.py")}
    assert sorted(name for names in COMMAND_MODULES.values() for name in names) == sorted(files)
    for name in files - {"amend", "control"}:
        commands = importlib.import_module(f"orchestrator.cli.commands.{name}").commands
        assert list(typer.main.get_group(commands).commands) == [name.replace("_", "-")]
