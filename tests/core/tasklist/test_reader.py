"""Reading a Markdown list: its tasks, nesting, ids and warnings."""

import subprocess
import sys

import pytest

from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import TaskKey, read

PLAIN = "# Plan\n\n- [ ] a\n  - [x] b\n  - [ ] c\n- [ ] d\n"


def texts(source):
    return [task.text for task in read(source).open]


def warned(source):
    return [int(warning.split()[1].rstrip(":")) for warning in read(source).warnings]


def test_a_task_carries_its_place_in_the_list_and_its_details():
    tasks = read("# Plan\n## Core\n- [ ] Parser\n  Be strict.\n  - [ ] T012 [P]  Read\tit\n    - fast\n      - very\n")
    (task,) = tasks.tasks
    assert (task.text, task.line, task.label, task.parallel) == ("T012 [P] Read it", 5, "T012", True)
    assert (task.headings, task.parents, task.details) == (("Plan", "Core"), ("Parser",), "- fast\n  - very")
    assert tasks.parent_details(task.key) == ("Be strict.",)


@pytest.mark.parametrize(
    "source",
    [
        "\ufeff" + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("  -", "\t-"),
        PLAIN.replace("  -", "    -"),
        PLAIN.replace(" ", "\xa0"),
        PLAIN.replace("  -", "\t-").replace("- ", "-\t"),
        PLAIN.replace("-", "*"),
        PLAIN.replace("-", "+"),
        PLAIN.replace("[x]", "[X]"),
        PLAIN.replace("] ", "]"),
        PLAIN.replace("\n\n", "\n"),
        PLAIN.replace("\n", "  \n\n"),
        PLAIN.replace("  -", "   -").replace("- ", "1. "),
        "".join(f"> {line}" for line in PLAIN.splitlines(keepends=True)),
        "---\ntitle: x\n---\n" + PLAIN.rstrip(),
    ],
)
def test_a_list_reads_the_same_however_it_is_typed(source):
    tasks = read(source)
    assert [(t.text, t.state, t.parents) for t in tasks.tasks] == [
        ("b", "done", ("a",)),
        ("c", "open", ("a",)),
        ("d", "open", ()),
    ]
    assert tasks.warnings == ()


@pytest.mark.parametrize(
    "line",
    [
        *("- [-] b", "- [~] b", "- [] b", "- [ x] b", "- [✔️] b", "- [ ]* b", "- [ ]\\* b", "- [ ]"),
        *("-[ ] b", "[ ] b", "• [ ] b", "☐ b", "## [ ] b", "        - [ ] b", "- \\[ \\] b", "1.1 [ ] b"),
    ],
)
def test_a_box_that_is_not_read_gets_a_warning_with_its_line(line):
    source = f"- [ ] z\n\n# Next\n{line}\n\n- [ ] a\n"
    assert (texts(source), warned(source)) == (["z", "a"], [4])


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("1. [ ] a\n  - [ ] b\n", 2),
        ("-\t[ ] a\n  -\t[ ] b\n", 2),
        ("- [ ] a\n\n```\n- [ ] b\n", 3),
        ("- [ ] a\n\n<!--\n- [ ] b\n", 3),
        ("- [ ] a <!--\n- [ ] b\n-->\n", 1),
        ("- [ ] a\n\n<details>\n- [ ] b\n</details>\n", 4),
        ("- [x] a\n  - [ ] b\n", 1),
        ("- [ ] a\n  - [ ]* b\n- [ ] c\n", 1),
    ],
)
def test_markdown_that_does_not_mean_what_it_seems_to_gets_a_warning(source, line):
    assert line in warned(source)


def test_fences_comments_and_links_hold_no_tasks():
    source = "```\n- [ ] no\n```\n<!--\n- [ ] no\n-->\n- [x](url)\n- [P] means parallel\n- [ ] **yes**\n"
    assert (texts(source), warned(source)) == (["**yes**"], [])


def test_equal_texts_are_told_apart_by_place_in_any_state():
    tasks = read("- [x] a\n- [ ] a\n  - [!] a (STUCK)\n- [-] a\n- [ ] a\n")
    assert [task.key.place for task in tasks.tasks] == [0, 2, 4]
    states = [tasks.state_of(TaskKey(text="a", place=place)) for place in range(6)]
    assert states == ["done", "stuck", "stuck", None, "open", None]


def test_a_key_has_nothing_that_a_git_trailer_would_lose():
    assert texts("- [ ] a\x00b\x0cc\u2028d\x1b  \n") == ["a b c d"]


