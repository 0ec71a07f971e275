"""A Celery message as kombu's Redis transport stores it. A test holds this to what `send_task` writes."""

from base64 import b64decode, b64encode
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from pydantic_core import from_json, to_json

from orchestrator.store import keys

STEP_TASK = "greenloop.step"
PLAIN_JSON = "application/x-greenloop+json"
_NO_CANVAS = {"callbacks": None, "errbacks": None, "chain": None, "chord": None}


def step_message(session: str, token: str, agent: str, step: str) -> str:
    """It carries ids only, so nothing in a queue or in Flower is secret."""
    return to_json(step_envelope(session, token, agent, f"{agent}: {step}")).decode()


def read_message(stored: bytes, queue: str) -> tuple[str, str, str, str] | None:
    """Its session, token, agent and name, from which it is built anew for Celery. None if it is not a step."""
    try:
        found = from_json(stored)
        (session, token, agent), *_ = from_json(b64decode(found["body"]))
        parts = (session, token, agent, found["headers"]["shadow"])
    except (ValueError, LookupError, TypeError):
        return None
    sound = all(isinstance(part, str) for part in parts) and ":" not in session and keys.queue(agent) == queue
    return parts if sound else None


def celery_settings(url: str) -> dict[str, Any]:
    return {
        "broker_url": _broker_url(url),
        "broker_transport_options": {
            # Leases take the place of Celery's own redelivery.
            "ack_emulation": False,
            "socket_timeout": 15,
            "socket_connect_timeout": 5,
            "socket_keepalive": True,
        },
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "broker_channel_error_retry": True,
        "accept_content": ["json", PLAIN_JSON],
        "task_ignore_result": True,
        "worker_disable_rate_limits": True,
        "worker_prefetch_multiplier": 0,
        "worker_enable_prefetch_count_reduction": False,
        "worker_cancel_long_running_tasks_on_connection_loss": False,
    }


def _broker_url(url: str) -> str:
    """kombu spells a socket's URL otherwise than redis-py, and by default would not verify a certificate."""
    parts = urlsplit(url)
    query = dict(parse_qsl(parts.query))
    if "password" in query:
        # Celery masks a password in its logs and in Flower only where it stands before the host.
        login = ":".join(quote(query.pop(part, ""), safe="") for part in ("username", "password"))
        parts = parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}")
    if parts.scheme == "unix":
        return f"redis+socket://{parts.netloc}{unquote(parts.path)}?virtual_host={query.get('db', 0)}"
    if parts.scheme == "rediss":
        query.setdefault("ssl_cert_reqs", "required")
    database = query.pop("db", parts.path.strip("/") or "0")
    return parts._replace(path=f"/{database}", query=urlencode(query)).geturl()


def step_envelope(session: str, token: str, agent: str, name: str) -> dict[str, Any]:
    id, arguments = f"{session}@{token}", [session, token, agent]
    return task_message(STEP_TASK, id, keys.queue(agent), arguments, {}, shadow=name, root_id=session)


def task_message(
    task: str, id: str, queue: str, arguments: list[str], keywords: dict[str, Any], **headers: str
) -> dict[str, Any]:
    return {
        "body": b64encode(to_json([arguments, keywords, _NO_CANVAS])).decode(),
        "content-encoding": "utf-8",
        "content-type": "application/json",
        "headers": {
            "lang": "py",
            "task": task,
            "id": id,
            **headers,
            "argsrepr": repr(arguments),
            "kwargsrepr": repr(keywords),
            "ignore_result": True,
        },
        "properties": {
            "correlation_id": id,
            "delivery_mode": 2,
            "delivery_info": {"exchange": "", "routing_key": queue},
            "priority": 0,
            "body_encoding": "base64",
            "delivery_tag": id,
        },
    }
