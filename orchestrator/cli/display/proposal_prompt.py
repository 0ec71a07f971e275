"""Puts a proposal to the person at the terminal."""

import json
from contextlib import suppress

from pydantic import JsonValue
from rich.console import Console
from rich.panel import Panel
from rich.prompt import Prompt
from rich.text import Text

from orchestrator.core.errors import InputError
from orchestrator.core.plans import questions_in
from orchestrator.core.proposals import (
    Fix,
    OrchestratorProposal,
    ProposalDecision,
    ProposalResponse,
    action_after,
    action_schema,
)
from orchestrator.core.text import clip, plural, printable


def proposal_text(proposal: OrchestratorProposal) -> str:
    if questions_in(proposal):
        return f"{proposal.reasoning}\nAnswer with: greenloop approve {proposal.id} --reason TEXT"
    action = [f"{name.capitalize()}: {value}" for name, value in proposal.recommended_action.items() if name != "cause"]
    return "\n".join([proposal.reasoning, *action])


def cli_prompt(proposal: OrchestratorProposal, title: str = "") -> ProposalResponse | None:
    """Asks for a decision on a proposal. Returns None to leave it open, to be answered later."""
    console = Console(stderr=True)
    if questions := questions_in(proposal):
        return _answers(questions, console)
    console.print(
        Panel(Text(printable(_in_full(proposal))), title=Text(printable(title or proposal.id)), border_style="yellow")
    )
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


def _answers(questions: list[str], console: Console) -> ProposalResponse:
    """Asks the planner's questions one by one."""
    console.print(f"\nThe planner has {plural(len(questions), 'question')}. An empty line leaves one to it.")
    answers = []
    with suppress(EOFError):
        for number, question in enumerate(questions, 1):
            console.print(Text(printable(f"\n{number}. {question}"), style="bold"))
            if typed := console.input("> ").strip():
                answers.append(f"{number}. {typed.encode(errors='replace').decode()}")
    return ProposalResponse(decision=ProposalDecision.APPROVED, reason="\n".join(answers))


def _in_full(proposal: OrchestratorProposal) -> str:
    context = clip(proposal.context_summary, 2000)
    lines = [f"Context: {context}"] if context and context not in proposal.reasoning else []
    for other in proposal.alternatives:
        said = (str(value) if name == "action" else f"{name}: {value}" for name, value in other.items())
        lines.append(f"Or: {', '.join(said)}")
    return "\n".join([proposal_text(proposal), *lines])


def read_changes(typed: str) -> dict[str, JsonValue]:
    try:
        changes = json.loads(typed)
    except (ValueError, RecursionError) as error:
        raise InputError(f"That is not JSON: {error}.") from None
    if not (changes and isinstance(changes, dict)):
        raise InputError('Give a JSON object, as in {"name": "value"}.')
    return changes


def _changeable(proposal: OrchestratorProposal) -> list[str]:
    return [name for name in action_schema(proposal).model_fields if name in proposal.recommended_action]


def _modify(proposal: OrchestratorProposal, console: Console) -> ProposalResponse | None:
    """Asks until the changes are valid. An empty line goes back."""
    in_words = action_schema(proposal) is Fix
    question = f"{'Your fix, or changes' if in_words else 'Changes'} as JSON ({', '.join(_changeable(proposal))})"
    while typed := Prompt.ask(question, console=console).strip():
        try:
            changes: dict[str, JsonValue] = {"fix": typed} if in_words and typed[0] != "{" else read_changes(typed)
            response = ProposalResponse(decision=ProposalDecision.MODIFIED, modified_action=changes)
            action_after(proposal, response)
        except InputError as error:
            console.print(Text(printable(str(error)), style="red"))
        else:
            return response
    return None
