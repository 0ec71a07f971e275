"""What is tried where a detected suite fails on the base, and what of that is kept."""

import json
import re
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.core.red_suite import is_too_red
from orchestrator.core.settings import Settings, read_settings
from orchestrator.core.settings_toml import settings_text
from orchestrator.core.suites import every_suite
from workers.ecosystems.detect import Project, detect_again, detect_suites
from workers.ecosystems.remedies import remedies
from workers.proof import remedying
from workers.proof.remedying import Remedied, Remedying, Result
from workers.sandbox.diagnosis import needs_the_internet
from workers.workspace.hooks import with_their_tools

EXTRAS = '[project]\nname = "a"\nrequires-python = ">=3.9"\noptional-dependencies.web = ["Flask-Login>1"]\n'
WORKFLOW = """jobs:
  test:
    services:
      db: {image: "postgres:16", env: {POSTGRES_USER: shop}}
    steps:
      - run: mkdir -p data && pytest
        env:
          DATABASE_URL: postgres://ada:word@db:5433/orders
          DB_TOKEN: ${{ secrets.TOKEN }}
          PYTEST_ADDOPTS: --no-cov
"""


def found(files, said, language="Python", sandbox="bubblewrap"):
    return [*remedies(language, Project(files, files.__getitem__), said, sandbox)]


@pytest.mark.parametrize(
    ("files", "said", "names"),
    [
        ({"pyproject.toml": EXTRAS}, "No module named 'flask_login'", ["-r pyproject.toml --extra=web"]),
        ({"requirements/ci.txt": "pillow==10"}, "No module named 'PIL'", ["-r requirements/ci.txt"]),
        ({"src/shop/a.py": ""}, "No module named 'shop'", ["src on PYTHONPATH"]),
        ({}, "No module named 'whatever_a_stranger_named'", []),
        ({".travis.yml": "- pip3 install ldap3==2 awscli\n- pytest"}, "No module named 'ldap3'", ["ldap3"]),
        ({"compose.yml": "services: {a: {image: mongo}, b: {image: redis}}"}, "It was ended after 600 s.", ["MongoDB"]),
        ({".github/workflows/a.yml": WORKFLOW}, "It was ended after 600 s.", []),
        ({}, "fixture 'mocker' not found", ["pytest-mock"]),
        ({"pyproject.toml": EXTRAS}, "Using CPython 3.13.0\nFailed to build `a`", ["Python 3.11", "Python 3.9"]),
        ({"pyproject.toml": '[project]\nrequires-python = "<3.13"'}, "Failed to build", ["Python 3.11", "Python 3.8"]),
        ({"pyproject.toml": EXTRAS}, "Failed to build `a @ file:///work`", []),
        ({"pyproject.toml": 'dependency-groups = ["a"]'}, "No module named 'a'", []),
        ({"mocks/requests/a.py": ""}, "No module named 'requests'", []),
        ({"app/main.py": ""}, "Directory 'backend/app/static' does not exist", ["an empty app/static/"]),
        ({".github/workflows/a.yml": WORKFLOW}, "unable to open database file", ["an empty data/"]),
        ({}, "KeyError: 'OPENAI_API_KEY'", ["a made-up OPENAI_API_KEY"]),
        ({}, "connect ECONNREFUSED 127.0.0.1:6379", ["Redis"]),
        ({}, 'FATAL:  role "shop" does not exist', ["the role shop"]),
        ({".env.example": "SHOP_NAME=a"}, "assert 1 == 2", []),
    ],
)
def test_a_remedy_goes_by_the_error_and_the_projects_own_files(files, said, names):
    assert [each.name for each in found(files, said)] == names


@pytest.mark.parametrize(
    ("said", "name"),
    [
        ("sh: 1: yarn: not found", "yarn"),
        ("npm error code ERESOLVE", "legacy peer dependencies"),
        ("Cannot find module '../dist/index.js'", "a build"),
        ("@prisma/client did not initialize yet", "`prisma generate`"),
    ],
)
def test_javascripts_remedies(said, name):
    files = {"package.json": json.dumps({"scripts": {"build": "tsc"}})}
    assert [each.name for each in found(files, said, "JavaScript")] == [name]


def test_a_server_has_the_port_roles_and_databases_of_the_ci_job_and_is_on_loopback():
    (server,) = found({".github/workflows/a.yml": WORKFLOW}, 'could not translate host name "db" to address')
    assert server.env == {"POSTGRES_USER": "shop", "DATABASE_URL": "postgres://ada:word@127.0.0.1:5433/orders"}
    made = re.findall(r'create (\w+) "(\w+)"', server.services[0])
    assert made[:3] == [("user", "ada"), ("user", "shop"), ("database", "orders")] and "-p 5433" in server.services[0]


def test_no_remedy_leads_to_a_server_of_the_users():
    files, said = {".env.example": "DATABASE_URL=postgres://localhost/a"}, "KeyError: 'DATABASE_URL'"
    assert [each.before.split()[-1] for each in found(files, said)] == ["DATABASE_URL=postgres://nowhere.invalid/a"] * 2
    assert [each.services for each in found(files, said, sandbox="landlock")] == [()]
    assert found(files, said, sandbox="none") == []


