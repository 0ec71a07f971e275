"""At a terminal: the display goes on beneath a question, and `--help` and completion show the way."""

import os
import pty
import re
import select
import subprocess
import termios
from threading import Event

import typer
from typer.testing import CliRunner

from orchestrator.cli.main import app
from tests.harness import BIN, GREENLOOP, LIST, WRONG_CODE, any_task, honest, writes
from workers.testing import by_task, finish, hang


def test_tasks_land_in_sight_while_a_question_waits_in_the_words_of_its_choice(project, model, client):
    def see(text):
        """Reads on until the screen has shown this."""
        nonlocal screen
        while text.encode() not in screen:
            assert select.select([ours], [], [], 120)[0], screen.decode(errors="replace")
            screen += os.read(ours, 65536)
        screen = screen.partition(text.encode())[2]

    go, screen = Event(), b""
    plans = {"Sign": finish("Legal must.", kind="person"), "": hang(go, finish())}
    model.script(**any_task() | {"planner": by_task(plans)})
    project.write({LIST: "- [ ] Sign one\n- [ ] Add alpha\n- [ ] Sign two\n"})
    ours, theirs = pty.openpty()
    before, env = termios.tcgetattr(theirs), project.env | {"TERM": "xterm", "COLUMNS": "100", "LINES": "24"}
    process = subprocess.Popen(
        [GREENLOOP, "run"], cwd=project.root, env=env, stdin=theirs, stdout=theirs, stderr=theirs
    )
    project.started.append(process)
    see("Skip, replan or later?")
    os.write(ours, b"approve\nsx\x7f\x1b[Dk")
    see("later? approve")
    go.set()
    see(" land ")
    see("later? \x1b[0msk")
    os.write(ours, b"ip\n")
    see("later? skip")
    see("Legal must.")
    see("Skip, replan or later?")
    (second,) = client.proposals()
    client.approve(second.id)
    see('"Sign two" no longer waits for this answer.')
    see("left to you")
    assert process.wait(60) == 3
    assert termios.tcgetattr(theirs) == before
    os.close(ours)
    os.close(theirs)
    assert model.steps_of("planner") == 3


def test_no_setting_is_advised_where_the_diagnostician_names_none(project, model):
    diagnosis = finish("The tests need the network.", cause="rules", fix="Start the service.")
    model.script(**honest(coder=writes({"shop/slug.py": WRONG_CODE}), diagnostician=diagnosis))
    project.configure("[limits]\nretries = 0\nfixes = 0")
    told = project.run().err
    assert "Start the service." in told
    assert "Setting" not in told and "[tests] paths" not in told


def test_help_groups_the_commands_and_shows_no_python_type():
    def help_of(*words):
        return CliRunner().invoke(app, [*words, "--help"], prog_name="greenloop").output

    everyday = help_of().partition("Everyday:\n")[2].partition("\n\n")[0]
    assert re.findall(r"(?m)^  (\w+)", everyday)[:3] == ["run", "do", "plan"]
    assert "Commands:" not in help_of() and "..." not in help_of().partition("Everyday")[2]
    assert help_of("run").startswith("Usage: greenloop run [OPTIONS] [LIST]\n")
    for name, command in typer.main.get_command(app).commands.items():
        assert command.hidden or f"\n  {name} " in help_of()
        for words in ([name], *([name, sub] for sub in getattr(command, "commands", ()))):
            assert not re.search(r"\[\[|\{[A-Z]|<(str|int|float|list|path)|\.\.\.\]?\.\.\.", help_of(*words)), words


def test_bash_completes_commands_and_options():
    script = """
        eval "$(greenloop --show-completion)"
        complete_() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _greenloop_completion "$1"; echo "${COMPREPLY[@]}"; }
        complete_ greenloop rev; complete_ greenloop do --fi
    """
    env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    assert subprocess.run(["bash", "-c", script], env=env, capture_output=True).stdout == b"revise\n--fix-tests\n"
