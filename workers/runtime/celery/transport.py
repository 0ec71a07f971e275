"""Overrides of kombu's Redis transport and of Celery's consumer. They use private methods, so both are pinned."""

from typing import Any, NamedTuple

from celery import Celery
from celery.events.dispatcher import EventDispatcher
from celery.utils.functional import noop
from kombu.transport import redis as kombu_redis

from orchestrator.store import keys
from orchestrator.store.attempt import Attempt
from orchestrator.store.celery_message import STEP_TASK, step_headers
from orchestrator.store.failover import following_primary

_Channel: Any = kombu_redis.Channel
_Dispatcher: Any = EventDispatcher


class PrimaryChannel(_Channel):  # type: ignore[misc]
    """kombu's Redis channel, on connections that follow a failover."""

    def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
        parameters: dict[str, Any] = super()._connparams(asynchronous)
        return parameters | {"connection_class": following_primary(parameters["connection_class"])}


class Channel(PrimaryChannel):
    """A worker's channel, for events and remote control only.

    It polls no queue, as claim.lua takes the steps from them.
    """

    active_queues = ()


class Events(_Dispatcher):  # type: ignore[misc]
    """An event dispatcher that buffers until it is flushed, as a step that sent its own events would hold up its
    neighbours.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"buffer_limit": 10_000, "on_send_buffered": None})


class _Message(NamedTuple):
    headers: dict[str, Any]
    body: tuple[list[str], dict[str, Any], None]
    delivery_info: dict[str, str]
    properties: None = None
    content_type: None = None
    content_encoding: None = None

    @property
    def payload(self) -> object:
        return self.body


def install(app: Celery) -> None:
    """Sets `Transport.Channel`, because a transport of our own would hide the queues' lengths from Flower."""
    kombu_redis.Transport.Channel = Channel
    app.events.dispatcher_cls = f"{__name__}:Events"


def follow_failovers() -> None:
    """Makes Celery follow a Redis failover, in a process that takes no steps, such as Flower."""
    kombu_redis.Transport.Channel = PrimaryChannel


def deliver(consumer: Any, attempt: Attempt) -> None:
    """Hands a claimed attempt to Celery.

    The message is made from the claim, since a malformed one would kill the worker.
    """
    session, token, agent = attempt.session.id, attempt.token, attempt.agent
    headers = step_headers(session, token, agent, attempt.visit.step)
    message = _Message(headers, ([session, token, agent], {}, None), {"exchange": "", "routing_key": keys.queue(agent)})
    # The claim is the acknowledgement.
    consumer.strategies[STEP_TASK](message, None, noop, noop, consumer.on_task_message)


def send_events(consumer: Any) -> None:
    if events := consumer.event_dispatcher:
        events.flush()
