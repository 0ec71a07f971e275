"""greenloop's engine and its Python API."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.cli.display.proposal_prompt import cli_prompt as cli_prompt
    from orchestrator.client.callbacks import auto_approve as auto_approve
    from orchestrator.client.callbacks import log_and_approve as log_and_approve
    from orchestrator.client.callbacks import reject_all as reject_all
    from orchestrator.client.client import Client as Client
    from orchestrator.client.routing import Interaction as Interaction
    from orchestrator.client.routing import Result as Result
    from orchestrator.client.routing import get_next_interaction as get_next_interaction
    from orchestrator.client.routing import steps as steps
    from orchestrator.core.context.config import OrchestratorConfig as OrchestratorConfig
    from orchestrator.core.context.config import OrchestratorResult as OrchestratorResult
    from orchestrator.core.context.config import StepResult as StepResult
    from orchestrator.core.errors import InputError as InputError
    from orchestrator.core.errors import InvalidInteraction as InvalidInteraction
    from orchestrator.core.errors import InvalidState as InvalidState
    from orchestrator.core.errors import OrchestratorError as OrchestratorError
    from orchestrator.core.errors import Refused as Refused
    from orchestrator.core.errors import SessionComplete as SessionComplete
    from orchestrator.core.proposals import AutonomyLevel as AutonomyLevel
    from orchestrator.core.proposals import OrchestratorProposal as OrchestratorProposal
    from orchestrator.core.proposals import OrchestratorState as OrchestratorState
    from orchestrator.core.proposals import ProposalDecision as ProposalDecision
    from orchestrator.core.proposals import ProposalResponse as ProposalResponse
    from orchestrator.core.settings import TriggerConfig as TriggerConfig
    from orchestrator.core.tool import ToolCall as ToolCall

_HOMES = {
    "client.callbacks": ("auto_approve", "log_and_approve", "reject_all"),
    "cli.display.proposal_prompt": ("cli_prompt",),
    "core.context.config": ("OrchestratorConfig", "OrchestratorResult", "StepResult"),
    "core.settings": ("TriggerConfig",),
    "core.tool": ("ToolCall",),
    "client.client": ("Client",),
    "client.routing": ("Interaction", "Result", "get_next_interaction", "steps"),
    "core.proposals": (
        "AutonomyLevel",
        "OrchestratorProposal",
        "OrchestratorState",
        "ProposalDecision",
        "ProposalResponse",
    ),
    "core.errors": (
        "InputError",
        "InvalidInteraction",
        "InvalidState",
        "OrchestratorError",
        "Refused",
        "SessionComplete",
    ),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    """Imports a public name on first use. Every command imports this package, and most need none of the names."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
