"""The pure state machine of `greenloop chat`: an event goes in, and the next state and its actions come out."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Literal, assert_never

from orchestrator.cli.chat.answers import read_answer, says_stop

Executor = Literal["claude", "tdd"]
_EXECUTORS = {"claude": "claude (Claude Code; not proven by tests)", "tdd": "tdd (tests first, then the code)"}
_CHOICES = 'Say "continue" to build on the last session, "new" to start afresh, or "no" to do nothing.'
NOTHING_RUNS = "Nothing is running."


class ChatPhase(Enum):
    IDLE = auto()
    ROUTING = auto()
    CONFIRMING_EXECUTOR = auto()
    EXECUTOR_RUNNING = auto()
    SUMMARIZING = auto()


@dataclass(frozen=True)
class ChatRequest:
    text: str
    executor: Executor


@dataclass(frozen=True)
class Earlier:
    """The last session in this repository, which a new request may continue."""

    id: str
    summary: str
    age: float


@dataclass(frozen=True)
class ChatState:
    state: ChatPhase = ChatPhase.IDLE
    running: str | None = None
    request: ChatRequest | None = None
    """The request that awaits confirmation, now or once the running work has ended."""
    earlier: Earlier | None = None


@dataclass(frozen=True)
class Heard:
    text: str


@dataclass(frozen=True)
class Routed:
    intent: Literal["launch", "status", "stop", "unclear"]
    request: ChatRequest | None = None
    earlier: Earlier | None = None
    obstacle: str = ""
    """Why Claude Code cannot run."""


@dataclass(frozen=True)
class Launched:
    id: str


@dataclass(frozen=True)
class Told:
    """Text for the person: a summary, or why the last request could not be met."""

    text: str


@dataclass(frozen=True)
class WorkEnded:
    how: str
    session: Earlier


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class AskRouter:
    text: str


@dataclass(frozen=True)
class StartWork:
    request: ChatRequest
    resume: str | None


@dataclass(frozen=True)
class Summarize:
    id: str


@dataclass(frozen=True)
class Cancel:
    id: str | None
    """The running session. With None, the last one is cancelled if it is held up, as it could wake by itself."""


ChatEvent = Heard | Routed | Launched | Told | WorkEnded
ChatAction = Say | AskRouter | StartWork | Summarize | Cancel
Transition = tuple[ChatState, list[ChatAction]]


def converse(now: ChatState, event: ChatEvent) -> Transition:
    """The transition function."""
    match event:
        case Heard(text) if not text.strip():
            return now, []
        case Heard(text) if now.state is ChatPhase.CONFIRMING_EXECUTOR:
            return _confirm(now, text)
        case Heard(text):
            return _stop(now) if says_stop(text) else (replace(now, state=ChatPhase.ROUTING), [AskRouter(text.strip())])
        case Routed():
            return _follow(now, event)
        case Launched(id):
            return ChatState(ChatPhase.EXECUTOR_RUNNING, id), [Say(f"Started session {id}.")]
        case Told(text):
            return _listening(now), [Say(text)]
        case WorkEnded(how, session):
            if now.request is None:
                return ChatState(), [Say(how)]
            asking, question = _ask(now.request, session)
            return asking, [Say(how), *question]
        case _:
            assert_never(event)


def ago(seconds: float) -> str:
    hours, minutes = divmod(max(0, int(seconds)) // 60, 60)
    if hours >= 48:
        return f"{hours // 24} days ago"
    return f"{hours}h {minutes}m ago" if hours else f"{minutes}m ago" if minutes else "just now"


def _follow(now: ChatState, routed: Routed) -> Transition:
    if routed.intent == "stop":
        return _stop(now)
    if routed.intent == "status":
        if id := now.running or (routed.earlier and routed.earlier.id):
            return replace(now, state=ChatPhase.SUMMARIZING), [Summarize(id)]
        return _listening(now), [Say(f"{NOTHING_RUNS} There has been no session in this repository.")]
    if routed.intent == "unclear" or (request := routed.request) is None:
        return _listening(now), [Say("I could not understand that. Say what you want done, or ask how it is going.")]
    first: list[ChatAction] = []
    if routed.obstacle:
        request, first = replace(request, executor="tdd"), [Say(f"{routed.obstacle} I can use tdd instead.")]
    if now.running:
        later = f'Session {now.running} is still running. I will ask about "{request.text}" when it has ended.'
        dropped = f' That replaces "{now.request.text}".' if now.request else ""
        return _listening(replace(now, request=request)), [*first, Say(later + dropped)]
    asking, question = _ask(request, routed.earlier)
    return asking, [*first, *question]


def _ask(request: ChatRequest, earlier: Earlier | None) -> Transition:
    question = f'Run "{request.text}" with {_EXECUTORS[request.executor]}?'
    if earlier:
        question += f" The last session: {earlier.summary.rstrip('.')}, {ago(earlier.age)}. Continue, new or no?"
    else:
        question += " Yes or no?"
    return ChatState(ChatPhase.CONFIRMING_EXECUTOR, None, request, earlier), [Say(question)]


def _confirm(now: ChatState, text: str) -> Transition:
    assert now.request
    running = ChatState(ChatPhase.EXECUTOR_RUNNING)
    match read_answer(text), now.earlier:
        case "no", _:
            return ChatState(), [Say("All right, nothing was started.")]
        case ("new", _) | ("yes", None):
            return running, [StartWork(now.request, None)]
        case "continue", Earlier(id):
            return running, [StartWork(now.request, id)]
        case "continue", None:
            return now, [Say('There is no earlier session to continue. Say "yes" to start one, or "no".')]
        case "yes", _:
            return now, [Say(f"Which one? {_CHOICES}")]
    choices = _CHOICES if now.earlier else 'Say "yes" or "no".'
    return now, [Say(f'I did not understand, so "{now.request.text}" has not started. {choices}')]


def _stop(now: ChatState) -> Transition:
    return _listening(now), [Cancel(now.running)]


def _listening(now: ChatState) -> ChatState:
    return replace(now, state=ChatPhase.EXECUTOR_RUNNING) if now.running else ChatState()
