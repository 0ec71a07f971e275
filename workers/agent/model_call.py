"""One paid model call. Its cost is reserved first, and settled in the same write that journals the reply."""

import os
import random
import time
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import to_json

from orchestrator.core.accounts import account_of
from orchestrator.core.context.history import Entry
from orchestrator.core.endings import Fault, Shortfall, Snooze
from orchestrator.core.errors import InputError
from orchestrator.core.settings import FILE, AgentSettings
from orchestrator.store import keys, ledger
from orchestrator.store.attempt import Superseded, retry_outages
from orchestrator.store.headroom import headrooms
from orchestrator.store.ledger import INPUT_KINDS, NANO, Cap, Contended, Cost, Reservation, Settlement, Spent
from workers.agent import model, prices, prompt_cache
from workers.agent.abilities import fitted
from workers.agent.api_errors import NoReply
from workers.agent.conversation import Conversation
from workers.agent.prices import Tariff
from workers.agent.providers import provider
from workers.agent.reply_room import MODEST, Room, fair_share, room_for
from workers.step.context import Interrupted, StepContext

FRAMING_TOKENS = 1000
"""What the API adds to a request: its own prompt for tools, and the marks between messages."""
LONGEST_BACKOFF, LONGEST_RETRY_AFTER = 60, 900
LONGEST_BILLED_BACKOFF = 3600
"""After failures that cost money the wait grows faster and further, so that a night holds few of them."""
LONGEST_PROBE_BACKOFF = 900
UNREACHABLE_TRIES, CUT_TRIES, UNANSWERED_TRIES, REJECTED_TASKS = 3, 4, 6, 3
PROBE_MESSAGES = [{"role": "user", "content": "This is a test of the connection. Reply with OK, and use no tool."}]
PROBE_TOKENS = 16
"""The smallest `max_tokens` that every provider takes."""
DAILY = "GREENLOOP_DAILY_USD"


class GaveUp(Exception):
    """The agent did not finish, and asking again in this conversation would not help."""


class Overflow(GaveUp):
    """The conversation is too long for the model's window. A shorter one may still fit."""


class Futile(GaveUp):
    """Another attempt at the step would end in the same way, and be paid for again."""


class RequestRejected(GaveUp):
    """The API will not answer this conversation, though it may answer another."""


@dataclass(frozen=True)
class _Caller:
    """Sends a step's requests to one model, each under a reservation of its own."""

    step: StepContext
    name: str
    tariff: Tariff
    headers: dict[str, str]

    def send(
        self, request: dict[str, Any], input_tokens: int, room: Room
    ) -> tuple[model.ModelReply | NoReply, Settlement, int]:
        """Returns the answer, the settlement that is still to be written, and the `max_tokens` that was sent."""
        reservation, max_tokens = _reserve(self.step, self.tariff, input_tokens, room)
        request = fitted(request, self.name) | {"model": provider().id_of(self.name), "max_tokens": max_tokens}
        answer = model.ask(request, self.headers, self.step.attempt.stop)
        charged = _most_billed(answer, self.tariff, input_tokens, max_tokens)
        return (
            answer,
            Settlement(reservation, charged, self.tariff.cost(answer.usage).nanodollars, answer.usage),
            max_tokens,
        )

    def probe(self, settings: dict[str, Any], max_tokens: int) -> NoReply | None:
        """Sends a request that holds no conversation, and returns its failure, if any. It is paid for as any other."""
        request = settings | {"messages": PROBE_MESSAGES}
        input_tokens = len(to_json(request)) + (FRAMING_TOKENS if settings else 0)
        prober = replace(self, headers=self.headers | {"x-greenloop-probe": "1"})
        answer, settled, _ = prober.send(request, input_tokens, Room(max_tokens))
        retry_outages(lambda: ledger.settle(self.step.attempt.store, settled))
        if isinstance(answer, model.ModelReply):
            return None
        if answer.cause == "abandoned":
            raise Superseded
        return answer


def try_model(step: StepContext, name: str) -> NoReply | None:
    """Sends a model the smallest request that there is, and returns its failure, if any."""
    tariff = prices.tariff(name, step.context.settings, step.spec, step.machine.policy)
    headers = {"x-greenloop-agent": step.definition.agent, "x-greenloop-session": step.session.id}
    return _Caller(step, name, tariff, headers).probe({}, PROBE_TOKENS)