def test_an_example_gives_no_variable_that_steers_a_runner_and_none_of_the_workers_own():
    example = (
        "\ufeffexport SHOP_NAME='a b'\r\nSHOP_DIR=${HOME}/${SHOP_NAME}\r\nAPI_KEY=\r\nNODE_OPTIONS=-r x\r\nGOPROXY=a"
    )
    (remedy,) = found({".env.example": example}, "SHOP_NAME is wrong")
    assert {**remedy.env, "API_KEY": remedy.env["API_KEY"][:7]} == {
        "SHOP_NAME": "a b",
        "SHOP_DIR": "${HOME}/a b",
        "API_KEY": "made-up",
    }


@given(st.text("ab;$`'\" \n:/@{[-&*", max_size=20))
def test_a_projects_text_never_becomes_a_command(text):
    files = {".env.example": f"DB_USER={text}\nDB_NAME={text}\nDB_PORT={text}", "compose.yml": f"services: {text}"}
    said = f"connection refused 5432 role \"{text}\" does not exist Directory '{text}' does not exist"
    for remedy in found(files, said):
        assert not set("".join([remedy.after, *remedy.services]).replace("$TMPDIR", "")) & set(";$`\n")


def test_only_a_host_with_a_domain_is_on_the_internet_and_such_tests_do_not_make_a_suite_too_red():
    assert needs_the_internet("getaddrinfo EAI_AGAIN example.invalid")
    assert not needs_the_internet("failed to resolve host 'db': Temporary failure in name resolution")
    outcomes = {"a": ("passed",)} | {f"t{n}": ("failed",) for n in range(6)}
    assert (is_too_red(outcomes, ()), is_too_red(outcomes, ["t0"])) == (True, False)


def search(monkeypatch, outcome, toml=None, hooks=(), files=()):
    """The remedies that are kept, and the settings. `outcome` gives the result of the settings that are tried."""
    files = {"tests/test_a.py": "", "requirements.txt": "", **dict(files)}
    project = Project(files, files.__getitem__)
    monkeypatch.setattr(remedying, "project_at", lambda clone, tree: project)
    monkeypatch.setattr(remedying, "choose", lambda backend: SimpleNamespace(name="bubblewrap"))

    def context(settings):
        return SimpleNamespace(settings=settings, tip="", but=context, hooks=dict(hooks), mending=False)

    given = read_settings(toml or settings_text(detect_suites(Settings(), project)))
    settings = detect_suites(given, project)
    step = SimpleNamespace(
        context=context(settings.but(tests=with_their_tools(settings.tests, dict(hooks)))), clone=None
    )
    trying = Remedying(step)
    for _ in range(10):
        with suppress(Remedied):
            (suite,) = every_suite(step.context.settings)
            trying.consider(suite, outcome(suite.tests))
            return [*suite.tests.detected.remedies], suite.tests
    raise AssertionError("It never settled.")


def passes(ids, said=""):
    return Result(frozenset(ids), said)


@pytest.mark.parametrize("hooks", [{}, {"pre-commit": "# File generated by pre-commit"}])
def test_remedies_add_up_until_the_tests_pass_under_what_init_wrote(monkeypatch, hooks):
    def outcome(tests):
        if "API_KEY" not in tests.env:
            return passes("", "KeyError: 'API_KEY'")
        return passes("ab") if tests.services else passes("", "ECONNREFUSED :6379")

    kept, tests = search(monkeypatch, outcome, hooks=hooks)
    assert kept == ["a made-up API_KEY", "Redis"] and tests.setup.startswith("provide redis-server && ")


@pytest.mark.parametrize("with_it", [Result(said="No conda-forge here"), passes("a", "wrong"), passes("bcd", "wrong")])
def test_a_remedy_that_does_not_help_or_breaks_a_test_is_taken_back(monkeypatch, with_it):
    kept, tests = search(monkeypatch, lambda tests: with_it if tests.services else passes("a", "ECONNREFUSED :6379"))
    assert (kept, tests.services, "provide" in tests.setup) == ([], (), False)


def test_a_set_up_of_the_users_own_gets_no_remedy(monkeypatch):
    assert search(monkeypatch, lambda tests: passes("", "ECONNREFUSED :6379"), 'tests.setup = "make"')[0] == []


def test_an_examples_variables_are_those_of_the_tree_that_is_tested(monkeypatch):
    def outcome(tests):
        return passes("a") if "SHOP_UNIT" in tests.env else passes("", "KeyError: 'SHOP_UNIT'")

    files = {".env.test": "SHOP_UNIT=EUR\nGONE=1\nMINE=theirs\nSITE=http://localhost"}
    tests = search(monkeypatch, outcome, 'tests.env.MINE = "mine"', files=files)[1]
    later = {".env.test": "SHOP_UNIT=USD\nNEW=2\nMINE=b\nSITE=http://localhost\nQUEUE=amqp://localhost"}
    again = detect_again(Settings().but(tests=tests), Project(later, later.__getitem__)).tests
    assert again.env == {"SHOP_UNIT": "USD", "NEW": "2", "MINE": "mine", "SITE": "http://localhost"}
