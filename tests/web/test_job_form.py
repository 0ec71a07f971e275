"""The dashboard's form is checked against the repository, and takes from it what `submit` does."""

import os

import pytest

from orchestrator.runs.job_form import FieldError, JobForm, start_of
from tests.harness import Project


def test_a_mistake_is_put_to_its_field_and_a_good_form_brings_the_checkouts_options(tmp_path):
    project = Project(tmp_path / "shop", os.environ | {"GIT_CONFIG_GLOBAL": os.devnull})
    project.git("clone", "-q", "--bare", ".", "../bare.git")
    form = JobForm(key="k", task="Add slugify", repo=f" {project.root}/shop/ ")
    for changes, field, said in [
        ({"task": " \n"}, "task", "The task is empty."),
        ({"repo": "shop"}, "repo", "absolute path"),
        ({"repo": "/" + "x" * 5000}, "repo", "There is no folder"),
        ({"repo": str(tmp_path)}, "repo", "is not a git repository"),
        ({"repo": "https://ada:secret@example.invalid/shop"}, "repo", "must not hold a password"),
        ({"base": "mian"}, "base", 'Did you mean "main"?'),
        ({"base": "--all"}, "base", "has no branch or commit"),
        ({"repo": str(tmp_path / "bare.git"), "base": "gone"}, "base", "has no branch or commit"),
        ({"repo": "https://example.invalid/shop", "base": "my branch"}, "base", "cannot be the name of a branch"),
        ({"fix_tests": True, "workflow": "bugfix"}, "workflow", "choose tdd"),
    ]:
        with pytest.raises(FieldError) as refused:
            start_of(form.but(**changes), True)
        assert (refused.value.field, said in str(refused.value)) == (field, True), refused.value

    started = start_of(form, True)[0]
    assert (started.spec.repo, started.spec.outside) == (str(project.root), True)
    assert started.orders.identity == ("Test", "test@example.invalid")
    assert started.spec.id == start_of(form, True)[0].spec.id != start_of(form.but(task="Add x"), True)[0].spec.id
    assert start_of(form.but(task="", fix_tests=True), True)[0].spec.input["fix_tests"] is True
    assert start_of(form.but(repo="/srv/not-here", on_workers=True), False)[0].spec.repo == "/srv/not-here"
