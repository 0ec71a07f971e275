"""Writing ticks, stuck marks and subtasks into a list, with no other byte changed."""

import pytest

from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import Mark, TaskKey, apply_marks, one_line_list, read, subtask_texts

PLAN = "## Task 1: A\n- [x] s\n- [ ] t\n- [ ] u\n\nNotes.\n\n---\n## Task 2: B\n- [ ] v\n"


def mark(kind, text, *subtasks, place=0):
    return Mark(kind=kind, key=TaskKey(text=text, place=place), subtasks=subtasks)


def test_a_tick_changes_one_byte():
    source = "\ufeff* [ ] a \r\n+ [ ] a\r\n1) [ ] b"
    assert apply_marks(source, [mark("done", "a", place=1)]) == "\ufeff* [ ] a \r\n+ [x] a\r\n1) [ ] b"


def test_a_parent_is_ticked_with_its_last_child_and_never_before():
    source = "- [ ] 1. a\n- [ ] 1.1 b\n  - [ ] c\n  - [ ] d\n  - [ ]* e\n"
    early = [mark("done", "c"), mark("done", "1.1 b")]
    assert apply_marks(source, early) == source.replace("[ ] c", "[x] c")
    assert apply_marks(source, [*early, mark("done", "d")]) == source.replace("[ ] ", "[x] ")


def test_a_child_with_an_unknown_mark_keeps_its_parent_from_being_ticked():
    assert apply_marks("- [ ] a\n  - [-] b\n  - [ ] c", [mark("done", "c")]) == "- [ ] a\n  - [-] b\n  - [x] c"


def test_a_stuck_task_can_be_opened_or_finished():
    stuck = apply_marks("- [ ] a  \r\n", [mark("stuck", "a")])
    assert stuck == "- [!] a (STUCK)  \r\n"
    assert apply_marks(stuck, [mark("open", "a")]) == "- [ ] a  \r\n"
    assert apply_marks(stuck, [mark("done", "a")]) == "- [x] a  \r\n"


@pytest.mark.parametrize("kind", ["stuck", "open", "split", "done"])
def test_done_skipped_and_vanished_tasks_take_no_mark(kind):
    source = "- [X] a\n- [-] b\n"
    assert apply_marks(source, [mark(kind, text, "half") for text in "abc"]) == source


def test_a_heading_task_is_marked_in_its_steps():
    assert apply_marks(PLAN, [mark("done", "Task 1: A")]) == PLAN.replace("[ ]", "[x]", 2)
    stuck = apply_marks(PLAN, [mark("stuck", "Task 1: A")])
    assert stuck == PLAN.replace("[ ] t", "[!] t (STUCK)")
    assert read(stuck).tasks[0].state == "stuck"


def test_a_split_heading_task_has_its_steps_ticked_with_its_last_subtask():
    split = apply_marks(PLAN, [mark("split", "Task 1: A", "p", "q")])
    assert split == PLAN.replace("Notes.\n", "Notes.\n\n<!-- subtasks -->\n- [ ] p\n- [ ] q\n")
    assert apply_marks(split, [mark("done", "p"), mark("done", "q")]) == split.replace("[ ]", "[x]", 4)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("- [ ] a\n  why\n\n- [ ] z\n", "- [ ] a\n  why\n  - [ ] b\n\n- [ ] z\n"),
        ("# T\r\n10. [ ] a", "# T\r\n10. [ ] a\r\n    - [ ] b"),
        ("> - [ ] a\n>\n", "> - [ ] a\n>   - [ ] b\n>\n"),
        (">- [ ] a\n", ">- [ ] a\n>   - [ ] b\n"),
        ("- [!] a (STUCK)\n", "- [ ] a\n  - [ ] b\n"),
        ("- [ ] a\n  ```\n  ```\nProse.\n", "- [ ] a\n  ```\n  ```\n  - [ ] b\n\nProse.\n"),
        ("- [ ] a\n  <div>\n", "- [ ] a\n  <div>\n\n  - [ ] b\n"),
        ("- [ ] a\n  ```\n  open\n", "- [ ] a\n  - [ ] b\n  ```\n  open\n"),
    ],
)
def test_subtasks_go_under_the_task_after_its_details(source, expected):
    assert apply_marks(source, [mark("split", "a", "b")]) == expected
    assert read(expected).open[0].parents == ("a",)


def test_a_split_leaves_an_indented_heading_below_it_a_heading():
    split = apply_marks(PLAN.replace("---\n", "  "), [mark("split", "Task 1: A", "p")])
    assert [task.text for task in read(split).open] == ["p", "Task 2: B"]


def test_a_later_mark_may_name_a_subtask_of_an_earlier_split():
    marks = [mark("split", "a", "b", "c"), mark("split", "b", "d"), mark("done", "d"), mark("stuck", "c")]
    assert apply_marks("- [ ] a\n", marks) == "- [ ] a\n  - [x] b\n    - [x] d\n  - [!] c (STUCK)\n"


@pytest.mark.parametrize(
    ("proposed", "safe"),
    [
        ("1. - [ ] Parse\nit (STUCK)", "Parse it"),
        ("[P] Parse, depends on T001", "Parse, needs T001"),
        ("Strip <!-- and ```", "Strip &lt;!-- and `"),
        ("T001 again", "Step: T001 again"),
        ("Write docs", "Write docs (part 2)"),
        ("Handle `[P]` when it depends on the locale", "Handle `[P]` when it depends on the locale"),
        (" ", "Untitled step"),
    ],
)
def test_a_subtask_keeps_its_words_and_loses_its_markup(proposed, safe):
    assert subtask_texts(read("- [ ] T001 a\n- [x] Write docs\n"), [proposed]) == (safe,)


def test_a_request_becomes_one_task_whatever_its_details_hold():
    details = "- [ ] box\n\n```\ncode\n```\n## Task 1: x\ndepends on T009"
    (task,) = read(one_line_list(f"Add slugify\n{details}\n")).tasks
    assert (task.text, task.details) == ("Add slugify", details)
    assert one_line_list("Add slugify") == "- [ ] Add slugify\n"


def test_an_empty_request_is_an_error():
    with pytest.raises(InputError, match="empty"):
        one_line_list(" \n")


def test_marking_a_text_leaves_no_trace_in_the_next_reading_of_it():
    source = "- [ ] a\n  <div>\n- [ ] b\n- [?] c\n"
    marks = [mark("split", "a", "d"), mark("stuck", "b"), mark("done", "b")]
    assert apply_marks(source, marks) == apply_marks(source, marks) != source
    assert ([task.text for task in read(source).open], len(read(source).warnings)) == (["a", "b"], 1)
