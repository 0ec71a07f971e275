"""A commit's words are the coder's, or else whole words of the task."""

import pytest

from orchestrator.core.commit_message import proposed_message, subject_from
from orchestrator.core.work import Work


@pytest.mark.parametrize(
    ("task", "subject"),
    [
        ("Add slugify.", "Add slugify"),
        (
            'Add a `parsenumber` recipe for `convert`, so that "$1,234.50" and "12%" become numbers. As for dates.',
            "Add a `parsenumber` recipe for `convert`",
        ),
        ("Cache the index, e.g. In memory. " + "It is slow. " * 9, "Cache the index, e.g. In memory"),
        (
            "Show the number of unread messages beside the name of each folder in the sidebar",
            "Show the number of unread messages beside the name of each folder",
        ),
        ("Add the new command `" + "very long " * 9 + "`", "Add the new command"),
        ("語" * 90, "語" * 72),
    ],
)
def test_a_subject_from_a_task_ends_where_a_sentence_a_clause_or_a_word_does(task, subject):
    assert subject_from(task) == subject


def test_a_task_that_was_cut_is_given_whole_and_a_subject_is_not_repeated():
    task = "Add slugify. It joins the words with hyphens, and leaves out all punctuation."
    assert proposed_message(Work(), task).split() == ["Add", "slugify", *task.split()]
    assert proposed_message(Work(summary="Add slugify."), "Add slugify") == "Add slugify"
    assert proposed_message(Work(subject="feat: slugs", summary="Why.", remarks="Hm."), task) == "feat: slugs\n\nWhy."
