"""The step `draft-list`: the planner turns a sentence or a specification into a task list."""

from pydantic import Field

from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.plans import ANSWER, may_ask
from orchestrator.core.proposals import OrchestratorProposal
from orchestrator.core.suites import overall
from orchestrator.core.tasklist.drafts import DraftTask, draft_list
from orchestrator.core.text import clip, one_line, plural
from workers.agent import briefing, tools
from workers.agent.file_tree import describe_files
from workers.agent.loop import Agent, run_agent
from workers.agent.proposals import propose
from workers.agent.toolbox import Toolbox
from workers.step.context import StepContext, verdict

MOST_TASKS, MOST_QUESTIONS = 200, 5
_ROUND = "questions"


class Ask(tools.Ending):
    """Ask the person your questions, all at once and only once. The answers come back as this call's result."""

    tool_name = "ask"
    questions: list[str] = Field(
        min_length=1, max_length=MOST_QUESTIONS, description="Each ends with what you will assume without an answer."
    )


class TaskList(tools.Finish):
    """End the step with the list."""

    summary: str = Field("", description="The list's title, in a few words.")
    assumptions: list[str] = Field([], description="What you decided where the request left room, a line each.")
    tasks: list[DraftTask] = Field(min_length=1, max_length=MOST_TASKS, description="In the order of building.")


def perform(step: StepContext) -> Verdict:
    factory = step.workspaces
    asks = may_ask(step.spec.input)

    def reply(ending: Ask | TaskList) -> str | None:
        if isinstance(ending, Ask):
            return _answers(step, ending)
        try:
            _text(step, ending)
        except InputError as error:
            return str(error)
        return None

    def brief() -> str:
        files = describe_files(step.clone.files(factory.base))
        return briefing.brief(step, "list-writer", files=files, asks=asks, tests=overall(step.context.settings))

    endings: list[type[Ask | TaskList]] = [Ask, TaskList] if asks else [TaskList]
    agent = Agent("list-writer", tools.READING, endings, brief, objection=reply)
    outcome = run_agent(step, agent, Toolbox(step.definition.agent, factory, factory.base))
    if not isinstance(drafted := outcome.ending, TaskList):
        return verdict("error", outcome.failure)
    return verdict("success", f"Drafted {plural(len(drafted.tasks), 'task')}.", plan=_text(step, drafted))


def _text(step: StepContext, drafted: TaskList) -> str:
    return draft_list(one_line(drafted.summary or step.spec.title, 100), drafted.assumptions, drafted.tasks)


def _answers(step: StepContext, asked: Ask) -> str:
    """The person's answers. The step waits for them without a worker, and then goes on in the same conversation."""
    questions = [one_line(each, 1000) for each in asked.questions]
    proposal = OrchestratorProposal(
        reasoning="\n".join(f"{number}. {each}" for number, each in enumerate(questions, 1)),
        recommended_action={"action": ANSWER, "questions": [*questions]},
        alternatives=({"action": "give no answer, and it writes its assumptions down"},),
        context_summary=step.spec.title,
    )
    decided = propose(step, _ROUND, proposal)
    said = "\n".join(filter(None, [str(decided.action.get("fix", "")), decided.reason])).strip()
    told = f"The person answers:\n\n{clip(said, 16_000)}\n\n" if said else "The person gives no answer. "
    return f"{told}Ask no more: list whatever is still open under `assumptions`, and call `finish`."