def take_turn(step: StepContext, agent: str, settings: AgentSettings, conversation: Conversation) -> None:
    """Asks the model for the conversation's next reply, which is added to the conversation."""
    mark = prompt_cache.cache_control(step, conversation.opening["tools"])
    request: dict[str, Any] = {
        "tools": conversation.opening["tools"],
        # The first breakpoint serves this agent's later steps; the second moves along with the conversation.
        "system": [{"type": "text", "text": conversation.opening["system"], "cache_control": mark}],
        "cache_control": mark,
        "messages": conversation.history.compile(),
    }
    if settings.effort:
        request |= {"thinking": {"type": "adaptive"}, "output_config": {"effort": settings.effort}}
    call_model(step, agent, settings, conversation, request, conversation.most_input_tokens, {})


def call_model(
    step: StepContext,
    agent: str,
    settings: AgentSettings,
    conversation: Conversation,
    request: dict[str, Any],
    most_input_tokens: int,
    headers: dict[str, str],
) -> model.ModelReply:
    """Reserves the most that a request can cost, sends it, and journals the reply.

    With no reply it raises `GaveUp`, or `Interrupted` to have the step retried later or stopped.
    """
    name, input_tokens = settings.model, most_input_tokens + FRAMING_TOKENS
    tariff = prices.tariff(name, step.context.settings, step.spec, step.machine.policy)
    if step.spec.outside and name == step.definition.model and tariff.is_a_guess:
        raise InputError(f"The job names the model {name}, which has no known price. GREENLOOP_PRICES can give one.")
    headers = headers | {"x-greenloop-agent": agent, "x-greenloop-session": step.session.id}
    caller = _Caller(step, name, prompt_cache.priced(tariff, request), headers)
    _await_the_api(caller, conversation)
    answer, settled, room = caller.send(request, input_tokens, room_for(name, settings.max_tokens, conversation))
    if isinstance(answer, NoReply) and answer.is_about_room and not settings.max_tokens and room > MODEST:
        # The room was greenloop's own choice, and this server's limit or window is smaller than the model's.
        conversation.add({"kind": "lost", "text": answer.reason, "room_limit": max(room // 2, MODEST)}, settle=settled)
        raise _snooze(f"{name} is asked again, for a shorter reply.", 0)
    if isinstance(answer, model.ModelReply):
        settled = replace(settled, replied=name)
    try:
        if isinstance(answer, NoReply) and answer.cause == "abandoned":
            raise Superseded
        conversation.add(_entry(answer, settled.paid, room), settle=settled)
    except Superseded:
        retry_outages(lambda: ledger.settle(step.attempt.store, settled))
        raise
    if isinstance(answer, NoReply):
        if answer.needs_a_probe:
            answer = _attribute(answer, caller.probe(request, room), name)
        raise _reaction_to(answer, step, name, conversation)
    return answer


def _attribute(failure: NoReply, probed: NoReply | None, name: str) -> NoReply:
    """Decides whose fault a lasting failure is, from how the same request fared without its conversation."""
    if probed is None or probed.cause == "too-long" or (probed.cause == "rejected" and probed.usage):
        return replace(failure, cause="rejected", reason=f"the API rejected its conversation ({failure.said})")
    if probed.cause == "rejected":
        cure = f"Check `model` and [agents] in {FILE}."
        reason = f'The API refused even a minimal request for "{name}" ({probed.said}). {cure}'
        return replace(probed, cause="refused", reason=reason)
    # A probe that met a passing failure has settled nothing, and the call is tried again.
    return probed if failure.unseen_tokens == 0 else replace(probed, unseen_tokens=failure.unseen_tokens)


def _await_the_api(caller: _Caller, conversation: Conversation) -> None:
    """Puts the step off while the model is rate limited, or while the API is not answering."""
    step, name = caller.step, caller.name
    if (wait := retry_outages(lambda: ledger.backoff_left(step.attempt.store, _rate_limit_key(step, name)))) > 0:
        raise _snooze(f"{name} is rate limited or overloaded.", wait)
    # A call that goes unanswered may be billed, so after one of those only a tiny one is risked.
    if not any(each.get("billed") == "unanswered" for each in conversation.lost):
        return
    failure = caller.probe({}, PROBE_TOKENS)
    # An API that finds fault with the probe itself is there.
    if failure is None or failure.cause in ("rejected", "too-long"):
        return
    if failure.cause == "refused" and failure.status in (200, 404):
        # A gateway with nothing behind it answers with a page of its own.
        failure = replace(failure, cause="unreachable", reason=f"The API is still not answering ({failure.said})")
    longest = LONGEST_BACKOFF if failure.unseen_tokens == 0 else LONGEST_PROBE_BACKOFF
    failure = replace(failure, unseen_tokens=0)
    conversation.add(_entry(failure, 0))
    raise _reaction_to(failure, step, name, conversation, longest)


def _rate_limit_key(step: StepContext, name: str) -> str:
    """The key under which a rate limit is noted: the model and, in local mode, the command's account."""
    environment = step.machine.environment
    if not environment.is_embedded:
        return name
    return f"{name}:{environment.fingerprint(account_of(os.environ))}"


def _most_billed(answer: model.ModelReply | NoReply, tariff: Tariff, input_tokens: int, max_tokens: int) -> Cost:
    """An upper bound on a call's cost: the counts that the API reported, and the worst case for the rest."""
    if isinstance(answer, model.ModelReply):
        output = answer.usage["output_tokens"]
        # A stream opens with a count of 1, which stays where a gateway never sends the real one.
        if output <= 1:
            hides_thinking = any("thinking" in block["type"] for block in answer.content)
            output = max_tokens if hides_thinking else min(len(to_json(answer.content)), max_tokens)
    elif answer.unseen_tokens == 0:
        return Cost()
    else:
        output = min(answer.unseen_tokens or max_tokens, max_tokens)
    if any(map(answer.usage.get, INPUT_KINDS)):
        return tariff.cost(answer.usage | {"output_tokens": output})
    return tariff.most(input_tokens, output)


def _entry(answer: model.ModelReply | NoReply, paid: int, room: int = 0) -> Entry:
    if isinstance(answer, model.ModelReply):
        content = list(answer.content)
        # The API may refuse a message that ends in thinking, and every later request would hold it.
        while content and "thinking" in content[-1]["type"]:
            content.pop()
        said = {"content": content, "stop_reason": answer.stop_reason, "usage": answer.usage, "usd": paid / NANO}
        said |= {"cut_at": room} if answer.stop_reason == "max_tokens" else {}
        return {"kind": "reply", **said} | ({"refusal": answer.refusal} if answer.refusal else {})
    entry = {"kind": "lost", "text": answer.reason, "overflow": answer.cause == "too-long"}
    if answer.unseen_tokens == 0:
        return entry
    if answer.usage and answer.cause != "broken":
        return entry | {"billed": "begun"}
    return entry | {"billed": "cut" if answer.had_content else "unanswered"}


def _reaction_to(
    failure: NoReply, step: StepContext, name: str, conversation: Conversation, longest: float = LONGEST_BACKOFF
) -> Exception:
    """The exception that a failed call leads to: give up, stop the run, or retry after a back-off."""
    store, run, in_a_row = step.attempt.store, step.session.run or step.session.id, conversation.failures_in_a_row
    billed = [each["billed"] for each in conversation.lost if "billed" in each]
    if failure.cause == "too-long":
        return Overflow(f"its conversation outgrew the model's window ({failure.reason})")
    if failure.cause == "refused":
        return _stop(failure.reason)
    if failure.cause == "rejected":
        # When the first request of one task after another is rejected, the fault is not in the tasks.
        count = (
            0
            if conversation.turns
            else retry_outages(lambda: ledger.count_rejection(store, run, name, step.session.id))
        )
        if count >= REJECTED_TASKS:
            return _stop(f"{name} has taken no request of the last {count} tasks. In this one, {failure.reason}.")
        return RequestRejected(failure.reason)
    if billed.count("cut") >= CUT_TRIES:
        return RequestRejected(f"its reply broke off {CUT_TRIES} times in a row ({failure.reason})")
    if (unanswered := billed.count("unanswered")) >= UNANSWERED_TRIES:
        return RequestRejected(
            f"it went unanswered {unanswered} times, while the API answered probes ({failure.reason})"
        )
    # An API that has answered this run before is only away. One that never has is probably a wrong address.
    gone = failure.cause == "unreachable" and in_a_row >= UNREACHABLE_TRIES
    if gone and not retry_outages(lambda: ledger.has_replies(store, run)):
        return _stop(f"{failure.reason}. Check {provider().address} and the network.")
    wait = min(failure.retry_after or 0, LONGEST_RETRY_AFTER) or min(2 ** min(in_a_row, 12) / 4, longest)
    if failure.cause == "busy":
        retry_outages(lambda: ledger.back_off(store, _rate_limit_key(step, name), wait))
    if failure.unseen_tokens != 0:
        # Each unanswered call but the first followed a probe that passed, so probes cannot tell when to try again.
        grown = max(4 ** min(len(billed), 10) / 8, 30.0 ** (unanswered - 1))
        wait = max(wait, min(grown, LONGEST_BILLED_BACKOFF))
    return _snooze(failure.reason, wait)


def _stop(reason: str) -> Interrupted:
    return Interrupted(Fault(reason=reason, final=True))


def _snooze(reason: str, seconds: float) -> Interrupted:
    return Interrupted(Snooze(why="backoff", reason=reason, seconds=seconds * random.uniform(1, 1.2)))


def _reserve(step: StepContext, tariff: Tariff, input_tokens: int, room: Room) -> tuple[Reservation, int]:
    """Reserves a call's cost against every cap, and returns the reservation and the reply's `max_tokens`.

    Near a cap, the reply is given less room rather than none.
    """
    caps, max_tokens = _caps(step), room.most
    if room.is_shared:
        # A task makes one call at a time, so its own cap is not shared.
        shared = [cap for cap in caps if cap.setting != "task_usd" and cap.usd is not None]
        free = retry_outages(lambda: headrooms(step.attempt.store, shared))
        max_tokens = fair_share(max_tokens, lambda tokens: tariff.most(input_tokens, tokens), free)
    while True:
        wanted = tariff.most(input_tokens, max_tokens)
        match step.attempt.reserve(wanted, caps):
            case Reservation() as reservation:
                return reservation, max_tokens
            case Contended() if not (room.is_shared and max_tokens > MODEST):
                raise _snooze("The rest of the budget is reserved by other calls.", 0.5)
            case Spent(cap, left) if max_tokens <= room.least:
                raise Interrupted(_out_of_money(step, cap, left, wanted))
        max_tokens = max(room.least, max_tokens // 2)


def _caps(step: StepContext) -> list[Cap]:
    budget, session, environment = step.context.settings.budget, step.session, step.machine.environment
    if environment.is_embedded:
        # The run may have been prepared by another command's engine, under other caps.
        budget = step.machine.policy.within_caps(step.spec, budget)
    caps = [Cap(keys.ledger(session.run or session.id), "usd", budget.usd, budget.tokens)]
    if session.run:
        caps.append(Cap(keys.ledger(session.id), "task_usd", budget.task_usd))
    elif budget.task_usd is not None and budget.task_usd < budget.usd:
        # A session of chat's has no run, and so one ledger for both caps.
        caps = [Cap(keys.ledger(session.id), "task_usd", budget.task_usd, budget.tokens)]
    # What a local command with no daily cap spends counts against the cap of another.
    if environment.daily_usd is not None or environment.is_embedded:
        caps.append(Cap(retry_outages(lambda: ledger.today(step.attempt.store)), DAILY, environment.daily_usd))
    return caps


def _out_of_money(step: StepContext, cap: Cap, left: Cost, wanted: Cost) -> Snooze:
    most = step.machine.environment.most_for(step.spec.outside)
    if cap.tokens is not None and wanted.tokens > left.tokens:
        short = f"{max(left.tokens, 0):,} of {cap.tokens:,} tokens are left, and a call may take {wanted.tokens:,}"
        needed = cap.tokens - left.tokens + wanted.tokens
        return _at_the_runs_cap(
            short, Shortfall(setting="tokens", cap=cap.tokens, needed=needed, most=most.get("tokens"))
        )
    assert cap.usd is not None
    rest, call = left.nanodollars / NANO, wanted.nanodollars / NANO
    short = f"${max(rest, 0):.2f} of ${cap.usd:.2f} is left, and a call may cost ${call:.2f}"
    found = Shortfall(setting="usd", cap=cap.usd, needed=cap.usd - rest + call)
    if cap.setting == DAILY:
        reason = f"Today's budget is spent: {short}. The work goes on at midnight UTC, or when {DAILY} is raised."
        seconds = ledger.DAY - time.time() % ledger.DAY + 1
        return Snooze(why="budget", reason=reason, seconds=seconds, shortfall=found.but(setting="daily_usd"))
    if cap.setting == "task_usd":
        reason = f"This task's budget is spent: {short}. Raise [budget] task_usd in {FILE}."
        return Snooze(why="task-budget", reason=reason, shortfall=found.but(setting="task_usd"))
    return _at_the_runs_cap(short, found.but(most=most.get("usd")))


def _at_the_runs_cap(short: str, found: Shortfall) -> Snooze:
    cure = f"Raise [budget] {found.setting} in {FILE}{', or --budget' * (found.setting == 'usd')}."
    if found.most is not None and found.cap >= found.most:
        cure = f"That is the worker's own limit. Raise its GREENLOOP_MAX_{found.setting.upper()}."
    return Snooze(why="budget", reason=f"The budget is spent: {short}. {cure}", shortfall=found)
