"""Finds Claude Code, and a sandbox that can hold it."""

from importlib.util import find_spec
from pathlib import Path

from orchestrator.core.errors import InputError
from orchestrator.core.settings import Settings
from workers.sandbox import choose


def find_program(settings: Settings) -> Path:
    """The Claude Code that claude-agent-sdk bundles. The SDK is not imported, as its launcher knows no sandbox."""
    package = find_spec("claude_agent_sdk")
    program = Path(package.origin).parent / "_bundled/claude" if package and package.origin else None
    if program is None or not program.is_file():
        raise InputError(
            "Claude Code is not installed where the workers run. To get it, run pip install '.[claude]' in "
            "greenloop's folder."
        )
    if (name := choose(settings.sandbox.backend).name) != "bubblewrap":
        raise InputError(
            f'Claude Code needs the bubblewrap sandbox, as "{name}" cannot let it reach the model and nothing else. '
            'Install bubblewrap, and leave [sandbox] backend at "auto".'
        )
    return program.resolve()
