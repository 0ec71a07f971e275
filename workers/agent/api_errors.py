"""Classifies the errors of model calls by what can cure them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from workers.agent.providers import provider

Cause = Literal["busy", "broken", "unreachable", "too-long", "rejected", "refused", "abandoned"]
"""Why a call brought no reply.

Time cures the first three, and a shorter conversation cures `too-long`. `rejected` is one conversation's fault, so
another attempt may pass. `refused` is for a person to fix: the key, the address, a setting, the account. An `abandoned`
call was ended by greenloop. An error seldom shows which of `rejected` and `refused` it is, so a probe settles that.
"""

GATEWAY_FAILURES = (502, 504, *range(520, 528))
"""Statuses with which a gateway says that it has not heard from the API behind it."""

# An error in mid-stream comes with status 200, and only its type tells what it would have been.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
    "exceed_context_size_error": 400,
    # Bedrock's own.
    "validationException": 400,
    "throttlingException": 429,
    "serviceUnavailableException": 503,
}
_TRANSIENT = (408, 409, 425, 429, 499)
_PERMANENT = (501, 505, 506, 508, 510, 511)
_ABOUT_THE_CALLER = (401, 402, 407)

# Status 400 stands for all of the following, and gateways have no codes for them, so the words must do.
_CONTENT = re.compile(r"content[ _-]?(filter|policy|management)|moderation|guardrail")
_OVERFLOW = re.compile(
    r"(prompt|input|request|conversation|messages?) (is |are |was )?too (long|large)"
    r"|context[ _-]?(length|window|limit|size)"
    r"|max(imum)?[ _](context|(model|prompt|input|sequence)[ _](len|tokens))|too many (input|prompt) tokens"
    r"|(input|prompt)s?\W+(token|length)[^.]*(exceed|must be <)|exceed\w* (the )?(model\W?s? )?token limit"
    r"|reduce the length|exceeds? (the )?(available )?context"
)
_PERHAPS_OVERFLOW = re.compile(r"too long|too many tokens")
"""Words that mean an overflow with status 400, and a time-out or a rate limit with another."""
_ROOM = re.compile(
    r"max(imum)?[ _]?(new[ _]?|output[ _]?|completion[ _]?)?tokens"
    r"|(output|completion) tokens|in the (output|completion)"
)
_ACCOUNT = re.compile(
    r"credit balance|insufficient[ _](quota|credits|funds)|spend[ _]limit|budget[ _](has been )?exceeded"
    r"|specified (workspace )?api usage limits|(organization|account) (has been|is) (disabled|suspended)"
)


@dataclass(frozen=True)
class NoReply:
    """A model call that failed, and what it may have cost."""

    cause: Cause
    reason: str
    retry_after: float | None = None
    usage: dict[str, int] = field(default_factory=dict)
    """What the API had reported, if the reply had begun."""
    unseen_tokens: int | None = 0
    """The most output that may have been billed: 0 if the call never began, and None if nothing is known of it."""
    had_content: bool = False
    status: int | None = None
    said: str = ""
    """The server's own words, with its status."""

    @property
    def is_about_room(self) -> bool:
        """Whether the server turned the request down, for nothing, in words about its `max_tokens`."""
        is_lasting = self.cause in ("rejected", "too-long")
        return is_lasting and self.unseen_tokens == 0 and _ROOM.search(self.said.lower()) is not None

    @property
    def needs_a_probe(self) -> bool:
        """Whether this lasting failure could be either one conversation's or every request's."""
        if self.cause == "rejected":
            # A reply that began shows that the key, the model and the settings were taken.
            return not self.usage
        return self.cause == "refused" and self.status not in (None, *_ABOUT_THE_CALLER)


def classify_error(
    model: str, status: int, type: str, code: str, said: str, headers: Mapping[str, str], request_id: str = ""
) -> NoReply:
    """Classifies an error that the API or a gateway sent, as an HTTP status or in mid-stream."""
    advice = headers.get("x-should-retry")
    if status == 200:
        status, advice = _STATUS_OF_TYPE.get(type, 500), None
    said += request_id
    failure = _classify(model, status, type, code, said, advice, headers.get("retry-after", ""))
    return replace(failure, status=status, said=f"{status}: {said}")


def _classify(model: str, status: int, type: str, code: str, said: str, advice: str | None, after: str) -> NoReply:
    words, told = f"{said} {code} {type}".lower(), f"({status}: {said})"
    is_bad_request = status in (400, 422)
    if _ACCOUNT.search(words) or status == 402:
        return NoReply("refused", f"The API refused the account {told}.")
    if _CONTENT.search(words) and status in (400, 403, 422, 500):
        return NoReply("rejected", f"the API rejected its conversation {told}")
    # A gateway may pass an overflow on as an error of its own.
    overflows = (is_bad_request or status == 500) and _OVERFLOW.search(words)
    if status == 413 or overflows or (is_bad_request and ("context" in code or _PERHAPS_OVERFLOW.search(words))):
        return NoReply("too-long", said)
    if status in (401, 403):
        return NoReply("refused", f"The API refused the key {told}. Check {provider().credentials}.")
    if status == 404 and (model.lower() in words or re.search(r"model|deployment", words)):
        cure = f"Check --model, `model` and [agents] in greenloop.toml, and {provider().address}."
        return NoReply("refused", f'The API has no model "{model}" {told}. {cure}')
    if status == 404:
        cure = f'Check {provider().address}, and that it serves "{model}".'
        return NoReply("refused", f"The Messages API was not found at this address {told}. {cure}")
    passes = status in _TRANSIENT or (status >= 500 and status not in _PERMANENT)
    if advice == "true" or (passes and advice != "false"):
        busy = status in (429, 529) or type in ("overloaded_error", "rate_limit_error")
        retry_after = float(after) if after.replace(".", "", 1).isdecimal() else None
        return NoReply("busy" if busy else "broken", f"The API said {type or status}: {said}", retry_after)
    if is_bad_request or status == 500:
        return NoReply("rejected", f"the API rejected its conversation {told}")
    return NoReply("refused", f"The API refused the request {told}. Check {provider().address}, and any proxy.")
