"""Lists from public repositories, which are kept outside this one."""

import csv
from pathlib import Path

import pytest

from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import Mark, apply_marks, read, subtask_texts

FOLDER = Path(__file__).parents[3] / "shared" / "tasklists"
if not FOLDER.is_dir():
    pytest.skip("../shared/tasklists is absent", allow_module_level=True)

ROWS = csv.DictReader((FOLDER / "index.tsv").read_text().splitlines(), delimiter="\t")
EXPECTED = {row["file"]: row["open_task_lines"] or "" for row in ROWS if row["file"] != "ralph-4.md"}


def load(name):
    return (FOLDER / name).read_bytes().decode()


@pytest.mark.parametrize("name", EXPECTED)
def test_the_open_tasks_are_those_in_the_index(name):
    assert ",".join(str(task.line) for task in read(load(name)).open) == EXPECTED[name]


def test_a_plan_kept_in_tables_is_an_error():
    with pytest.raises(InputError, match="no tasks"):
        read(load("ralph-4.md"))


@pytest.mark.parametrize("name", EXPECTED)
def test_every_task_can_be_split_and_finished(name):
    text = load(name)
    before = read(text)
    texts = subtask_texts(before, ["A half"] * (2 * len(before.open)))
    splits = [Mark(kind="split", key=task.key, subtasks=texts[2 * n : 2 * n + 2]) for n, task in enumerate(before.open)]
    halves = read(apply_marks(text, splits)).open
    assert tuple(task.text for task in halves) == texts
    after = read(apply_marks(text, splits + [Mark(kind="done", key=task.key) for task in halves]))
    assert {after.state_of(task.key) for task in before.tasks} == {"done"}
