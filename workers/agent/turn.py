"""One model call: reserved before it is made, and settled in the same write that journals its reply."""

import random
import time
from typing import Any

from orchestrator.core.endings import Fault, Snooze
from orchestrator.core.errors import InputError
from orchestrator.core.settings import FILE, AgentSettings
from orchestrator.store import keys, ledger
from orchestrator.store.attempt import patiently
from orchestrator.store.ledger import NANO, Cap, Contended, Cost, Reservation, Settlement, Spent
from workers.agent import model, prices
from workers.agent.conversation import Conversation
from workers.step import Interrupted, Step

FRAMING_TOKENS = 1000
"""What the API adds to a request: its own prompt for tools, and the marks between messages."""
SHORTEST_USEFUL_REPLY = 4000
LONGEST_BACKOFF, LONGEST_RETRY_AFTER = 60, 900
UNREACHABLE_TRIES = 3
DAILY = "GREENLOOP_DAILY_USD"


class GaveUp(Exception):
    """The agent did not finish, and asking again in this conversation would not help."""


class Overflow(GaveUp):
    """A shorter conversation may still fit."""


def take_turn(
    step: Step, agent: str, settings: AgentSettings, conversation: Conversation, temperature: float | None = None
) -> None:
    request: dict[str, Any] = {
        "tools": conversation.opening["tools"],
        # The first breakpoint serves this agent's later steps; the second moves along with the conversation.
        "system": [{"type": "text", "text": conversation.opening["system"], "cache_control": {"type": "ephemeral"}}],
        "cache_control": {"type": "ephemeral"},
        "messages": conversation.history.compile(),
    }
    if settings.effort:
        request |= {"thinking": {"type": "adaptive"}, "output_config": {"effort": settings.effort}}
    if temperature is not None:
        request["temperature"] = temperature
    pay_for(step, agent, settings, conversation, request, conversation.most_input_tokens, {})


def pay_for(
    step: Step,
    agent: str,
    settings: AgentSettings,
    conversation: Conversation,
    request: dict[str, Any],
    most_input_tokens: int,
    headers: dict[str, str],
) -> model.Reply:
    store = step.attempt.store
    if step.spec.outside and settings.model == step.definition.model and not prices.is_known(settings.model):
        raise InputError(f"The job names the model {settings.model}, which has no known price and so no dollar cap.")
    if (wait := patiently(lambda: ledger.backoff_left(store, settings.model))) > 0:
        raise _snooze(f"{settings.model} is rate limited or overloaded.", wait)
    reservation, max_tokens = _reserve(step, settings, most_input_tokens + FRAMING_TOKENS)
    request = request | {"model": settings.model, "max_tokens": max_tokens}
    headers = headers | {"x-greenloop-agent": agent, "x-greenloop-session": step.session.id}
    answer = model.ask(request, headers, step.attempt.stop)
    paid = prices.cost(settings.model, answer.usage)
    if isinstance(answer, model.Reply):
        entry = {"kind": "reply", "content": answer.content, "stop_reason": answer.stop_reason, "usage": answer.usage}
        settled = Settlement(reservation, paid, paid.nanodollars, answer.usage)
        conversation.add(entry | {"usd": paid.nanodollars / NANO}, settle=settled)
        return answer
    charged = reservation.cost
    if answer.unseen_tokens is not None:
        charged = prices.cost(settings.model, answer.usage | {"output_tokens": min(answer.unseen_tokens, max_tokens)})
    conversation.add(
        {"kind": "lost", "text": answer.reason, "overflow": answer.cause == "too-long"},
        settle=Settlement(reservation, charged, paid.nanodollars, answer.usage),
    )
    raise _after(answer, step, settings.model, conversation.failures_in_a_row)


def _after(failure: model.NoReply, step: Step, name: str, in_a_row: int) -> Exception:
    store = step.attempt.store
    if failure.cause == "too-long":
        return Overflow(f"its conversation outgrew the model's window ({failure.reason})")
    if failure.cause == "refused":
        return Interrupted(Fault(reason=failure.reason, final=True))
    # An API that has answered this run before is only away. One that never has is probably a wrong address.
    if failure.cause == "unreachable" and in_a_row >= UNREACHABLE_TRIES:
        used = patiently(lambda: ledger.usage(store, step.session.run or step.session.id))
        if not used["output_tokens"]:
            return Interrupted(Fault(reason=f"{failure.reason}. Check ANTHROPIC_BASE_URL and the network.", final=True))
    wait = min(failure.retry_after or 0, LONGEST_RETRY_AFTER) or min(2 ** min(in_a_row, 10) / 4, LONGEST_BACKOFF)
    if failure.cause == "busy":
        patiently(lambda: ledger.back_off(store, name, wait))
    return _snooze(failure.reason, wait)


def _snooze(reason: str, seconds: float) -> Interrupted:
    return Interrupted(Snooze(why="backoff", reason=reason, seconds=seconds * random.uniform(1, 1.2)))


def _reserve(step: Step, settings: AgentSettings, input_tokens: int) -> tuple[Reservation, int]:
    """Near a cap, the reply is given less room rather than none."""
    max_tokens, caps = settings.max_tokens, _caps(step)
    while True:
        wanted = prices.most(settings.model, input_tokens, max_tokens)
        match step.attempt.reserve(wanted, caps):
            case Reservation() as reservation:
                return reservation, max_tokens
            case Contended():
                raise _snooze("The rest of the budget is reserved by other calls.", 0.5)
            case Spent(cap, left) if max_tokens <= SHORTEST_USEFUL_REPLY:
                raise Interrupted(_out_of_money(cap, left, wanted))
        max_tokens = max(SHORTEST_USEFUL_REPLY, max_tokens // 2)


def _caps(step: Step) -> list[Cap]:
    budget, session = step.context.settings.budget, step.session
    caps = [Cap(keys.ledger(session.run or session.id), "usd", budget.usd, budget.tokens)]
    if session.run:
        caps.append(Cap(keys.ledger(session.id), "task_usd", budget.task_usd))
    elif budget.task_usd is not None and budget.task_usd < budget.usd:
        # A session of chat's has no run, and so one ledger for both caps.
        caps = [Cap(keys.ledger(session.id), "task_usd", budget.task_usd, budget.tokens)]
    if (daily := step.machine.environment.daily_usd) is not None:
        caps.append(Cap(patiently(lambda: ledger.today(step.attempt.store)), DAILY, daily))
    return caps


def _out_of_money(cap: Cap, left: Cost, wanted: Cost) -> Snooze:
    if wanted.tokens > left.tokens:
        short = f"{max(left.tokens, 0):,} of {cap.tokens:,} tokens are left, and a call may take {wanted.tokens:,}"
        return Snooze(why="budget", reason=f"The budget is spent: {short}. Raise [budget] tokens in {FILE}.")
    rest, call = max(left.nanodollars, 0) / NANO, wanted.nanodollars / NANO
    short = f"${rest:.2f} of ${cap.usd:.2f} is left, and a call may cost ${call:.2f}"
    if cap.setting == DAILY:
        reason = f"Today's budget is spent: {short}. The work goes on at midnight UTC, or when {DAILY} is raised."
        return Snooze(why="budget", reason=reason, seconds=ledger.DAY - time.time() % ledger.DAY + 1)
    if cap.setting == "task_usd":
        return Snooze(
            why="task-budget", reason=f"This task's budget is spent: {short}. Raise [budget] task_usd in {FILE}."
        )
    return Snooze(why="budget", reason=f"The budget is spent: {short}. Raise [budget] usd in {FILE}.")
