"""The name of every key. docs/storage.md says what each holds."""

FORMAT = "greenloop:format"
EVENTS = "greenloop:events"
GROUP = "orchestrators"
SET_ASIDE = "greenloop:set-aside"
RESULTS = "greenloop:results"
REJECTED = "greenloop:rejected"
INTAKE = "greenloop:intake"
CELERY_INTAKE = ("greenloop.intake", *(f"greenloop.intake\x06\x16{priority}" for priority in (3, 6, 9)))
MISPLACED = "greenloop:misplaced"
SUMMARIES = "greenloop:summaries"
LEASES = "greenloop:leases"
ALARMS = "greenloop:alarms"
ATTACHED = "greenloop:attached"
EXPIRY = "greenloop:expiry"
PUBLISHED = "greenloop:published"
PRESENCE = "greenloop:presence"
FEED = "greenloop:feed"
OWNERS = "greenloop:owners"
DROPS = "greenloop:drops"
SESSION = "greenloop:session:"


def session(id: str) -> str:
    return SESSION + id


def history(id: str) -> str:
    return f"{SESSION}{id}:history"


def journal(id: str) -> str:
    return f"{SESSION}{id}:journal"


def blobs(id: str) -> str:
    return f"{SESSION}{id}:blobs"


def ledger(id: str) -> str:
    return f"{SESSION}{id}:ledger"


def tasks(run: str) -> str:
    return f"{SESSION}{run}:tasks"


def all_of(id: str) -> list[str]:
    return [session(id), history(id), journal(id), blobs(id), ledger(id), tasks(id)]


def index(kind: str, status: str) -> str:
    return f"greenloop:index:{kind}:{status}"


def readers(branch: str) -> str:
    return f"greenloop:readers:{branch}"


def outbox(webhook: str) -> str:
    return f"greenloop:outbox:{webhook}"


def outbox_cursor(webhook: str) -> str:
    return f"greenloop:outbox:{webhook}:cursor"


def route(agent: str, engine: str) -> str:
    """The name that stands for an agent in the keys below.

    Each local engine has queues of its own, as in `coder.5f0c`.
    """
    return f"{agent}.{engine}" if engine else agent


def split_route(route: str) -> tuple[str, str]:
    """The agent and the engine."""
    agent, _, engine = route.partition(".")
    return agent, engine


def queue(agent: str) -> str:
    return f"greenloop.{agent}"


def unclaimed(agent: str) -> str:
    return f"greenloop:unclaimed:{agent}"


def bell(agent: str) -> str:
    """The list on which idle workers block. It has an entry while the agent's queue has messages."""
    return f"greenloop:bell:{agent}"


def of_agent(agent: str) -> tuple[str, str, str]:
    return queue(agent), bell(agent), unclaimed(agent)


def baseline(digest: str) -> str:
    return f"greenloop:baseline:{digest}"


def past_tasks(repo: str) -> str:
    return f"greenloop:past-tasks:{repo}"


def suite_seconds(repo: str) -> str:
    return f"greenloop:suite-seconds:{repo}"


def daily_ledger(day: str) -> str:
    return f"greenloop:ledger:{day}"


def backoff(model: str) -> str:
    return f"greenloop:backoff:{model}"


def watcher(branch: str) -> str:
    return f"greenloop:watcher:{branch}"


def doorbell(worker: str) -> str:
    """The list through which a worker interrupts its own wait for steps."""
    return f"greenloop:doorbell:{worker}"
