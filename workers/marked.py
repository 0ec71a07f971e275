"""The marks on a branch. Each landing adds a commit, so all before it are not read again."""

from dataclasses import dataclass
from functools import lru_cache

from orchestrator.core import trailers
from orchestrator.core.trailers import Marked
from workers.workspace.clone import Clone


@dataclass
class _Memory:
    last: tuple[str, tuple[Marked, ...]] | None = None


def marked_since(clone: Clone, base: str, tip: str) -> tuple[Marked, ...] | None:
    """Oldest first. None if `tip` has no commit that `base` lacks."""
    if tip == base:
        return None
    memory = _memory(clone, base)
    known, earlier = memory.last or (base, ())
    if known == tip:
        return earlier
    # After a merge or a rewrite, the order of the marks could depend on what this worker happened to have read.
    if clone.git.text("rev-parse", f"{tip}^@") != known:
        known, earlier = base, ()
    if not (log := clone.git(*trailers.LOG_ARGUMENTS, f"{known}..{tip}")):
        return None
    marked = (*earlier, *trailers.read(log.decode(errors="replace")))
    memory.last = tip, marked
    return marked


@lru_cache(16)
def _memory(clone: Clone, base: str) -> _Memory:
    return _Memory()
