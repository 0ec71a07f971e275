"""`greenloop init` writes the settings that it detects."""

from orchestrator.core.settings import read_settings


def test_init_writes_what_is_detected_and_overwrites_nothing(project):
    project.write({"greenloop.toml": None, "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n'})
    assert project.greenloop("init").status == 0
    written = (project.root / "greenloop.toml").read_text()
    tests = read_settings(written).tests
    assert "pytest" in tests.command and "tests/" in tests.paths and "-e ." in tests.setup
    again = project.greenloop("init")
    assert (again.status, (project.root / "greenloop.toml").read_text()) == (2, written)
