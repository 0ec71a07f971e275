"""greenloop installed as a user would, and a project set up with real packages. Both need a package index."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.harness import ROOT, SLUG_CODE, SLUG_TEST, clean_environment, honest, processes_in, writes
from workers.testing import in_turn

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_greenloop_runs_the_demo_from_outside_the_checkout(tmp_path, model, source):
    def run(*command, **options):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done

    if source == "wheel":
        run(find_uv_bin(), "venv", "--python", sys.executable, "env")
        run(find_uv_bin(), "build", "--out-dir", "dist", str(ROOT))
        run(find_uv_bin(), "pip", "install", "--python", "env/bin/python", str(*tmp_path.glob("dist/*.whl")))
    else:
        run(sys.executable, "-m", "venv", "env")
        run("env/bin/pip", "install", "--quiet", "--no-compile", f"git+file://{ROOT}")
    env = clean_environment(model, tmp_path / "home")
    env["PATH"] = env["PATH"].replace(str(ROOT), "/nowhere")
    env["TMPDIR"] = str(tmp_path)
    if source == "wheel":
        # As on a fresh machine, where Landlock is the sandbox.
        (tmp_path / "env/bin/bwrap").write_text("#!/bin/sh\nexit 1\n")
        (tmp_path / "env/bin/bwrap").chmod(0o755)
        env["PATH"] = f"{tmp_path}/env/bin:{env['PATH']}"
    demo = run(str(tmp_path / "env/bin/greenloop"), "demo", "--repo", "sample", env=env)
    assert "scripted" in demo.stderr
    assert source != "wheel" or "sandbox: landlock" in demo.stderr
    assert "FAIL" in demo.stderr
    assert "All tasks complete!" in demo.stdout
    assert processes_in(tmp_path) == []


def test_a_remedy_is_named_and_keeps_no_value_that_the_task_changes(project, model):
    test = "import os\n\n\ndef test_unit():\n    assert os.environ['SHOP_UNIT'] == 'EUR'\n"
    base = {".env.test": "SHOP_UNIT=EUR\n", "requirements.txt": "", "tests/test_unit.py": test}
    project.commit({"greenloop.toml": None, **base})
    attempts = (writes({"shop/slug.py": SLUG_CODE, ".env.test": f"SHOP_UNIT={unit}\nB=1\n"}) for unit in ("USD", "EUR"))
    model.script(**honest(coder=in_turn(*attempts)))
    assert project.run().statuses == ["done"]
    assert project.on_branch(".env.test") == "SHOP_UNIT=EUR\nB=1\n"
    told = "Tests ran with, as the base needed: the variables of .env.test"
    assert told in project.landed()[0] and told in model.wait_for("reviewer").text


def test_a_python_project_is_set_up_and_tested_with_no_configuration(project, model):
    manifest = '[project]\nname = "shop"\nversion = "1"\noptional-dependencies.test = ["six"]\n'
    backend = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
    project.commit({"greenloop.toml": None, "pyproject.toml": manifest + backend})
    model.script(**honest(test_maker=writes({"tests/test_slug.py": f"import six\n{SLUG_TEST}"})))
    assert project.run().statuses == ["done"]
    assert project.git("diff", "--name-only", "main", "greenloop/tasks").split() == [
        "shop/slug.py",
        "tests/test_slug.py",
        "workflow/tasks.md",
    ]
