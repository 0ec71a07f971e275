"""An agent can do its step in few, small turns."""

from tests.harness import SLUG_CODE, honest
from workers.testing import call, finish, together, write


def test_searches_narrow_and_finish_waits_only_for_a_call_that_failed(project, model):
    project.commit({"shop/a.txt": "one\n  two\nthree\nfour\nfive\ntwo", "b.txt": "two\n"})
    first = together(
        call("search", pattern="two", path="shop", context=1),
        call("search", pattern="two", path="b.*"),
        call("search", pattern="two", path="."),
        call("search", pattern="def", path="tests"),
        call("run", command="echo '  indented'"),
        call("edit_file", path="shop/a.txt", old="six", new="6"),
        finish(),
    )
    second = together(call("edit_file", path="shop/a.txt", new="six\n"), write("shop/slug.py", SLUG_CODE), finish())
    model.script(**honest(coder=[first, second]))
    assert project.run().statuses == ["done"]
    _, last = model.requests_of("coder")
    around, by_glob, everywhere, hidden, ran, _, finished = last.results
    assert around == "== shop/a.txt\n1\tone\n2\t  two\n3\tthree\n--\n5\tfive\n6\ttwo"
    assert by_glob == "b.txt:1:two"
    assert everywhere == "b.txt:1:two\nshop/a.txt:2:  two\nshop/a.txt:6:two"
    assert "tests are hidden" in hidden
    assert ran.startswith("  indented\n")
    assert finished.startswith("Not finished")
    assert project.on_branch("shop/a.txt").endswith("five\ntwo\nsix\n")
