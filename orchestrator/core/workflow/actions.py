"""What a workflow's step can do, who does it, and the outcomes that each action has."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Action:
    agent: str | None
    """Who does it. None is any agent that asks a model."""
    outcomes: tuple[str, ...] | None
    """None where the step's own routes say which there are."""


ACTIONS = {
    "agent": Action(None, None),
    "command": Action("tester", ("success", "error")),
    "gate": Action("person", ("approved", "rejected")),
    "function": Action("function", None),
    "plan": Action(None, ("success", "no-red", "split", "not-for-agents", "error")),
    "read-design": Action(None, ("success", "error")),
    "write-fixtures": Action(None, ("success", "error")),
    "write-tests": Action(None, ("success", "error")),
    "write-red-tests": Action(None, ("success", "error")),
    "write-code": Action(None, ("success", "dispute", "error")),
    "review": Action(None, ("pass", "fail", "tests-fail", "error")),
    "baseline": Action("tester", ("success", "error")),
    "red": Action("tester", ("success", "covered", "error")),
    "green": Action("tester", ("success", "tests-fail", "error")),
    "split": Action("run", ("success",)),
    "land": Action("run", ("success", "conflict", "tests-conflict", "error")),
}
WRITES_TESTS = ("write-fixtures", "write-tests", "write-red-tests")
TOOLS = ("read_file", "list_files", "search", "write_file", "edit_file", "run", "run_tests")
CURATOR = "curator"
MODEL_AGENTS = ("planner", "test-maker", "coder", "reviewer", "diagnostician", CURATOR)
BUILT_IN_AGENTS = ("git", "tester", *MODEL_AGENTS)
CHAT_AGENTS = ("router", "summary", "claude")
