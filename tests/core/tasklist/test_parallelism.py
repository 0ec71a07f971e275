"""Which tasks may start, by their parallel marks, their dependencies and the user's selection."""

import pytest

from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import TaskKey, read

PHASES = """\
## Phase 1: Set up
- [ ] T1
- [ ] T2 [P]
- [ ] T3 [P]
- [ ] T4
- [ ] T5 [P]
## Phase 10: Polish
- [ ] T6 (P)
"""


def keys(tasks, labels):
    return [task.key for task in tasks.tasks if task.label in labels.split()]


def ready(source, done="", busy="", parked="", parallel=8):
    for label in done.split():
        source = source.replace(f"[ ] {label}", f"[x] {label}")
    tasks = read(source)
    return " ".join(task.label for task in tasks.ready(keys(tasks, busy), keys(tasks, parked), parallel))


def test_marked_tasks_run_together_within_their_phase_and_unmarked_ones_alone():
    assert ready(PHASES) == "T1"
    assert ready(PHASES, busy="T1") == ""
    assert ready(PHASES, done="T1") == "T2 T3"
    assert ready(PHASES, done="T1 T2", busy="T3") == ""
    assert ready(PHASES, done="T1 T2 T3 T4") == "T5"


def test_a_retried_task_waits_for_a_later_one_that_is_already_running():
    assert ready(PHASES, busy="T3") == ""


def test_without_marks_all_tasks_are_independent_up_to_the_free_slots():
    source = "# A\n- [ ] T1\n- [ ] T2\n# B\n- [ ] T3\n- [ ] T4\n"
    assert ready(source, busy="T1", parallel=3) == "T2 T3"
    assert ready(source, parallel=1) == "T1"
    assert ready(source, busy="T1 T2", parallel=1) == ""


@pytest.mark.parametrize("mark", ["", "[P]"])
def test_unmarked_subtasks_run_in_order_beside_those_of_other_parents(mark):
    source = f"- [ ] a {mark}\n  - [ ] T1\n  - [ ] T2\n- [ ] b {mark}\n  - [ ] T3\n  - [ ] T4\n"
    assert ready(source) == "T1 T3"
    assert ready(source, done="T3", busy="T1") == "T4"


def test_marked_subtasks_of_an_unmarked_group_run_beside_each_other_only():
    assert ready("- [ ] 1. a\n- [ ] 1.1 (P)\n- [ ] 1.2 (P)\n- [ ] 2. b\n- [ ] 2.1 (P)\n") == "1.1 1.2"


def test_a_parked_or_stuck_task_holds_up_only_those_that_depend_on_it():
    source = "- [ ] T1\n- [ ] T2 depends on T1\n- [ ] T3 depends on T2\n- [ ] T4 [P]\n"
    assert ready(source, parked="T1") == ready(source.replace("[ ] T1", "[!] T1")) == "T4"
    tasks = read(source)
    assert [task.label for task in tasks.blocked(keys(tasks, "T1"))] == ["T2", "T3"]
    assert tasks.blocked([]) == []


@pytest.mark.parametrize("parallel", [1, 8])
def test_a_dependency_on_a_later_task_lets_that_task_go_first(parallel):
    source = "- [ ] T1 depends on T3\n- [ ] T2 depends on T1\n- [ ] T3\n- [ ] T4 [P]\n"
    assert ready(source, parallel=parallel) == "T3"


@pytest.mark.parametrize(
    ("pattern", "labels"),
    [("t2", "T2"), ("5", "T4"), ("line:2", "T1"), ("Phase 1", "T1 T2 T3 T4 T5"), ("polish", "T6")],
)
def test_tasks_are_selected_by_id_line_or_heading(pattern, labels):
    tasks = read(PHASES)
    assert tasks.select([pattern]) == set(keys(tasks, labels))


@pytest.mark.parametrize("pattern", ["T9", "99", "Phase 2", ""])
def test_a_pattern_that_selects_nothing_is_an_error(pattern):
    with pytest.raises(InputError, match=f'"{pattern}"'):
        read(PHASES).select(["T1", pattern])


def test_a_selected_task_stays_selected_after_it_is_split():
    tasks = read("- [ ] a\n- [ ] b\n  - [ ] half\n")
    assert [task.text for task in tasks.ready([], [], 4, only={TaskKey(text="b")})] == ["half"]
