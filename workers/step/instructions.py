"""A repository's own instructions for agents, such as its AGENTS.md."""

from orchestrator.core.settings import INSTRUCTION_FILES
from workers.git.clone import Clone


def read_instructions(clone: Clone, tip: str) -> str:
    found = clone.read(tip, (name for name in INSTRUCTION_FILES if clone.files(tip).get(name, ("",))[0] != "120000"))
    return "\n\n".join(dict.fromkeys(each.decode("utf-8-sig", errors="replace") for each in found.values()))
