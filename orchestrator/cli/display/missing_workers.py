"""The warning for work that waits for a worker or an orchestrator that is not running."""

from orchestrator.views.fleet import ORCHESTRATOR

UNSERVED_SECONDS = 5


def unserved_warning(roles: list[str]) -> str:
    lines = []
    if agents := [role for role in roles if role != ORCHESTRATOR]:
        lines.append(f"No worker serves {', '.join(agents)}. Start one: greenloop worker --agents {','.join(agents)}")
    if ORCHESTRATOR in roles:
        lines.append("No orchestrator is running. Start one: greenloop orchestrator")
    return "\n".join(lines)
