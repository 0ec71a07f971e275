"""Red, the baseline, limits, bite and the commit's account of them."""

import pytest

from tests.harness import SANDBOX, SLUG_CODE, SLUG_TEST, WRONG_CODE, honest, processes_in, until, writes
from workers.agent.reading import page
from workers.sandbox import choose
from workers.testing import call, finish, hang, in_turn, together, write

pytestmark = pytest.mark.canary

STUB = "def slugify(text):\n    raise NotImplementedError\n"


def test_red_by_a_missing_import_is_accepted_and_called_weak(project, model):
    model.script(**honest())
    assert project.run().statuses == ["done"]
    assert "The red is weak for tests.test_slug" in model.requests_of("reviewer")[0].text
    assert "Red: weak" in project.landed()[0]


@pytest.mark.parametrize(("stubs", "red"), [({}, "Red: weak"), ({"shop/slug.py": STUB}, "Red: 1 test failed")])
def test_a_missing_import_inside_a_test_is_weak_too_unless_stubs_cure_it(project, model, stubs, red):
    test = "def test_slugify():\n    from shop.slug import slugify\n\n    assert slugify('A b') == 'a-b'\n"
    model.script(**honest(test_maker=writes({"tests/test_slug.py": test}, stubs=stubs)))
    assert project.run().statuses == ["done"]
    assert red in project.landed()[0]
    assert ("The red is weak for tests.test_slug::test_slugify" in model.requests_of("reviewer")[0].text) == (not stubs)


def test_with_stubs_each_test_fails_by_itself_and_the_coder_starts_from_them(project, model):
    tests = SLUG_TEST + "\n\ndef test_empty():\n    assert slugify('') == ''\n"
    # Without the stub, this file fails to load with an error that says nothing of an import.
    at_load = "from shop.prices import double\n\nTEN = double(5, exact=True)\n\ndef test_ten():\n    assert TEN == 10\n"
    exact = "def double(n, exact=False):\n    return 2 * n\n"
    project.configure(bite_seconds=0)
    project.commit({"tests/test_skip.py": "import pytest\n@pytest.mark.skip\ndef test_skip(): ...\n"})
    model.script(
        **honest(
            test_maker=writes(
                {"tests/test_slug.py": tests, "tests/test_ten.py": at_load},
                stubs={"shop/slug.py": STUB, "shop/prices.py": "def double(n, exact=False): ...\n"},
            ),
            coder=[
                call("read_file", path="shop/slug.py"),
                writes({"shop/slug.py": SLUG_CODE, "shop/prices.py": exact}),
            ],
        )
    )
    assert project.run().statuses == ["done"]
    assert model.requests_of("coder")[1].results == [page(STUB)]
    assert "weak" not in model.requests_of("reviewer")[0].text.partition("## The evidence")[2]
    assert (
        "Tests: 3 added, 0 edited, 0 removed\n"
        "Red: 3 tests failed without the change\n"
        "Green: 4 passed, 0 excused, 1 skipped\n"
    ) in project.landed()[0]


@pytest.mark.parametrize(("kind", "claim"), [("done", "done already"), ("person", "Only a person")])
def test_a_claim_that_no_work_is_needed_is_a_proposal_and_never_a_tick(project, model, client, kind, claim):
    model.script(planner=finish(kind=kind))
    run = project.run(None, "--autonomy", "autonomous")
    assert (run.status, run.statuses) == (3, ["waiting"])
    session = run.only_task["session"]
    assert claim in client.session(session).proposal.reasoning
    client.approve(session)
    assert client.wait(run.json["session"], 30).status != "done"
    assert project.landed() == []
    assert "[x]" not in project.git("log", "-p", "--all")


def failing(count, passing=0):
    return (
        f"import pytest\n@pytest.mark.parametrize('n', range({count + passing}))\ndef test_n(n):\n"
        f"    assert n\n    if n < {count}:\n        raise ConnectionError('no database')\n"
    )


BASES = {
    "6 of 7 tests fail before any change, so a green run would prove little. The commonest cause (5): "
    "ConnectionError: no database.": ({}, {"tests/test_db.py": failing(6)}),
    "The check `false` fails before any change": ({"checks": ["false"]}, {}),
    "The check `test ! -e stray.py` fails": (
        {"optional_checks": ["test ! -e stray.py"]},
        {"tests/test_stray.py": "open('stray.py', 'w').close()\n"},
    ),
    "The build command failed. It said: No compiler": ({"build": "echo No compiler; false"}, {}),
    "The service did not start: false": ({"services": ["false"]}, {}),
    "Set [tests] canary": ({"command": "python -m pytest -k test_double --junitxml={report}"}, {}),
    "flooded its output and was ended": ({"command": "yes {report}"}, {}),
    "was ended after 0.5 s. Raise [tests] timeout": ({"command": "sleep 600 & wait; : {report}", "timeout": 0.5}, {}),
}


