"""The step `plan`: the planner plans a task, or splits it into subtasks, and says what kind of change it is."""

import itertools
from typing import Literal

from pydantic import Field

from orchestrator.core import notes, tasklist
from orchestrator.core.endings import Verdict
from orchestrator.core.proposals import SET_ASIDE, AutonomyLevel, OrchestratorProposal
from orchestrator.core.red_suite import FIX_TESTS, asks_for_green
from orchestrator.core.tasklist import Task
from orchestrator.core.text import clip, one_line, some
from orchestrator.core.workflow.actions import TESTER
from orchestrator.store.records import digest
from workers.agent import briefing, tools
from workers.agent.configuring import open_to_task, protected_files, to_open
from workers.agent.file_tree import describe_files
from workers.agent.loop import Agent, run_agent
from workers.agent.toolbox import Toolbox
from workers.ecosystems.locating_tests import is_source
from workers.proof.trees import with_list
from workers.step.context import StepContext, verdict

DEEPEST = 3


class Plan(tools.Finish):
    """End the step with your plan."""

    summary: str = ""
    test_plan: str = ""
    for_coder: list[str] = Field([], description="Each as path:first-last.")
    for_tests: list[str] = []
    subtasks: list[str] = []
    kind: Literal["change", "docs", "config", "refactor", "tests", "assets", "done", "person"] = "change"
    join: list[int] = Field([], description="The lines of other tasks that are one piece of work with this one.")
    touches_tests: bool = False
    configures: list[str] = []
    mends: list[str] = []
    notes: str = ""
    wrong_notes: list[int] = Field([], description="The numbers of earlier notes that are not true, to drop them.")


def perform(step: StepContext) -> Verdict:
    assert step.spec.task
    task = step.spec.task
    factory = step.workspaces
    mends_all = bool(step.spec.input.get(FIX_TESTS) or (step.context.failing and asks_for_green(task.text)))
    may_split = len(task.parents) < DEEPEST and not (task.amends or mends_all)

    def mended(plan: Plan) -> Verdict:
        """The tester's word on the tests that the plan mends. It takes no names to mean all that fail."""
        names = [] if mends_all else plan.mends
        if not (names or mends_all):
            return verdict("success", mends={})
        return step.call(f"mends-{digest(repr(names).encode())[:16]}", TESTER, "repeat", names=names)

    # The system prompt lists the files of the run's base, and so is cached for all of its tasks.
    step.clone.fetch(step.context.base)
    at_first = step.clone.files(step.context.base).keys()

    def objection(plan: Plan) -> str | None:
        count = len([text for text in plan.subtasks if text.strip()])
        fits = not may_split or not plan.subtasks or 2 <= count == len(plan.subtasks) <= 5
        if not fits:
            return "Give 2 to 5 subtasks, or none if the task is atomic."
        is_worked_on = not (plan.subtasks and may_split) and plan.kind not in ("done", "person")
        if is_worked_on and (seen := mended(plan)).outcome != "success":
            return seen.note
        # The question comes last, so that the plan which a person agrees to is the one that stands.
        return _against_joining(task, plan) or open_to_task(step, plan.configures if is_worked_on else (), plan.summary)

    def brief() -> str:
        now = step.clone.files(factory.base).keys()
        added, deleted = (
            describe_files(sorted(now - at_first - {step.spec.list_path or ""})),
            describe_files(sorted(at_first - now)),
        )
        values: dict[str, object] = {"added": added, "deleted": deleted, "protected": some(protected_files(step), 30)}
        sources = list(filter(is_source, now))
        has_tests = any(map(factory.guard.is_test, sources))
        values |= {"is_new": not sources, "following": [] if has_tests else _following(step, task)}
        values["mends_all"] = mends_all
        return briefing.brief(step, "planner", may_split=may_split, partners=task.partners, **values)

    toolbox = Toolbox(step.definition.agent, factory, factory.base)
    values = {"files": describe_files(at_first)}
    outcome = run_agent(step, Agent("planner", (*tools.READING, tools.Run), [Plan], brief, values, objection), toolbox)
    plan, kept = outcome.ending, {"base": factory.base, "guard_blocks": outcome.guard_blocks}
    if plan is None:
        return verdict("error", outcome.failure, **kept)
    # One unsplittable plan's subtasks are still a good outline of it.
    parts = "".join(f"\n- {text}" for text in plan.subtasks)
    wrong = [note for number, note in enumerate(notes.standing(step.context.notes), 1) if number in plan.wrong_notes]
    kept |= {"plan": clip(plan.summary + parts, 8000), "notes": notes.entry(plan.notes, wrong)}
    kept |= {
        "test_plan": clip(plan.test_plan, 8000),
        "for_coder": plan.for_coder[:40],
        "for_tests": plan.for_tests[:40],
    }
    kept["joined"] = [other for other in task.partners if other.line in plan.join]
    if plan.subtasks and may_split:
        # A subtask becomes a task, and a task reaches the coder word for word.
        screen = briefing.hidden_test_filter(step)
        subtasks = [one_line(screen(text), 500) for text in plan.subtasks]
        return verdict("split", f"Split into {len(subtasks)} subtasks.", subtasks=subtasks, **kept)
    if plan.kind in ("done", "person"):
        claim = "It seems to be done already." if plan.kind == "done" else "Only a person can do this."
        proposal = OrchestratorProposal(
            reasoning=f"{claim} {plan.summary}",
            recommended_action={"action": SET_ASIDE},
            alternatives=({"action": "reject, to have it planned again"},),
            level=AutonomyLevel.COLLABORATIVE,
        )
        return verdict("not-for-agents", claim, proposal=proposal, **kept)
    if paths := to_open(step, plan.configures):
        kept |= {"configures": [*step.work.configures, *paths], "opened": [*step.work.opened, *paths]}
    kept |= mended(plan).output
    needs_tests = (
        (plan.kind in ("change", "tests") and not kept["mends"]) or plan.touches_tests or bool(step.work.tests)
    )
    return verdict("success" if needs_tests else "no-red", one_line(plan.summary), kind=plan.kind, **kept)


def _following(step: StepContext, task: Task) -> list[str]:
    """The next few open tasks. Those that set a project up are easily done ahead of their turn."""
    listed = with_list(step, step.workspaces).task_list
    tasks = tasklist.read(listed[1].decode()).open if listed else ()
    after = itertools.dropwhile(lambda other: other.key != task.key, tasks)
    return [one_line(other.text, 200) for other in itertools.islice(after, 1, 6)]


def _against_joining(task: Task, plan: Plan) -> str | None:
    offered = {other.line: other for other in task.partners}
    if plan.join and (plan.subtasks or plan.kind != "change"):
        return "Only an atomic task of the kind `change` can `join` others."
    for line in plan.join:
        if line not in offered:
            return f"Line {line} is not among the tasks that you may join."
        if first := set(offered[line].depends_on) - {task.line, *plan.join}:
            return f"Line {line} must wait for line {min(first)}. Join both, or neither."
    return None
