"""No open box goes unnoticed: it is a task, or it is skipped aloud, or the list is refused."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import Mark, apply_marks, read, subtask_texts
from orchestrator.core.validation import decode

PLACES = [
    *("- {} work", "* {} work", "1. {} work", "-{} work", "{} work", "• {} work", "## {} work", "### Task 2: {} work"),
    *("- T002 {} work", "- T002: {} work", "- 1.2 {} work", "- **T002** {} work", "- **{}** work", "- Web: {} work"),
    *("| {} | work |", "| T002 | {} | work |", "| work | {} |", "T002 | {} work", "- work {}", "<li>{} work</li>"),
    *("- [x] old {} work", "- [x] old\u2028- {} work", "<!-- id -->- {} work", "- <!-- id --> {} work", "a) {} work"),
]
EMPTY = [
    "[ ]",
    "[  ]",
    "[\xa0]",
    "[\t]",
    "\\[ \\]",
    "\uff3b\u3000\uff3d",
    "[&nbsp;]",
    "[\u200e ]",
    "☐",
    "□",
    "⬜\ufe0f",
]
EMPTY += ["&#9744;", ":white_large_square:", '<input type="checkbox">']
AT_THE_START = ["- [] work", "- [-] work", "- [ ]* work", "- ( ) work", "- `[ ]` work", "- T2 [] work", "| [] | work |"]
MARGINS = ["", "", "  ", "    ", "\t", "> ", "\xa0\xa0", "\ufeff"]
AROUND = ["", "words", "# Phase", "## Task 1: t", "- [x] old", "  - [x] part", "- [ ] new", "<div>", "---", "|-|-|"]
ENCODINGS = ["utf-8", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]

boxes = st.builds(str.format, st.sampled_from(PLACES), st.sampled_from(EMPTY)) | st.sampled_from(AT_THE_START)
around = st.lists(st.sampled_from(AROUND), max_size=4)


def finished(text):
    return apply_marks(text, [Mark(kind="done", key=task.key) for task in read(text).open])


def skipped(text):
    return [box.line for box in read(text).skipped]


@settings(max_examples=600)
@given(
    around, st.sampled_from(MARGINS), boxes, around, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(ENCODINGS)
)
def test_once_every_task_is_done_an_open_box_has_been_ticked_or_is_named(above, margin, box, below, newline, encoding):
    lines = ["- [x] first", *above, margin + box, *below]
    row = len(above) + 1
    try:
        text = finished(decode("tasks.md", newline.join(lines).encode(encoding)))
    except InputError:
        return
    was_ticked = text.split(newline)[row] == margin + re.sub(r"\[\s\]", "[x]", box) != lines[row]
    assert was_ticked or row + 1 in skipped(text)
    assert was_ticked or any(warning.startswith(f"line {row + 1}: ") for warning in read(text).warnings)


@pytest.mark.parametrize("place", PLACES)
def test_every_kind_of_box_is_noticed_in_every_place(place):
    for box in EMPTY:
        text = f"- [x] first\n\n{place.format(box)}\n"
        assert [task.line for task in read(text).open] + skipped(text) == [3], text


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("- [ ] group\n  - [x] part\n", [1]),
        ("- [ ] 1. group\n- [x] 1.1 part\n", [1]),
        ("## Task 1: a\n- [x] step\n## Success criteria\n- [ ] fast\n", [4]),
        ("## Task 1: a\n- [ ] step\n\n<!-- subtasks -->\n- [x] part\n", [2]),
        ("- [x] a\n\n```\n- [ ] b\n- [ ] c\n", [4, 5]),
        ("- [x] a\n\n```sh\nls\n\n- [ ] b\n\n```sh\nls\n```\n", [6]),
        ("- [x] a\n\n<!-- note\n\n- [ ] b\n\n<!-- note -->\n", [5]),
        ("- [x] a\n" + "- [ ] appended by PowerShell\r\n".encode("utf-16-le").decode(), [2]),
    ],
)
def test_a_box_that_the_lines_around_it_keep_from_being_a_task_is_named(text, lines):
    assert (read(text).open, skipped(text)) == ((), lines)


@pytest.mark.parametrize(
    "line",
    [
        *("- [x] Return [] for int[ ] and f( )", "- [x] Parse `- [ ] a`", "| tags | list | [] |", "- [✓] b", "☑ b"),
        *(
            "[x] b",
            "- [x]* b",
            "- [x] Show the icons ✅/⬜",
            "Change [ ] to [x] when done.",
            "<!-- - [ ] b -->",
            '<input type="checkbox" checked>',
        ),
        "````markdown\n- [ ] b\n```sh\nls\n```\n````",
    ],
)
def test_code_prose_and_ticked_boxes_are_not_open_boxes(line):
    assert skipped(f"- [x] a\n\n{line}\n") == []


def test_a_subtask_that_mentions_a_box_adds_none():
    text = "- [ ] a\n"
    split = Mark(kind="split", key=read(text).open[0].key, subtasks=subtask_texts(read(text), ["Draw ☐ and [ ]"]))
    assert skipped(finished(apply_marks(text, [split]))) == []