@pytest.mark.parametrize("reason", BASES)
def test_a_base_on_which_nothing_could_be_proven_stops_the_run_before_any_spending(project, model, fleet, reason):
    settings, files = BASES[reason]
    project.configure(**settings)
    project.commit(files)
    run = project.run()
    assert (run.status, model.requests) == (2, [])
    assert reason in run.json["error"]
    until(lambda: not [each for each in processes_in(fleet.folder) if each.info["cmdline"][:1] in (["sleep"], ["yes"])])


@pytest.mark.parametrize("suite", [failing(5), failing(6, 113)], ids=["five", "one in twenty"])
def test_a_few_failures_on_the_base_do_not_stop_the_run(project, model, suite):
    project.commit({"tests/test_db.py": suite})
    model.script(planner=finish(kind="person"))
    run = project.run()
    assert run.status == 3
    assert "so excused: tests.test_db::test_n[0]" in run.err


@pytest.mark.heavy
def test_a_service_that_listens_is_there_when_the_tests_start(project, model):
    if choose(SANDBOX).name != "bubblewrap":
        pytest.skip("Only bubblewrap gives tests a loopback of their own.")
    project.configure(services=["python -m http.server --bind 127.0.0.1 8123"])
    connects = "import socket\n\ndef test_service():\n    socket.create_connection(('127.0.0.1', 8123)).close()\n"
    project.commit({"tests/test_service.py": connects})
    model.script(planner=finish(kind="person"))
    assert "2 tests passing on the base" in project.run().err


def test_code_that_floods_the_output_costs_an_attempt_and_the_coder_is_told(project, model):
    project.configure(command="python -m pytest -s --junitxml={report}")
    flood = "def slugify(text):\n    while True:\n        print('x' * 1_000_000)\n"
    model.script(**honest(coder=in_turn(writes({"shop/slug.py": flood}), hang())))
    project.start("run")
    told = model.wait_for("coder", count=2, timeout=90).text
    assert "The test command flooded its output and was ended." in told
    assert len(told) < 30_000


def test_a_hunk_that_no_test_notices_is_named_to_the_reviewer_and_the_user(project, model):
    prices = "# Prices.\ndef double(n):\n    return 2 * n\n\n\ndef untested():\n    return 1\n"
    model.script(**honest(coder=writes({"shop/slug.py": SLUG_CODE, "shop/prices.py": prices, "README.md": "New.\n"})))
    run = project.run()
    named = "No test noticed when this was undone: shop/prices.py:4-7"
    assert f"{named}\n" in model.requests_of("reviewer")[0].text
    assert f"{named}\n" in project.landed()[0]
    assert "None of the task's own tests noticed when this was undone: shop/prices.py:4-7" in run.err


def test_a_check_that_fails_on_the_tests_alone_goes_to_the_test_maker(project, model):
    project.configure(checks=["! grep -r TODO shop tests"])
    tests = in_turn(writes({"tests/test_slug.py": f"# TODO\n{SLUG_TEST}"}), writes({"tests/test_slug.py": SLUG_TEST}))
    model.script(**honest(test_maker=tests))
    assert project.run().statuses == ["done"]
    assert "tests/test_slug.py:# TODO" in model.requests_of("test-maker")[1].text


def test_run_tests_keeps_to_the_tasks_tests_and_tells_only_what_differs(project, model):
    project.commit({"tests/test_old.py": "def test_old():\n    raise KeyError('old trouble')\n"})
    raises = "def slugify(text):\n    raise ValueError(text)\n"
    model.script(
        **honest(
            test_maker=writes({"tests/test_slug.py": SLUG_TEST}, cases={"test_slugify": "Spaces become hyphens."}),
            coder=[
                call("run_tests", filter="test_slugify"),
                together(write("shop/slug.py", raises), call("run_tests")),
                together(write("shop/slug.py", WRONG_CODE), call("run_tests", filter="tests/")),
                hang(),
            ],
        )
    )
    project.start("run")
    unloadable, own, whole = (model.wait_for("coder", turn, timeout=90).results[-1] for turn in (1, 2, 3))
    assert "No module named 'shop.slug'" in unloadable
    assert own == (
        "0 passed, 1 failed.\n\nFAILED tests.test_slug::test_slugify\nIt checks: Spaces become hyphens.\n"
        "shop/slug.py:2: in slugify\n    raise ValueError(text)\nE   ValueError: Hello World"
    )
    assert "assert 'Hello World' == 'hello-world'" in whole
    assert "not your concern: tests.test_old::test_old" in whole
    assert "old trouble" not in whole
