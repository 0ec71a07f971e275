"""How design documents become a task list, in the order of their dependencies."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.core import tasklist
from orchestrator.core.tasklist.designs import design_list

OTHERS = {"d/user.md": "# User", "d/user_store.md": "# The store of users", "d/02-rate-limiter.md": "# Throttle"}


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ("## Dependencies\n\n- UserStore\n- `json`\n\n## API\n\nTakes a user.", ["d/user_store.md"]),
        (
            "\ufeff## 3. Dependencies\r\n\r\n### Internal\r\n\r\n[it](./user.md), Throttle\r\n",
            ["d/02-rate-limiter.md", "d/user.md"],
        ),
        ("**Depends on:** rate-limiter\n\nA user calls it.", ["d/02-rate-limiter.md"]),
        ("Dependencies:\n\n- shop.user\n\nThe user store calls it.", ["d/user.md"]),
        ("## Dependencies\n\n| name | why |\n|---|---|\n| user_store | reads |", ["d/user_store.md"]),
        ("## Dependencies\n\nNone. Used by the user store.", []),
        ("## Dependencies\n\nNone.\n\n### Dependents\n\n- user", []),
        ("Requires the user to log in.\n\n```\nDepends on: user\n```", []),
    ],
)
def test_dependencies_are_read_as_people_write_them(text, needs):
    tasks = tasklist.read(design_list(OTHERS | {"d/api.md": text})).tasks
    paths = {task.line: task.text.split()[-1] for task in tasks}
    (api,) = (task for task in tasks if task.text.endswith("d/api.md"))
    assert sorted(paths[line] for line in api.depends_on) == needs
    assert all(line < api.line for line in api.depends_on)


@given(
    st.lists(
        st.sampled_from(["- [ ] box", "```", "````", "<!--", "# Task 1: x", "depends on T001", "", "    code"]),
        max_size=10,
    )
)
def test_a_design_is_one_task_whatever_it_holds(lines):
    text = "\n".join(["# Slug", *lines, "The end."])
    (task,) = tasklist.read(design_list({"slug.md": text})).tasks
    assert (task.text, task.depends_on) == ("Build slug.md", ())
    assert text in task.details


def test_designs_whose_paths_have_one_checksum_still_get_an_id_each():
    tasks = tasklist.read(design_list({"d449.md": "One.", "d2679.md": "Two."})).tasks
    assert len({task.label for task in tasks}) == 2


@pytest.mark.parametrize(("named", "meant"), [("store", "b/store.md"), ("[it](../a/store.md)", "a/store.md")])
def test_of_two_designs_with_one_name_the_nearer_is_meant_unless_the_folder_is_given(named, meant):
    texts = {"a/store.md": "One.", "b/store.md": "Two.", "b/cart.md": f"Depends on: {named}"}
    tasks = tasklist.read(design_list(texts)).tasks
    paths = {task.line: task.text.split()[-1] for task in tasks}
    assert [paths[line] for task in tasks for line in task.depends_on] == [meant]
