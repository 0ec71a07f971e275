"""Puts a proposal to the person at the terminal."""

from rich.console import Console
from rich.panel import Panel
from rich.prompt import Prompt
from rich.text import Text

from orchestrator.cli.output import tame
from orchestrator.core.autonomy import OrchestratorProposal, ProposalDecision, ProposalResponse


def wording(proposal: OrchestratorProposal) -> str:
    action = [f"{name.capitalize()}: {value}" for name, value in proposal.recommended_action.items() if name != "cause"]
    return "\n".join([proposal.reasoning, *action])


def cli_prompt(proposal: OrchestratorProposal, title: str = "") -> ProposalResponse | None:
    """None leaves it open, to be answered later."""
    console = Console(stderr=True)
    console.print(Panel(Text(tame(wording(proposal))), title=Text(tame(title or proposal.id)), border_style="yellow"))
    choices = ["approve", "reject", *(["modify"] if "fix" in proposal.recommended_action else []), "later"]
    try:
        while True:
            typed = Prompt.ask(f"{', '.join(choices[:-1]).capitalize()} or later?", console=console).strip().lower()
            word = {"y": "approve", "yes": "approve", "n": "reject", "no": "reject"}.get(typed, typed)
            match [choice for choice in choices if word and choice.startswith(word)]:
                case ["approve"]:
                    return ProposalResponse(decision=ProposalDecision.APPROVED)
                case ["reject"]:
                    return ProposalResponse(decision=ProposalDecision.REJECTED)
                case ["modify"] if fix := Prompt.ask("Your fix", console=console).strip():
                    return ProposalResponse(decision=ProposalDecision.MODIFIED, modified_action={"fix": fix})
                case ["later"]:
                    return None
    except EOFError:
        return None
