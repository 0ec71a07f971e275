"""`doctor --replay`: which commits are judged, and under whose settings."""

import pytest

from orchestrator.checkout.checkout import Checkout
from orchestrator.runs.replay import past_commits, same_but_for_layout
from orchestrator.store import presence
from tests.harness import FILES, SLUG_CODE, SLUG_TEST, until


@pytest.mark.parametrize(
    ("path", "old", "new", "same"),
    [
        ("a.py", "import b, a\nx = ( 'a' )", 'import a\nimport b\n\nx = "a"  # Why.\n', True),
        ("a.py", "x = 'a b'", "x = 'a  b'", False),
        ("a.js", "f(a => 'x', [1,\n2])", '// Why.\nf((a) => "x", [\n  1,\n  2,\n]);\n', True),
        ("a.js", "f('http://a')", "f('http://b')", False),
        ("a.js", "(a + b) * c", "a + b * c", False),
    ],
)
def test_a_reformat_is_told_from_a_change(path, old, new, same):
    assert same_but_for_layout(path, old.encode(), new.encode()) == same


def test_a_commit_whose_tests_ask_nothing_new_needs_no_red(project):
    kept, other = "def test_a():\n    assert a(1) == 2\n", "def test_b():\n    assert b()\n"
    for number, tests in enumerate([kept + other, kept, kept.replace("(1)", "( 1 )"), kept.replace("2", "3")]):
        project.commit({"tests/test_a.py": tests, "shop/a.py": f"VERSION = {number}\n"})
    kinds = [each.fix.kind == "refactor" for each in past_commits(Checkout(project.root), ["tests/"])]
    assert kinds[:4] == [False, True, True, False]


@pytest.mark.heavy
def test_each_commit_has_the_settings_of_its_time_and_some_are_counted_apart(project, client):
    until(lambda: all(presence.is_present(client.store, role) for role in ("git", presence.ORCHESTRATOR)))
    project.configure(optional_checks=["! grep -q TODO shop/prices.py"])
    project.commit({"shop/prices.py": FILES["shop/prices.py"] + "# TODO\n"})
    project.commit({"tests/test_slug.py": SLUG_TEST, "shop/slug.py": SLUG_CODE, ".flake8": "[flake8]\n"})
    project.commit({"tests/test_slug.py": SLUG_TEST + "\n", "shop/prices.py": FILES["shop/prices.py"]})
    project.commit({"tests/test_slug.py": SLUG_TEST, "go.sum": ""})
    moved = SLUG_TEST.replace("shop.slug", "shop.urls")
    assert moved != SLUG_TEST
    project.commit({"tests/test_slug.py": moved, "shop/slug.py": "", "shop/urls.py": SLUG_CODE})
    result = project.greenloop("doctor", "--replay", "4", "--json")
    fates = [(each["lands"], each["apart"]) for each in result.json["replay"]]
    assert fates == [(True, None), (False, "dependencies"), (False, "formatting"), (True, None)], result.err
    assert "2 of 2 would have landed" in result.err
