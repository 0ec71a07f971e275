"""The OS sandbox in which everything that a model wrote is run. docs/sandbox.md says what each back end stops."""

from workers.sandbox.backend import Sandbox
from workers.sandbox.policy import Finished, Policy
from workers.sandbox.selection import choose

__all__ = ["Finished", "Policy", "Sandbox", "choose"]
