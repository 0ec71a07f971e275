"""What is detected of the kinds of project that people have: their installers, versions and conventions."""

import json
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.core.errors import InputError
from orchestrator.store import presence
from tests.ecosystems.test_detect import detected, package
from tests.harness import until
from workers.workspace.guard import Guard

TEST = {"tests/test_a.py": ""}
APPLICATION = '[project]\nname = "a"\ndependencies = []\n'
HATCH = APPLICATION + '[build-system]\nbuild-backend = "hatchling.build"\n'
MANAGE = 'os.environ.setdefault("DJANGO_SETTINGS_MODULE", "site.settings.local")'
WORKFLOW = """env:
  SECRET_KEY: made-up
jobs:
  release:
    env:
      UPLOAD_TOKEN: other
    run: pip install mock
  test:
    env:
      API_KEY: ${{ secrets.KEY }}
      DATABASE_URL: postgres://localhost/a
      PYTEST_ADDOPTS: --no-cov
    steps:
      - run: pip install pytest-mock httpx twine
      - run: |
          export BOT_TOKEN="123"  # DEBUG=1
          pytest
"""


def pinned(manager):
    return {"package.json": json.dumps({"packageManager": manager, "scripts": {"test": "jest", "lint": "xo"}})}


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        ({"Pipfile": '[requires]\npython_version = "3.9"'}, ["use_python 3.9", "pipenv requirements --dev"]),
        (
            {
                "pdm.lock": 'groups = ["default", "test"]',
                "pyproject.toml": "[project.optional-dependencies]\ntest = []",
            },
            ["pdm install --group=test"],
        ),
        (
            {"pyproject.toml": '[tool.poetry]\nname = "a"\ndependencies.python = "^3.12"'},
            ["use_python 3.12", "--no-root"],
        ),
        ({"pyproject.toml": APPLICATION, "app/main.py": ""}, ["install -r pyproject.toml pytest"]),
        ({"pyproject.toml": APPLICATION + '[tool.uv]\ndev-dependencies = ["six>1"]'}, ["-e . pytest 'six>1'"]),
        ({"pyproject.toml": HATCH, "requirements.txt": "", "api/b.py": ""}, ["install -r pyproject.toml -r req"]),
        ({"pyproject.toml": HATCH, "requirements.txt": "", "a/b.py": ""}, ["install -e . -r req"]),
        ({"pyproject.toml": APPLICATION, "requirements.txt": "", "a/b.py": "", "c/d.py": ""}, ["-r pyproject.toml"]),
        ({"pyproject.toml": APPLICATION, "requirements.txt": "", "a/b.py": "", "docs/conf.py": ""}, ["-e ."]),
        ({"requirements.txt": "a", "Dockerfile": "FROM python:3.8-slim"}, ["use_python 3.8"]),
        ({"requirements.txt": "a", "pytest.ini": "[pytest]\naddopts = --cov=a"}, ["pytest pytest-cov"]),
        (
            {"requirements.txt": "-r requirements/prod.txt", "requirements/local.txt": "-r base.txt"},
            ["install -r requirements/local.txt pytest"],
        ),
        (
            {"requirements.txt": "a", ".env.example": "A=1", "README.md": "Copy `.env.example` to `.env`."},
            ["cp .env.example .env"],
        ),
        ({".flake8": "[flake8]", "requirements-lint.txt": "flake8>=6,<7"}, ["tool install -q 'flake8<7,>=6'"]),
        ({"ruff.toml": "", ".pre-commit-config.yaml": "- repo: a/ruff-pre-commit\n  rev: v0.4.1"}, ["ruff==0.4.1"]),
    ],
)
def test_python_is_set_up_as_the_project_says(files, wanted):
    setup = detected(files | TEST).setup
    assert [each for each in wanted if each not in setup] == [], setup


