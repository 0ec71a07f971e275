"""Renders the prompts, which are Jinja templates in prompts/."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from orchestrator.core.suites import overall
from orchestrator.core.tasklist import trailers
from orchestrator.core.text import clip, one_line
from orchestrator.core.text import escape_task_tags as escape_task_tags
from workers.agent import specs
from workers.step.context import StepContext


def system_prompt(step: StepContext, role: str, agent: str, **values: Any) -> str:
    """An agent's system prompt. It holds nothing of the task, so that one cache entry serves all the agent's steps."""
    settings = step.context.settings
    own = settings.agent(agent)
    tests = overall(step.workspaces.settings if step.spec.repo else settings)
    parts = [
        own.prompt or step.definition.prompt or render(f"{role}.md", tests=tests, **values),
        render("common.md"),
        render("project.md", **{"checks": tests.checks, "subjects": (), "files": ""} | values),
        own.add_to_prompt,
        render("instructions.md", instructions=instructions)
        if (instructions := step.get(step.context.instructions).decode())
        else "",
        render("specs.md", specs=found) if (found := specs.of(step)) else "",
    ]
    return escape_task_tags("\n\n".join(part.strip() for part in parts if part))


def task_part(step: StepContext) -> str:
    """The start of an agent's first message: the task, and its place in the list."""
    task = step.spec.task
    assert task
    around = render("surroundings.md", task=task, list_path=step.spec.list_path, commits=_commits_of_the_run(step))
    task = task if step.work.details is None else task.but(details=step.work.details)
    words = clip("\n\n".join(f"{each.text}\n{each.details}".strip() for each in (task, *step.work.joined)), 250_000)
    return f"<task>\n{escape_task_tags(words)}\n</task>\n\n{escape_task_tags(around)}".strip()


def subjects_to_imitate(step: StepContext) -> list[str]:
    """The subjects of the user's last commits before the run."""
    return _subjects(step, "-8", "--invert-grep", "--grep=^Greenloop-", step.context.base)


def _commits_of_the_run(step: StepContext) -> list[str]:
    # Chat's router and summary work on no commit.
    if not step.context.base:
        return []
    base, tip = step.context.base, step.workspaces.base
    return [] if base == tip else _subjects(step, "-12", "--reverse", f"--grep=^{trailers.SESSION}: ", f"{base}..{tip}")


def _subjects(step: StepContext, *which: str) -> list[str]:
    step.clone.fetch(step.context.base)
    log = step.clone.git("log", "--no-merges", "--format=%s", *which).decode(errors="replace")
    return [one_line(subject, 100) for subject in log.split("\n") if subject]


def render(name: str, **values: Any) -> str:
    return _templates().get_template(name).render(**values).strip()


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("workers.agent", "prompts"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
