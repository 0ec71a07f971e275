"""An agent can do its step in few, small turns."""

from tests.harness import SLUG_CODE, SLUG_TEST, honest, writes
from workers.testing import call, finish, together, write


def test_searches_narrow_and_finish_waits_only_for_a_call_that_failed(project, model):
    project.commit({"shop/a.txt": "one\n  two\nthree\nfour\nfive\ntwo", "b.txt": "two\n"})
    first = together(
        call("search", pattern="two", path="shop", context=1),
        call("search", pattern="two", path="b.*"),
        call("search", pattern="three", after=1),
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
    around, by_glob, following, everywhere, hidden, ran, _, finished = last.results
    assert around == "== shop/a.txt\n1\tone\n2\t  two\n3\tthree\n--\n5\tfive\n6\ttwo"
    assert by_glob == "b.txt:1:two"
    assert following == "== shop/a.txt\n3\tthree\n4\tfour"
    assert everywhere == "b.txt:1:two\nshop/a.txt:2:  two\nshop/a.txt:6:two"
    assert "tests are hidden" in hidden
    assert ran.startswith("  indented\n")
    assert finished.startswith("Not finished")
    assert project.on_branch("shop/a.txt").endswith("five\ntwo\nsix\n")


def test_briefs_hand_on_what_was_found_and_the_commit_holds_only_its_message(project, model):
    check = "! grep -H TODO shop/*.py"
    project.configure(checks=[check], bite_seconds=0)
    project.commit({"notes.txt": "".join(f"row {n}\n" for n in range(1, 10))})
    ranges = ["notes.txt:2-3", "./notes.txt:4", "shop/../tests/test_prices.py", "nowhere.py:1-2", "/etc/passwd"]
    plan = finish("Add it.", test_plan="Imitate test_double.", for_coder=ranges, for_tests=["tests/test_prices.py:1"])
    stubs = {"shop/slug.py": "def slugify(text):\n    raise NotImplementedError\n"}
    done = finish("Links need them.", subject="feat: add slugs", remarks="I could not see the tests.")
    model.script(
        **honest(
            planner=plan,
            test_maker=writes({"tests/test_slug.py": SLUG_TEST}, stubs=stubs),
            coder=[
                together(write("shop/slug.py", SLUG_CODE + end), call("run_tests"), done) for end in ("# TODO\n", "")
            ],
        )
    )
    assert project.run().statuses == ["done"]
    (tests,), (first, second), (review,) = map(model.requests_of, ("test-maker", "coder", "reviewer"))
    assert "Imitate test_double." in tests.text
    assert "== tests/test_prices.py, lines 1-1 of 5\nfrom shop.prices import double" in tests.text
    assert "== notes.txt, lines 2-4 of 9\nrow 2\nrow 3\nrow 4\n\n" in first.text
    assert "+    raise NotImplementedError" in first.text
    assert "By the user" in first.text
    assert not any(word in first.text for word in ("test_double", "test_prices", "root:"))
    assert second.results[1].startswith(f"1 passed, 0 failed.\n\nThe check `{check}` fails:\nshop/slug.py:# TODO")
    assert all(words in review.text for words in (check, "feat: add slugs", "I could not see the tests."))
    (message,) = project.landed()
    assert message.startswith("feat: add slugs\n\nLinks need them.\n\nTests: ")
    assert "could not see" not in message


def test_a_task_is_told_that_one_before_it_waits_and_gets_no_plan_for_a_note(project, model):
    model.script(planner=finish("Ask the bank.", kind="person"))
    assert project.run("- [x] Old\n- [ ] Open an account\n- [ ] Sum up\n").statuses[-2:] == ["waiting", "waiting"]
    told = model.requests_of("planner")[-1].text
    assert "- Old (done)\n- Open an account (not done, as it waits for a person)" in told
    assert "Ask the bank." not in told
