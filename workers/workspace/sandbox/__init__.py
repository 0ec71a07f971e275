"""The OS sandbox in which everything that a model wrote is run. docs/sandbox.md says what each back end stops."""

from workers.workspace.sandbox.backend import Sandbox
from workers.workspace.sandbox.choice import choose
from workers.workspace.sandbox.policy import Finished, Policy

__all__ = ["Finished", "Policy", "Sandbox", "choose"]
