"""The Python API. The command line and the web server go through it too."""

from orchestrator.client.client import Client

__all__ = ["Client"]
