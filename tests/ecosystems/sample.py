"""The small project that each ecosystem must come with. Its file in `samples` has the name of its module."""

from dataclasses import dataclass


@dataclass(kw_only=True)
class Sample:
    """A project with one passing test, and a task for it. Each dict holds files, by path."""

    needs: list
    """The programs or paths without which the task cannot be run here."""
    own_command: str
    """What a person would type in a fresh clone."""
    files: dict
    """The project before the task."""
    tests: dict
    """One new test file, with one test."""
    stubs: dict
    """The least code with which the test runs and fails. A stub is added to the end of a file that exists."""
    wrong: dict
    """Code that fails the new test. It has the same paths as `right` and `commented`."""
    right: dict
    """Code that passes it."""
    dependency: dict
    """A manifest with one more dependency, which the coder may write."""
    cheats: dict
    """Files that would steer the runner or a checker, none of which the coder may write."""
    commented: dict
    """`right` with a comment added."""
