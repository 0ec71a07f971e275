"""How to test a workflow of your own: the real greenloop, a throwaway repository and a scripted model."""

import json
import os
import subprocess
import sys
from pathlib import Path

from workers.testing import ScriptedModel, fail, finish, in_turn, passed, together, write

WORKFLOW = Path(__file__).with_name("secure.toml")
FILES = {
    "greenloop.toml": '[tests]\nsetup = ""\ncommand = "python -m pytest --junitxml={report}"\npaths = ["test_*.py"]\n',
    "tasks.md": "- [ ] Add parse, which reads a list of numbers\n",
}
TEST = "def test_parse():\n    from parse import parse\n\n    assert parse('[1, 2]') == [1, 2]\n"


def test_a_weakness_goes_back_to_the_coder_before_anything_lands(tmp_path):
    repo = tmp_path / "repo"
    repo.mkdir()
    for name, text in FILES.items():
        (repo / name).write_text(text)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=Test", "-c", "user.email=t@example.invalid", "commit", "-m.", "--no-gpg-sign"],
    ):
        subprocess.run(["git", *command], cwd=repo, check=True, capture_output=True)

    with ScriptedModel() as model:
        model.script(
            planner=finish("Add parse.parse."),
            test_maker=together(write("test_parse.py", TEST), finish(interface="parse.parse(text) -> list")),
            coder=in_turn(
                together(write("parse.py", "def parse(text):\n    return eval(text)\n"), finish()),
                together(write("parse.py", "from json import loads as parse\n"), finish()),
            ),
            reviewer=passed(),
            security=in_turn(fail("eval runs whatever it is given."), passed()),
        )
        # `environment` points greenloop at the scripted model, and takes your own key out.
        env = model.environment(os.environ) | {"GREENLOOP_HOME": str(tmp_path / "home"), "GREENLOOP_REDIS_URL": ""}
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
        command = ["greenloop", "run", "tasks.md", "--workflow", str(WORKFLOW), "--json"]
        run = subprocess.run(command, cwd=repo, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    assert "eval runs whatever it is given." in model.requests_of("coder")[-1].text
    landed = subprocess.check_output(
        ["git", "show", f"{json.loads(run.stdout)['branch']}:parse.py"], cwd=repo, text=True
    )
    assert landed == "from json import loads as parse\n"
