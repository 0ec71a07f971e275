"""Seeded property tests of marks, on random lists."""

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import Mark, apply_marks, one_line_list, read, subtask_texts

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)

MARGINS = ["", "", "", "  ", "  ", "    ", "\t", "> ", ">", ">   ", " ", "\xa0\xa0"]
BOXES = [
    f"{bullet}[{mark}] {text}"
    for bullet in ("- ", "1. ", "*\t")
    for mark in "  x!-"
    for text in ("a", "b [P]", "1. c", "1.1 d", "1.2 e (P)")
]
OTHERS = ["", "words", "- note", "# Phase", "## Task 1: t", "### Steps", "```", "<!--", "-->", "<div>", "---", "==="]
MARKUP = ["[ ]", "[P]", "(P)", "<!--", "`", "```", "- ", "* ", "1.", "T001", " (STUCK)", "depends on ", "_Depends: "]

lines = st.tuples(st.sampled_from(MARGINS), st.sampled_from(BOXES) | st.sampled_from(OTHERS)).map("".join)
lists = st.builds(
    lambda bom, newline, body, end: bom + newline.join(body) + newline * end,
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.lists(lines, min_size=3, max_size=14),
    st.booleans(),
)
words = st.lists(st.sampled_from([*MARKUP, " ", "\n", "\r", "a"]) | st.text(max_size=3), max_size=8).map("".join)


def readable(source):
    try:
        return bool(read(source).open)
    except InputError:
        return False


open_lists = lists.filter(readable)


@seeded
@given(open_lists, st.data())
def test_a_tick_finishes_that_task_and_no_other(source, data):
    before = read(source)
    task = data.draw(st.sampled_from(before.open))
    ticked = apply_marks(source, [Mark(kind="done", key=task.key)])
    assert [each.key for each in read(ticked).open] == [each.key for each in before.open if each != task]
    assert {new for old, new in zip(source, ticked, strict=True) if old != new} == {"x"}


@seeded
@given(open_lists, st.data())
def test_open_undoes_stuck(source, data):
    key = data.draw(st.sampled_from(read(source).open)).key
    stuck = apply_marks(source, [Mark(kind="stuck", key=key)])
    assert read(stuck).state_of(key) == "stuck"
    assert apply_marks(stuck, [Mark(kind="open", key=key)]) == source


@seeded
@given(open_lists, st.lists(words, min_size=1, max_size=3), st.data())
def test_a_split_puts_exactly_its_subtasks_in_the_place_of_the_task(source, proposed, data):
    before = read(source)
    task = data.draw(st.sampled_from(before.open))
    texts = subtask_texts(before, proposed)
    after = read(apply_marks(source, [Mark(kind="split", key=task.key, subtasks=texts)]))
    halves = [each for each in after.tasks if each.text in texts]
    assert [(t.text, t.parents, t.label, t.parallel, t.depends_on) for t in halves] == [
        (text, (*task.parents, task.text), None, False, ()) for text in texts
    ]
    assert [(t.key, t.state) for t in after.tasks if t not in halves] == [
        (t.key, t.state) for t in before.tasks if t != task
    ]


@seeded
@given(open_lists, st.data())
def test_marks_give_the_same_list_one_by_one_all_at_once_and_twice(source, data):
    marks, text = [], source
    for kind in data.draw(st.lists(st.sampled_from(["done", "stuck", "open", "split"]), max_size=6)):
        tasks = read(text)
        key = data.draw(st.sampled_from(tasks.tasks)).key
        marks.append(Mark(kind=kind, key=key, subtasks=subtask_texts(tasks, ["half", "half"])))
        text = apply_marks(text, marks[-1:])
    assert apply_marks(source, marks) == text
    assert apply_marks(text, marks) == text


@seeded
@given(words)
def test_any_request_is_one_open_task(request):
    tasks = read(one_line_list(request + "x"))
    assert (len(tasks.tasks), len(tasks.open), tasks.warnings) == (1, 1, ())


@seeded
@given(st.permutations(range(6)), st.integers(1, 4), st.data())
def test_a_run_always_gets_through_the_whole_list(ranks, parallel, data):
    source = ""
    for rank in ranks:
        needs = f" depends on T{data.draw(st.integers(0, rank - 1))}" if rank and data.draw(st.booleans()) else ""
        source += f"- [ ] T{rank}{data.draw(st.sampled_from(['', ' [P]']))}{needs}\n"
    busy = []
    while (tasks := read(source)).open:
        starting = tasks.ready(busy, [], parallel)
        assert not any(task.depends_on for task in starting)
        busy += [task.key for task in starting]
        assert 1 <= len(busy) == len(set(busy)) <= parallel
        source = apply_marks(source, [Mark(kind="done", key=busy.pop(data.draw(st.integers(0, len(busy) - 1))))])


@seeded
@given(open_lists, st.data())
def test_a_drop_undoes_a_tick(source, data):
    key = data.draw(st.sampled_from(read(source).open)).key
    done, dropped = Mark(kind="done", key=key), Mark(kind="dropped", key=key)
    assert read(apply_marks(apply_marks(source, [done]), [dropped])).open == read(source).open
    assert read(apply_marks(source, [done, dropped, done])).state_of(key) == "done"
