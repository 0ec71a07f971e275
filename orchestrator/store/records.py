"""Serialization: how sessions, events and blobs are written in Redis."""

import hashlib
import zlib
from functools import cache, lru_cache

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from orchestrator.core.events import Event
from orchestrator.core.session import Session, Spec
from orchestrator.core.workflow.model import Workflow
from orchestrator.store.migration import from_format_2


def dump_spec(spec: Spec) -> str:
    """A spec as two lines of JSON.

    The workflow has its own line, as many sessions share it and it need be parsed only once.
    """
    return f"{spec.model_dump_json(exclude={'workflow'})}\n{spec.workflow.model_dump_json(exclude_defaults=True)}"


def dump_state(session: Session) -> str:
    return session.model_dump_json(exclude={"spec"})


def load_session(spec: bytes, state: bytes) -> Session:
    fields = from_json(state) | {"spec": _load_spec(spec)}
    return Session.model_validate(fields if "user_data" in fields else from_format_2(fields))


def load_event(stored: bytes) -> Event:
    return _events().validate_json(stored)


def dump_summary(session: Session) -> str:
    """What `status` shows, kept apart so that listing sessions does not read them."""
    spec = session.spec
    summary = {
        "id": spec.id,
        "workflow": spec.workflow.name,
        "status": session.status,
        "step": session.visit.step if session.visit else None,
        "key": spec.key,
        "title": spec.title[:200],
        "run": session.run,
        "repo": spec.repo,
        "aside": spec.aside,
        "split": session.end == "done" and bool(spec.task and session.data.get("subtasks")) and session.work.is_split,
        "reason": reason[:300] if (reason := session.reason) else None,
        "created": session.created,
        "updated": session.updated,
    }
    return to_json(summary).decode()


def pack(content: bytes) -> bytes:
    return zlib.compress(content, 1)


def unpack(stored: bytes) -> bytes:
    return zlib.decompress(stored)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@lru_cache(maxsize=2048)
def _load_spec(stored: bytes) -> Spec:
    spec, _, workflow = stored.partition(b"\n")
    return Spec.model_validate(from_json(spec) | {"workflow": _load_workflow(workflow)})


@lru_cache(maxsize=64)
def _load_workflow(stored: bytes) -> Workflow:
    return Workflow.model_validate_json(stored)


@cache
def _events() -> TypeAdapter[Event]:
    return TypeAdapter(Event)
