"""The tasks of a new project that the later ones wait for."""

import pytest

from orchestrator.core.tasklist import read
from orchestrator.core.tasklist.foundations import holding_up


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("T001 Create project structure per implementation plan", True),
        ("T002 Initialize Python 3.12 project with FastAPI dependencies", True),
        ("1. Set up project structure and core interfaces", True),
        ("1. Project Setup and Infrastructure", True),
        ("Create the project", True),
        ("T003 [P] Configure linting and tests", True),
        ("Add vitest, with a first test", True),
        ("T003 [P] Configure linting and formatting tools", False),
        ("Create Project model in src/models/project.py", False),
        ("Add a title to the app", False),
        ("Write tests for the parser", False),
    ],
)
def test_creating_the_project_and_setting_up_its_tests_come_first(text, holds):
    tasks = read(f"- [ ] {text}\n- [ ] Add slugify\n").tasks
    assert holding_up(tasks, (), is_empty=False) == (1 if holds else None)


def test_each_holds_until_it_is_done_or_left_to_a_person():
    tasks = read("- [x] Create the project\n- [!] Set up pytest (STUCK)\n- [ ] Add slugify\n").tasks
    assert holding_up(tasks, (), is_empty=False) == 2
    assert holding_up(tasks, [tasks[1].key], is_empty=False) is None


def test_in_any_language_the_first_task_is_taken_to_create_the_project():
    tasks = read("- [ ] プロジェクトを作成する\n- [ ] 機能を追加する\n").tasks
    assert (holding_up(tasks, (), is_empty=True), holding_up(tasks, (), is_empty=False)) == (1, None)


def test_a_blocking_phase_holds_up_the_later_phases_and_not_its_own_tasks():
    text = (
        "## Phase 2: Foundational (Blocking Prerequisites)\n- [ ] T4 Schema\n- [ ] T5 Auth\n## Story\n- [ ] T6 Cart\n"
    )
    assert holding_up(read(text).tasks, (), is_empty=False) == 3


def test_one_that_waits_for_a_later_task_does_not_hold_it_up():
    tasks = read("- [ ] T1 Set up pytest (depends on T2)\n- [ ] T2 Choose a name\n").tasks
    assert holding_up(tasks, (), is_empty=False) is None
