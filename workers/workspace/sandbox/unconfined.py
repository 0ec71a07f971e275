"""The back end for a user who has turned the sandbox off. The cleared environment, limits and clean-up remain."""

from contextlib import AbstractContextManager

from workers.workspace.sandbox.backend import Launch, Sandbox
from workers.workspace.sandbox.supervised import supervised
from workers.workspace.sandbox.watch import Running


class Unconfined(Sandbox):
    name = "none"
    seals = False

    def _start(self, launch: Launch) -> AbstractContextManager[Running]:
        return supervised(launch)
