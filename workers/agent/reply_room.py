"""How many tokens a reply is given: its `max_tokens`, which thinking counts against.

All of a reply's room is reserved from the budget. So unless the user has set it, it depends on what other calls leave.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from orchestrator.store.headroom import Headroom
from orchestrator.store.ledger import Cost
from workers.agent.abilities import longest_reply
from workers.agent.conversation import Conversation

SHORTEST_USEFUL = 4000
MODEST = 16_000
"""The room that a call may always ask for, and that every server is expected to take."""
USUAL = 64_000


@dataclass(frozen=True)
class Room:
    most: int
    least: int = SHORTEST_USEFUL
    """The least that is worth paying for, where the budget is short."""
    is_shared: bool = False
    """True if the call is to take no more than its share of the budget."""


def room_for(model: str, max_tokens: int | None, conversation: Conversation) -> Room:
    """The room for a conversation's next reply. Once one was cut off, it is all that the model allows."""
    known = longest_reply(model)
    longest = max_tokens or min(known or USUAL, conversation.room_limit or 10**9)
    if not conversation.cut_at:
        usual = min(longest, USUAL if known else MODEST)
        return Room(longest) if max_tokens else Room(usual, is_shared=usual > MODEST)
    # The same question with the same room would be cut off again, and paid for again.
    is_asked_again = conversation.cuts > 0 and conversation.cut_at < longest
    return Room(longest, min(2 * conversation.cut_at, longest) if is_asked_again else SHORTEST_USEFUL)


def fair_share(most: int, cost: Callable[[int], Cost], headrooms: Sequence[Headroom]) -> int:
    """The largest room, down to `MODEST`, whose cost leaves most of each cap to other calls.

    A lone call may take a quarter of what is free, and the share shrinks with each call under way.
    """

    def fits(wanted: Cost, free: Headroom) -> bool:
        shares = 4 + 2 * free.calls
        return wanted.nanodollars * shares <= free.nanodollars and wanted.tokens * shares <= free.tokens

    for room in range(most, MODEST, -8000):
        wanted = cost(room)
        if all(fits(wanted, free) for free in headrooms):
            return room
    return MODEST
