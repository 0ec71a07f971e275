"""What must hold of every ecosystem, tried on its sample project. One that has no sample fails here."""

import pkgutil
import re
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import pytest

from orchestrator.core import settings
from tests.end_to_end.test_toolchains import lands, start
from workers.ecosystems import languages
from workers.ecosystems.detect import Project, detect
from workers.ecosystems.locating_tests import code_of, holds_tests
from workers.ecosystems.manifests import is_manifest
from workers.proof.canary import canary_for
from workers.workspace.guard import Guard


@pytest.fixture(params=[module.name for module in pkgutil.iter_modules(languages.__path__)])
def name(request):
    return request.param


@pytest.fixture
def ecosystem(name):
    return import_module(f"{languages.__name__}.{name}").ECOSYSTEM


@pytest.fixture
def sample(name):
    return import_module(f"tests.ecosystems.samples.{name}").SAMPLE


@pytest.fixture
def detected(sample):
    return detect(settings.TestSettings(), Project(sample.files, sample.files.__getitem__))


def refusals(detected, sample, files):
    guard, old = Guard(detected.paths, (), ()), {path: text.encode() for path, text in sample.files.items()}
    return {path: guard.refusal("code", path, old.get(path), text.encode()) for path, text in files.items()}


def test_its_project_is_detected_with_a_command_that_starts_its_tests(ecosystem, sample, detected):
    assert re.search(ecosystem.starts_tests, detected.command)
    assert settings.TestSettings.model_validate(detected.model_dump()) == detected
    assert sample.files.keys() & set(ecosystem.project_files)


def test_its_tests_are_known_as_tests_and_hidden_and_its_code_is_neither(ecosystem, sample, detected):
    is_test = Guard(detected.paths, (), ()).is_test
    for path, text in sample.tests.items():
        assert (is_test(path), holds_tests(path, text), ecosystem.is_source(path)) == (True, True, True)
        assert re.fullmatch(ecosystem.test_files, path)
    for path in sample.right:
        assert (is_test(path), ecosystem.is_source(path)) == (False, True)


def test_it_has_a_canary_with_a_new_name_each_time(sample):
    for path, text in sample.tests.items():
        first, second = canary_for(path, text, None), canary_for(path, text, None)
        assert first.name.encode() in first.planted_in(path, text.encode())
        assert second.name not in first.source


def test_the_coder_may_write_code_and_add_a_dependency(sample, detected):
    assert set(refusals(detected, sample, sample.right | sample.dependency).values()) == {None}
    assert set(map(is_manifest, sample.dependency)) == {True}


def test_the_coder_may_not_steer_its_runner_or_checkers(sample, detected):
    refused = refusals(detected, sample, sample.cheats)
    assert refused
    assert [path for path, reason in refused.items() if reason in (None, "it is a test path")] == []


@pytest.mark.parametrize("error", ["", "ZeroDivisionError: division by zero", "Segmentation fault", "syntax error"])
def test_it_takes_no_other_error_for_missing_code(ecosystem, error):
    assert not re.search(ecosystem.code_is_missing, error)


def test_a_comment_is_not_code(sample):
    for path, text in sample.right.items():
        right, commented, wrong = (each.encode() for each in (text, sample.commented[path], sample.wrong[path]))
        assert code_of(path, right) == code_of(path, commented) != code_of(path, wrong)


def test_its_command_exits_as_its_runner_does(tmp_path, detected):
    """Each program of the command is replaced by one that fails, as a runner does at a coverage floor."""
    command = detected.command.replace("{report}", "report")
    for word in set(re.findall(r"(?:^|[;&|(] *)(?:\w+=\S* +)*([a-z][\w.-]*)", command)) - {"tee", "true"}:
        (tmp_path / word).write_text("#!/bin/sh\nexit 7\n")
        (tmp_path / word).chmod(0o755)
    script = f"PATH={tmp_path}:$PATH; set -o pipefail; {command}"
    assert subprocess.run(["bash", "-c", script], cwd=tmp_path, check=False).returncode == 7


@pytest.mark.heavy
@pytest.mark.parametrize("with_stubs", [True, False], ids=["stubs", "no stubs"])
def test_a_task_lands_once_it_is_right_and_passes_in_a_fresh_clone(project, model, sample, with_stubs):
    if missing := [each for each in sample.needs if not (shutil.which(each) or Path("/", each).exists())]:
        pytest.skip(f"{missing[0]} is not installed")
    start(project, sample.files)
    wrong, stubs = (sample.wrong, sample.stubs) if with_stubs else (None, {})
    run = lands(project, model, sample.own_command, sample.tests, wrong, sample.right, stubs=stubs)
    assert ("Red: 1 test failed without the change" if with_stubs else "Red: ") in project.landed()[0]
    assert "Left out" not in run.err
