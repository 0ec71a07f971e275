"""How a script picks the reply to a request."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from workers.testing.errors import ApiError
from workers.testing.replies import Reply, error
from workers.testing.request import Request

Script: TypeAlias = Reply | Sequence[Reply] | Callable[[Request], "Script"]


def in_turn(*steps: Script) -> Script:
    """The n-th conversation of the agent in a session gets the n-th step. The last one repeats."""
    if not steps:
        raise ValueError("in_turn needs at least one step.")
    return lambda request: steps[min(request.conversation, len(steps) - 1)]


def by_task(scripts: Mapping[str, Script]) -> Script:
    """The script of the first key that is part of the task. A last key "" takes all other tasks."""

    def choose(request: Request) -> Script:
        task = request.task
        missing = error(400, message=f'The script of "{request.agent}" has nothing for the task "{task}".')
        return next((script for part, script in scripts.items() if part in task), missing)

    return choose


def pick(script: Script | None, request: Request) -> Reply:
    # 400, because a client retries a 500, and a mistake in a script should end the test at once.
    if script is None:
        cure = f"model.script({request.agent.replace('-', '_')}=...)" if request.agent else "x-greenloop-agent"
        raise ApiError(400, f'No script for the agent "{request.agent}". Set {cure}.')
    try:
        while not isinstance(script, Reply):
            script = script(request) if callable(script) else script[min(request.turn, len(script) - 1)]
            if isinstance(script, str):
                raise TypeError("a string is not a reply: use say(text)")
    except Exception as cause:
        traceback.print_exc()
        raise ApiError(400, f'The script of "{request.agent}" failed: {cause!r}') from cause
    return script
