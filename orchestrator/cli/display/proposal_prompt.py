"""Puts a proposal to the person at the terminal."""

import json
from collections.abc import Callable
from contextlib import suppress

from pydantic import JsonValue
from rich.console import Console
from rich.panel import Panel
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

ReadLine = Callable[[str], str]
"""Shows a prompt, and returns the line that is typed. Raises `EOFError` at the end of input."""
_APPROVE, _REJECT, _MODIFY = ProposalDecision.APPROVED, ProposalDecision.REJECTED, ProposalDecision.MODIFIED
_SKIP_OR_REPLAN = "skip: the agents leave it to you, and its box stays open\nreplan: the agents plan it again"


def proposal_text(proposal: OrchestratorProposal) -> str:
    if questions_in(proposal):
        return f"{proposal.reasoning}\nAnswer with: greenloop approve {proposal.id} --reason TEXT"
    if proposal.sets_aside:
        return proposal.reasoning
    action = [f"{name.capitalize()}: {value}" for name, value in proposal.recommended_action.items() if name != "cause"]
    return "\n".join([proposal.reasoning, *action])


def cli_prompt(proposal: OrchestratorProposal, title: str = "") -> ProposalResponse | None:
    """Asks for a decision on a proposal. Returns None to leave it open, to be answered later."""
    console = Console(stderr=True)
    return ask_about(proposal, title, console, lambda prompt: console.input(Text(prompt)))


def ask_about(proposal: OrchestratorProposal, title: str, console: Console, read: ReadLine) -> ProposalResponse | None:
    if questions := questions_in(proposal):
        return _answers(questions, console, read)
    console.print(
        Panel(Text(printable(_in_full(proposal))), title=Text(printable(title or proposal.id)), border_style="yellow")
    )
    choices = _choices(proposal)
    with suppress(EOFError):
        while True:
            typed = read(f"{', '.join(choices).capitalize()} or later? ").strip().lower()
            word = {"y": "approve", "yes": "approve", "n": "reject", "no": "reject"}.get(typed, typed)
            match [choice for choice in (*choices, "later") if word and choice.startswith(word)]:
                case ["later"]:
                    break
                case [choice] if choices[choice] is not _MODIFY:
                    return ProposalResponse(decision=choices[choice])
                case [_] if response := _modify(proposal, console, read):
                    return response
    return None


def _choices(proposal: OrchestratorProposal) -> dict[str, ProposalDecision]:
    """The word for each answer that a person may give."""
    if proposal.sets_aside:
        return {"skip": _APPROVE, "replan": _REJECT}
    return {"approve": _APPROVE, "reject": _REJECT} | ({"modify": _MODIFY} if _changeable(proposal) else {})


def _answers(questions: list[str], console: Console, read: ReadLine) -> ProposalResponse:
    """Asks the planner's questions one by one."""
    console.print(f"\nThe planner has {plural(len(questions), 'question')}. An empty line leaves one to it.")
    answers = []
    with suppress(EOFError):
        for number, question in enumerate(questions, 1):
            console.print(Text(printable(f"\n{number}. {question}"), style="bold"))
            if typed := read("> ").strip():
                answers.append(f"{number}. {typed.encode(errors='replace').decode()}")
    return ProposalResponse(decision=_APPROVE, reason="\n".join(answers))


def _in_full(proposal: OrchestratorProposal) -> str:
    if proposal.sets_aside:
        return f"{proposal.reasoning}\n\n{_SKIP_OR_REPLAN}"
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


def _modify(proposal: OrchestratorProposal, console: Console, read: ReadLine) -> ProposalResponse | None:
    """Asks until the changes are valid. An empty line goes back."""
    in_words = action_schema(proposal) is Fix
    question = f"{'Your fix, or changes' if in_words else 'Changes'} as JSON ({', '.join(_changeable(proposal))})"
    while typed := read(f"{question}: ").strip():
        try:
            changes: dict[str, JsonValue] = {"fix": typed} if in_words and typed[0] != "{" else read_changes(typed)
            response = ProposalResponse(decision=_MODIFY, modified_action=changes)
            action_after(proposal, response)
        except InputError as error:
            console.print(Text(printable(str(error)), style="red"))
        else:
            return response
    return None
