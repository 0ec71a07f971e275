"""A fleet, and the faults that the chaos run deals it."""

import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen

import redis

from orchestrator.store import keys, sessions
from orchestrator.store.celery_message import step_message

LEASE = 3
NEVER_CONNECTED = 2
"""The exit status of a process that was started while Redis was away."""


@dataclass
class Member:
    arguments: tuple[str, ...]
    link: Path
    """Its own way to Redis's socket, which can be taken away."""
    process: Popen | None = None
    doomed: bool = False
    out_until: float = 0


class Mayhem:
    def __init__(self, pair, store, random, modules):
        self.fleet, self.store, self.random = (fleet := pair.fleet), store, random
        self.deaths = 0
        worker = ("worker", "--test-runs", "1", *(part for module in modules for part in ("--import", module)))
        parts = [("orchestrator",)] * 2 + [worker] * 3
        self.members = [Member(part, Path(f"{fleet.socket}.{n}")) for n, part in enumerate(parts)]
        self.orchestrators, self.workers = self.members[:2], self.members[2:]
        self.faults = {
            "worker killed": lambda: self.end(self.workers, signal.SIGKILL),
            "worker drained": lambda: self.end(self.workers, signal.SIGTERM),
            "worker frozen": lambda: self.freeze(self.workers),
            "worker cut off": lambda: self.cut_off(self.workers),
            "orchestrator killed": lambda: self.end(self.orchestrators, signal.SIGKILL),
            "orchestrator frozen": lambda: self.freeze(self.orchestrators),
            "orchestrator cut off": lambda: self.cut_off(self.orchestrators),
            "Redis killed": pair.restart_primary,
            "Redis failed over": pair.fail_over,
            "Redis frozen": self.freeze_redis,
            "messages lost": self.lose_messages,
            "messages doubled": self.double_messages,
        }
        self.tend()

    def tend(self):
        """Lifts the faults whose time is up, and starts again what has ended, as a supervisor would."""
        for member in self.members:
            if time.monotonic() < member.out_until:
                continue
            if not member.link.is_symlink():
                member.link.symlink_to(self.fleet.socket)
            if member.process and member.process.poll() is None:
                member.process.send_signal(signal.SIGCONT)
                continue
            if member.process and not member.doomed and member.process.returncode != NEVER_CONNECTED:
                self.deaths += 1
            member.doomed = False
            member.process = self.fleet.start(*member.arguments, GREENLOOP_REDIS_URL=f"unix://{member.link}")

    def end(self, members, how):
        member = self.random.choice(members)
        member.doomed = True
        member.process.send_signal(how)

    def freeze(self, members):
        self.put_out(members).process.send_signal(signal.SIGSTOP)

    def cut_off(self, members):
        self.put_out(members).link.unlink(missing_ok=True)
        self.fleet.redis.client_kill_filter(_type="normal", skipme=True)

    def put_out(self, members):
        member = self.random.choice(members)
        member.out_until = time.monotonic() + LEASE * self.random.uniform(0.5, 2)
        return member

    def freeze_redis(self):
        self.fleet.server.send_signal(signal.SIGSTOP)
        time.sleep(LEASE * self.random.uniform(0.2, 1.3))
        self.fleet.server.send_signal(signal.SIGCONT)

    def lose_messages(self):
        for queue in self.fleet.redis.keys("greenloop.*"):
            self.fleet.redis.delete(queue)

    def double_messages(self):
        held = [id.decode() for id in self.fleet.redis.zrange(keys.LEASES, 0, -1)]
        for id, session in sessions.load_many(self.store, held).items():
            if session.token:
                message = step_message(id, session.token, session.agent, session.visit.step)
                self.fleet.redis.lpush(keys.queue(session.agent), message)
                # So that the copy is taken while its step still runs.
                self.fleet.redis.lpush(keys.bell(session.agent), 1)


def insist(action):
    """Connections are cut all the time, the harness's own among them."""
    for _ in range(20):
        with suppress(redis.ConnectionError):
            return action()
        time.sleep(0.05)
    return action()