def test_numbering_nests_only_where_the_first_number_has_no_text_of_its_own():
    tasks = read("- [ ] 1. A\n\n- [ ] 1.1 B\n  - more\n- [ ] 1.2 C\n- [ ] 2. D\n  - more\n- [ ] 2.1 E\n")
    assert [(t.label, t.parents) for t in tasks.open] == [
        ("1.1", ("1. A",)),
        ("1.2", ("1. A",)),
        ("2", ()),
        ("2.1", ()),
    ]


def test_a_task_heading_is_one_task_and_its_boxes_are_its_steps():
    source = "# Plan\n- [ ] stray\n## Task 1: A\n- [x] s\n## Task 6b: B\nWhy.\n### Steps\n- [x] s\n- [ ] t\n"
    first, second = read(source).tasks
    assert (first.state, second.state, second.label, second.line) == ("done", "open", "6b", 5)
    assert (second.headings, second.details) == (("Plan",), "Why.\n### Steps\n- [x] s\n- [ ] t")
    assert warned(source) == [2]


@pytest.mark.parametrize(
    ("words", "lines"),
    [
        ("(depends on T001, T003)", (1, 3)),
        ("depends on T001 (the model) and `T002`.", (1, 2)),
        ("depends on T001-T003", (1, 2, 3)),
        ("\n  - _Depends: 1.2, 2_", (6, 7)),
        ("\n  **Blocked by:** Task 1", (5, 6)),
        ("depends on 1.1 and 1.2", (5, 6)),
        ("depends on T004", ()),
        ("\n  - _Requirements: 1.1, 9.9_", ()),
        ("depends on 2 libraries", ()),
        ("depends on S3", ()),
        ("no longer depends on T001", ()),
        ("parse `depends on T999`", ()),
        ("\n  ```\n  depends on T999\n  ```", ()),
    ],
)
def test_dependencies_are_the_unfinished_tasks_that_the_ids_stand_for(words, lines):
    above = "- [ ] T001 a\n- [ ] T002 b\n- [ ] T003 c\n- [ ] 1. d\n- [ ] 1.1 e\n- [ ] 1.2 f\n- [ ] 2. g\n- [x] T004 h\n"
    assert read(f"{above}- [ ] last {words}\n").tasks[-1].depends_on == lines


def test_subtasks_inherit_the_dependencies_of_their_parent():
    assert read("- [ ] T1 a\n- [ ] T2 b (depends on T1)\n  - [ ] c\n").tasks[-1].depends_on == (1,)


def test_an_id_that_several_tasks_have_means_the_nearest_above():
    source = "- [ ] 1. a\n- [ ] 1. b\n- [ ] 2. c (depends on 1)\n- [ ] 1. d\n"
    assert (read(source).tasks[2].depends_on, warned(source)) == ((2,), [3])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "no tasks"),
        ("# Plan\n\n    - [ ] a\n", "no tasks. Line 3"),
        ("- [ ] T001 a (depends on T009)\n", "Line 1 depends on T009"),
        ("- [ ] a\n  _Depends: 4.2_\n", "Line 2 depends on 4.2"),
        ("- [ ] T1 depends on T2\n- [ ] T2 depends on T1\n", r"cycle: T\d \(line \d\) -> T\d \(line \d\) -> T"),
        ("".join("  " * depth + "- [ ] a\n" for depth in range(33)), "Line 33 is nested more than 32"),
        (">" * 5000 + "- [ ] a", "nested more than 32"),
        ("- [ ] a" + "\n" * 200_001, "200,000 lines"),
        ("- [ ] " + "a" * 10_000_000, "10,000,000 characters"),
        ("- [ ] T1 a\n" + "  - [ ] b\n" * 1001 + "- [ ] c depends on T1\n" * 1001, "1,000,000 dependencies"),
    ],
    ids=lambda value: value[:20],
)
def test_a_list_that_cannot_be_run_is_refused_in_one_line(source, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(source)
    assert "\n" not in str(refusal.value)


def test_a_long_chain_of_dependencies_is_read():
    chain = "".join(f"- [ ] T{n} x (depends on T{n - 1})\n" for n in range(1, 10_000))
    assert len(read("- [!] T0 x\n" + chain).blocked([])) == 9_999


def test_importing_the_package_does_not_load_the_markdown_parser():
    code = "import sys, orchestrator.core.tasklist; sys.exit('markdown_it' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
