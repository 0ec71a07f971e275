"""The demo's sample repository and its scripted story."""

import os
import re
import subprocess
import sys

import anthropic
import pytest

from orchestrator.core.errors import InputError
from workers.testing import demo


def suite(folder):
    command = [sys.executable, "-B", "-m", "pytest", "-q", "--tb=no", "--assert=plain", "-rA"]
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    output = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout
    assert "ERROR" not in output
    return [set(re.findall(rf"^{word} \S+::(\w+)", output, re.MULTILINE)) for word in ("PASSED", "FAILED")]


def step(client, folder, agent, task):
    messages = [{"role": "user", "content": f"<task>{task}</task>"}]
    headers = {"x-greenloop-agent": agent, "x-greenloop-session": str(hash(task))}
    while True:
        reply = client.messages.create(model="claude-x", max_tokens=1000, messages=messages, extra_headers=headers)
        results = []
        for use in (block for block in reply.content if block.type == "tool_use"):
            if use.name == "finish":
                return use.input
            if use.name == "write_file":
                (folder / use.input["path"]).write_text(use.input["content"], encoding="utf-8")
            assert use.name == "run_tests" or (folder / use.input["path"]).is_file()
            results.append({"type": "tool_result", "tool_use_id": use.id, "content": "ok"})
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def test_every_task_of_the_story_goes_from_red_to_green(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "DELAY_SECONDS", 0)
    verdicts, green = [], {"test_punctuation_is_not_a_word"}
    with demo.stage(tmp_path, live=False) as environment, anthropic.DefaultHttpxClient(trust_env=False) as connections:
        url, key = environment["ANTHROPIC_BASE_URL"], environment["ANTHROPIC_API_KEY"]
        client = anthropic.Anthropic(base_url=url, api_key=key, http_client=connections)
        tasks = re.findall(r"- \[ \] (.+)", (tmp_path / "tasks.md").read_text())
        while tasks:
            task = tasks.pop(0)
            if subtasks := step(client, tmp_path, "planner", task)["subtasks"]:
                tasks[:0] = subtasks
                continue
            report = step(client, tmp_path, "test-maker", task)
            for stub in report["stubs"]:
                with (tmp_path / stub["path"]).open("a") as module:
                    module.write(stub["content"])
            assert suite(tmp_path) == [green, set(report["cases"])]
            green |= set(report["cases"])
            for _ in range(3):
                step(client, tmp_path, "coder", task)
                assert suite(tmp_path) == [green, set()]
                verdicts.append(step(client, tmp_path, "reviewer", task)["verdict"])
                source = (tmp_path / report["stubs"][0]["path"]).read_text()
                assert ('"""' in source) == (verdicts[-1] == "PASS")
                if verdicts[-1] == "PASS":
                    break
    assert verdicts == ["FAIL", "PASS", "PASS", "PASS"]


def test_the_sample_is_one_clean_commit_whatever_the_users_git_settings(tmp_path, monkeypatch):
    (tmp_path / ".gitconfig").write_text("[commit]\ngpgsign = true\n")
    (tmp_path / "git").mkdir()
    (tmp_path / "git/ignore").write_text("*.md\n")
    for name in ("HOME", "XDG_CONFIG_HOME", "GIT_DIR", "GIT_AUTHOR_NAME"):
        monkeypatch.setenv(name, str(tmp_path))
    with demo.stage(tmp_path / "sample", live=True) as environment:
        unchanged = environment == dict(os.environ)
    assert unchanged

    def git(*words):
        return subprocess.check_output(["git", *words], cwd=tmp_path / "sample", env={"PATH": os.environ["PATH"]})

    assert git("log", "--format=%an") == b"greenloop demo\n"
    assert git("status", "--porcelain", "--ignored") == b""


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "pyproject.toml").write_text("mine")
    with pytest.raises(InputError, match="empty folder"), demo.stage(tmp_path, live=True):
        pass
    assert (tmp_path / "pyproject.toml").read_text() == "mine"