@pytest.mark.heavy
def test_an_application_with_only_pinned_requirements_is_set_up(project, client):
    until(lambda: all(presence.is_present(client.store, role) for role in ("git", presence.ORCHESTRATOR)))
    project.commit({"requirements.txt": "six==1.17.0\n", "greenloop.toml": "", "tests/test_six.py": "import six\n"})
    assert "pyproject.toml" not in project.git("ls-files")
    checks = {each["name"]: each for each in project.greenloop("doctor", "--json").json["checks"]}
    assert checks.get("tests", {}).get("passing"), checks
    assert "setuptools<81" in checks["set-up"]["detail"]


def test_an_example_that_names_a_server_is_not_copied():
    files = {".env.example": "DATABASE_URL=postgres://db/a", "README.md": "cp .env.example .env"}
    assert ".env" not in detected(files | TEST).setup


def test_only_the_applications_plain_variables_and_test_packages_are_taken_from_the_job_that_tests():
    found = detected({".github/workflows/ci.yml": WORKFLOW} | TEST)
    assert found.command.startswith("SECRET_KEY=made-up BOT_TOKEN=123 python -m pytest")
    assert found.setup == "uv venv && uv pip install pytest pytest-mock httpx"


def test_django_in_a_folder_is_tested_with_its_test_settings_and_static_files():
    settings = {"src/site/settings/test.py": "", "src/site/settings/base.py": "ManifestStaticFilesStorage"}
    found = detected(
        {"src/manage.py": MANAGE, "src/a/tests_views.py": "class A(TestCase):", "requirements.txt": ""} | settings
    )
    assert found.command.startswith("PYTHONPATH=src python -m pytest -q --ds=site.settings.test")
    assert "tests_*.py" in found.command and "tests_*.py" in found.paths
    assert "src/manage.py collectstatic" in found.setup


