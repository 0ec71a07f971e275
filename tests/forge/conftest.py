import shutil

import pytest

from tests.forge.mock_github import MockGitHub
from tests.harness import any_task


@pytest.fixture
def github(tmp_path):
    if not shutil.which("gh"):
        pytest.skip("This needs gh.")
    github = MockGitHub(tmp_path / "github")
    yield github
    github.close()


@pytest.fixture
def hosted(project, github, model):
    """The project, with the mock's repository as its origin."""
    project.env = project.env | github.env
    project.git("remote", "add", "origin", github.create())
    project.git("push", "-q", "origin", "main")
    model.script(**any_task())
    return project
