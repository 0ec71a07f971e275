from pathlib import Path

import pytest

from workers.workspace.narrowing import narrowed


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("TZ=UTC vitest run --reporter=junit", "TZ=UTC vitest run '/w/[id].test.ts' --reporter=junit"),
        ("tsc && npx jest --json", r"tsc && npx jest '/w/\[id\]\.test\.ts' --json"),
        ("mocha --require jest -O output=x", None),
        ("python -m pytest", None),
    ],
)
def test_vitest_and_jest_are_told_their_files(command, expected):
    assert narrowed(command, ["[id].test.ts"], Path("/w")) == (expected or command, [])


def test_pytest_deselects_other_files_only_if_the_command_names_a_path(tmp_path):
    (tmp_path / "tests").mkdir()
    file = str(tmp_path / "tests/test_a.py")
    assert narrowed("cd tests && pytest -q -m unit", ["tests/test_a.py"], tmp_path)[1] == [file]
    assert narrowed("pytest -q tests/", ["tests/test_a.py"], tmp_path)[1] == [file, "-k", "test_a.py"]
