"""A Celery message as kombu's Redis transport stores it. A test holds this to what `send_task` writes."""

from base64 import b64encode
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from pydantic_core import to_json

from orchestrator.store import keys

STEP_TASK = "greenloop.step"
_NO_CANVAS = {"callbacks": None, "errbacks": None, "chain": None, "chord": None}


def step_message(session: str, token: str, agent: str, step: str) -> str:
    """The message that queues an attempt. It carries ids only, so nothing in a queue or in Flower is secret."""
    return _message(step_headers(session, token, agent, step), keys.queue(agent), [session, token, agent], {})


def step_headers(session: str, token: str, agent: str, step: str) -> dict[str, Any]:
    """The headers of an attempt's message. claim.lua reads the session and the token from the task's id."""
    headers = _headers(STEP_TASK, f"{session}@{token}", [session, token, agent], {})
    return headers | {"shadow": f"{agent}: {step}", "root_id": session}


def task_message(task: str, id: str, queue: str, keywords: dict[str, Any]) -> str:
    return _message(_headers(task, id, [], keywords), queue, [], keywords)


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
        "accept_content": ["json"],
        "task_ignore_result": True,
        "worker_disable_rate_limits": True,
        "worker_prefetch_multiplier": 0,
        "worker_enable_prefetch_count_reduction": False,
        "worker_cancel_long_running_tasks_on_connection_loss": False,
    }


def _broker_url(url: str) -> str:
    """The Redis URL as kombu needs it: it spells a socket's otherwise than redis-py, and by default verifies no
    certificate.
    """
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


def _headers(task: str, id: str, arguments: list[str], keywords: dict[str, Any]) -> dict[str, Any]:
    return {
        "lang": "py",
        "task": task,
        "id": id,
        "argsrepr": repr(arguments),
        "kwargsrepr": repr(keywords),
        "ignore_result": True,
    }


def _message(headers: dict[str, Any], queue: str, arguments: list[str], keywords: dict[str, Any]) -> str:
    envelope = {
        "body": b64encode(to_json([arguments, keywords, _NO_CANVAS])).decode(),
        "content-encoding": "utf-8",
        "content-type": "application/json",
        "headers": headers,
        "properties": {
            "correlation_id": headers["id"],
            "delivery_mode": 2,
            "delivery_info": {"exchange": "", "routing_key": queue},
            "priority": 0,
            "body_encoding": "base64",
            "delivery_tag": headers["id"],
        },
    }
    return to_json(envelope).decode()