@pytest.mark.parametrize(
    ("files", "installs", "command"),
    [
        (pinned("pnpm@9.1.0+sha512.ab"), " pnpm@9.1.0 &&", "pnpm test"),
        (pinned("npm@9.8.1"), " npm@9.8.1 && hash -r", "npm test"),
        (pinned("yarn@4.9.1"), " @yarnpkg/cli-dist@4.9.1 &&", "yarn test"),
        (package("jest") | {"yarn.lock": "__metadata:\n  version: 6\n"}, " @yarnpkg/cli-dist@3 &&", "yarn test"),
        (pinned("bun@1.3.2"), " bun@1.3.2 &&", "bun run test"),
        (package("bun test") | {"bun.lock": ""}, " && bun install", "bun run test"),
        (package("jest") | {"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, " pnpm@8 &&", "pnpm test"),
    ],
)
def test_the_package_manager_is_the_one_that_is_pinned_or_wrote_the_lock_file(files, installs, command):
    assert installs in detected(files).setup
    assert detected(files).command == command


def test_under_plug_n_play_checks_are_started_by_yarn():
    assert detected(pinned("yarn@4.9.1") | {"tsconfig.json": ""}).optional_checks == (
        "yarn run lint",
        "yarn tsc --noEmit",
    )


def test_a_script_that_drives_a_browser_is_a_check_only_if_it_passes_here():
    found = detected(package("npm run test:unit && cypress run", **{"test:unit": "vitest"}))
    assert (found.command, found.checks, found.optional_checks) == ("npm run test:unit", (), ("npm test",))


def test_a_script_whose_runner_has_lost_its_settings_gives_way_to_the_next():
    files = package("jest --config js/jest.config.js", **{"test-unit": "jest"})
    assert (detected(files).command, detected(files).optional_checks) == ("npm run test-unit", ("npm test",))
    assert detected(files | {"js/jest.config.js": ""}).command == "npm test"


def test_the_coder_may_add_to_gradles_dependencies_and_not_steer_its_tests():
    old = "dependencies {\n  testImplementation 'a:b:1'\n}\n\ntest {\n  useJUnitPlatform()\n}\n"
    assert detected({"build.gradle": old}).command.startswith("gradle --no-daemon")

    def refusal(new):
        return Guard((), (), ()).refusal("code", "build.gradle", old.encode(), new.encode())

    assert refusal(old.replace("'a:b:1'", "'a:b:1'\n  implementation 'c:test-kit:2'\n  implementation 'd:e:1'")) is None
    assert "protected" in refusal(old.replace("()", "()\n  exclude '**/A*'"))
    assert "protected" in refusal(old + "tasks.withType(Test) { enabled = false }\n")


def test_a_package_is_built_where_its_ci_builds_it_for_tests_that_load_the_result():
    files = package("jest", build="tsc") | {".github/workflows/a.yml": "- run: npm run build\n- run: npm test"}
    assert detected(files | {"a.test.js": 'require("./dist/a")'}).setup.endswith(" && npm run -s build")
    assert "build" not in detected(files | {"a.test.js": 'require("./src/a")'}).setup


def test_a_test_script_that_only_lints_is_a_check_beside_nodes_runner():
    found = detected(package("npm run lint", lint="standard"))
    assert (found.command.split()[-1], found.checks) == ("--test", ("npm test",))


def test_nodes_runner_is_known_by_its_import_where_the_script_only_starts_a_file():
    found = detected(package("node test.js") | {"test.js": 'import test from "node:test";'})
    assert (found.command.split()[-1], found.checks) == ("--test", ("npm test",))


def engines(versions):
    return {"package.json": json.dumps({"engines": {"node": versions}})}


@pytest.mark.parametrize(
    ("files", "choice"),
    [
        (engines(">=18"), ""),
        (engines("not a range"), ""),
        (engines(">= 22.12"), "use_node 22+"),
        (engines("^20.19.0 || ^22.13 || >=24"), "use_node 20 22 24+"),
        (engines("16.x || 18.x"), "use_node 18 16"),
        (engines("~24.1.2"), "use_node 24"),
        (engines(">=18") | {".nvmrc": "\ufeffv22.1.0\r\n"}, "use_node 22"),
        (engines("*") | {".nvmrc": "lts/iron\n"}, "use_node 20"),
        (engines("*") | {".nvmrc": "lts/*\n"}, ""),
        (engines("*") | {".tool-versions": "ruby 3.3.0\nnodejs 24.2.0\n"}, "use_node 24"),
        (engines(">=18") | {"package-lock.json": '"engines": {\n  "node": ">=22"\n}'}, "use_node 22+"),
        (engines("20.x") | {"package-lock.json": '"engines": {\n  "node": ">=22"\n}'}, "use_node 20"),
        (engines("*") | {".github/workflows/a.yml": "node-version: [24.x, 26.x]\nrun: npm test"}, "use_node 24+"),
    ],
)
def test_node_is_one_that_the_project_runs_on(files, choice):
    assert detected(files).setup.rpartition("npm install")[0].removesuffix(" && ") == choice


@given(st.text(" .^~<>=|*-x0129v\n;$", max_size=25))
def test_any_range_of_node_versions_gives_only_numbers(versions):
    assert re.fullmatch(r"(use_node( \d\d\+?)+ && )?npm install [\w -]+", detected(engines(versions)).setup)


def test_mypy_is_given_files_unless_its_own_table_names_them():
    text = APPLICATION + '[tool.setuptools]\npackages = ["a"]\n[tool.mypy]\n'
    assert detected({"pyproject.toml": text} | TEST).optional_checks[0].endswith(" .")
    assert detected({"pyproject.toml": text + 'files = ["a"]'} | TEST).optional_checks[0].endswith(" python3")


def test_end_to_end_tests_that_need_no_browser_are_part_of_the_suite():
    scripts = {"test:unit": "jest", "test:e2e": "mocha"}
    assert detected(package("npm run test:unit && npm run test:e2e", **scripts)).command == "npm test"


def test_angulars_own_command_is_taken_only_with_the_builder_that_writes_a_report():
    files = package("ng test")
    assert detected(files | {"angular.json": '"builder": "@angular/build:unit-test"'}).command == "npm test"
    with pytest.raises(InputError, match="cannot tell"):
        detected(files | {"angular.json": '"builder": "@angular/build:karma"'})


@pytest.mark.parametrize("line", ['{"DJANGO_SETTINGS_MODULE": "a.b"}', "environ['DJANGO_SETTINGS_MODULE'] = 'a.b'"])
def test_djangos_settings_are_found_however_manage_py_sets_them(line):
    assert "--ds=a.b " in detected({"manage.py": line} | TEST).command


def test_djangos_settings_are_the_only_ones_there_are_if_manage_py_names_none():
    files = {"manage.py": "import django", "a/settings/__init__.py": "", "a/settings/test.py": ""} | TEST
    assert "--ds=a.settings.test " in detected(files).command
    assert "--ds" not in detected(files | {"b/settings.py": ""}).command


@pytest.mark.parametrize(
    ("step", "others", "start", "check"),
    [
        ("cd ./test\n python -m unittest", {}, "cd test && python", "cd test && python -m unittest"),
        ("cd test && python -m unittest", {"a/test_b.py": ""}, "python", "cd test && python -m unittest"),
        ("cd test && pytest", {"pytest.ini": "[pytest]\ntestpaths = test shop"}, "python", None),
        ("cd test && make data && cd ..\n pytest", {}, "python", None),
        ("cd test && make data && cd .. && pytest", {}, "python", None),
        ("cd test && pytest\n python -m pytest --doctest-modules", {}, "python", None),
        ("cd test && pip install pytest\n pytest", {}, "python", None),
        ("coverage run -m unittest discover -p '*.py' $MORE", {}, "python", "python -m unittest discover -p '*.py'"),
    ],
)
def test_unittests_ways_are_kept_where_the_ci_job_uses_it(step, others, start, check):
    job = f"jobs:\n  a:\n    steps:\n      - run: {step}\n".replace("\n p", "\n          p")
    found = detected({".github/workflows/a.yml": job, "test/test.py": "", **others})
    assert found.command.partition(" -m pytest")[0] == start and "tests.py test/test.py'" in found.command
    assert [each.partition(" || ")[2] for each in found.optional_checks or ()] == [f"({check})"] * bool(check)


@pytest.mark.parametrize(("name", "status"), [("load_tests", 1), ("other", 0)])
def test_unittest_is_run_as_a_check_once_any_file_has_load_tests(tmp_path, name, status):
    (check,) = detected({**TEST, "Makefile": "test:\n\t$(PYTHON) -m unittest\n"}).optional_checks
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/__init__.py").write_text(f"def {name}(*given): ...\nraise ValueError\n")
    assert subprocess.run(["bash", "-c", check], cwd=tmp_path, capture_output=True).returncode == status


def test_an_application_of_several_packages_and_no_build_system_is_not_built():
    files = {**TEST, "shop/a.py": "", "worker/b.py": ""}
    assert "-r pyproject.toml" in detected(files | {"pyproject.toml": APPLICATION}).setup
    assert "-e ." in detected(files | {"pyproject.toml": HATCH}).setup


def test_the_file_that_the_test_script_gives_as_its_runners_settings_is_protected():
    files = {"config/mocha.json": "", "jest.config.js": ""}
    assert detected(files | package("mocha --config ./config/mocha.json")).protected == ("/config/mocha.json",)
    assert detected(files | package("jest -c jest.config.js")).protected == ()


def test_a_committed_manifest_of_static_files_is_not_written_anew():
    files = {**TEST, "manage.py": MANAGE, "site/settings/local.py": "ManifestStaticFilesStorage"}
    assert "collectstatic" in detected(files).setup
    assert "collectstatic" not in detected(files | {"static/staticfiles.json": ""}).setup
