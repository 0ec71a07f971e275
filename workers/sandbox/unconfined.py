"""The back end for a user who has turned the sandbox off. The cleared environment, limits and clean-up remain."""

import threading
from contextlib import AbstractContextManager
from dataclasses import replace

from workers.sandbox.backend import Launch, Sandbox
from workers.sandbox.output import Running
from workers.sandbox.policy import Finished, Policy
from workers.sandbox.supervised import supervised


class Unconfined(Sandbox):
    name = "none"
    seals = False

    def run(self, command: str, policy: Policy, stop: threading.Event | None = None) -> Finished:
        # Nothing holds a command to the proxy here, and the hosts that an agent's work reaches must not become known.
        unconfined = replace(policy, indexes_only=False, known_hosts=None) if policy.indexes_only else policy
        return super().run(command, unconfined, stop)

    def _start(self, launch: Launch) -> AbstractContextManager[Running]:
        if launch.proxy:
            launch.proxy.listen()
        return supervised(launch)
