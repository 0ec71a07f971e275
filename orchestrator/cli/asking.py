"""Puts a proposal to the person at the terminal."""

import json

from rich.console import Console
from rich.panel import Panel
from rich.prompt import Prompt
from rich.text import Text

from orchestrator.core.autonomy import (
    Fix,
    OrchestratorProposal,
    ProposalDecision,
    ProposalResponse,
    action_after,
    action_schema,
)
from orchestrator.core.errors import InputError
from orchestrator.core.text import tame


def wording(proposal: OrchestratorProposal) -> str:
    action = [f"{name.capitalize()}: {value}" for name, value in proposal.recommended_action.items() if name != "cause"]
    return "\n".join([proposal.reasoning, *action])


def cli_prompt(proposal: OrchestratorProposal, title: str = "") -> ProposalResponse | None:
    """None leaves it open, to be answered later."""
    console = Console(stderr=True)
    console.print(Panel(Text(tame(wording(proposal))), title=Text(tame(title or proposal.id)), border_style="yellow"))
    choices = ["approve", "reject", *(["modify"] if _changeable(proposal) else []), "later"]
    try:
        while True:
            typed = Prompt.ask(f"{', '.join(choices[:-1]).capitalize()} or later?", console=console).strip().lower()
            word = {"y": "approve", "yes": "approve", "n": "reject", "no": "reject"}.get(typed, typed)
            match [choice for choice in choices if word and choice.startswith(word)]:
                case ["approve"]:
                    return ProposalResponse(decision=ProposalDecision.APPROVED)
                case ["reject"]:
                    return ProposalResponse(decision=ProposalDecision.REJECTED)
                case ["modify"] if response := _modify(proposal, console):
                    return response
                case ["later"]:
                    return None
    except EOFError:
        return None


def _changeable(proposal: OrchestratorProposal) -> list[str]:
    return [name for name in action_schema(proposal).model_fields if name in proposal.recommended_action]


def _modify(proposal: OrchestratorProposal, console: Console) -> ProposalResponse | None:
    """Asks until the changes are valid. An empty line goes back."""
    in_words = action_schema(proposal) is Fix
    question = f"{'Your fix, or changes' if in_words else 'Changes'} as JSON ({', '.join(_changeable(proposal))})"
    while typed := Prompt.ask(question, console=console).strip():
        try:
            changes = {"fix": typed} if in_words and not typed.startswith("{") else json.loads(typed)
            if not (changes and isinstance(changes, dict)):
                raise InputError('Give a JSON object, as in {"name": "value"}.')
            response = ProposalResponse(decision=ProposalDecision.MODIFIED, modified_action=changes)
            action_after(proposal, response)
        except (json.JSONDecodeError, InputError) as error:
            said = str(error) if isinstance(error, InputError) else f"That is not JSON: {error}."
            console.print(Text(tame(said), style="red"))
        else:
            return response
    return None
