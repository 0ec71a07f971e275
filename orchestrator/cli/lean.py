"""Keeps a long-running part from loading what it will never use."""

import importlib
import sys

_LOADED_IF_INSTALLED = {"structlog": "rich", "redis": "opentelemetry"}
"""For coloured tracebacks, which are off, and for metrics of the Redis client. Together they take 8 MB."""


def import_leanly() -> None:
    """Has to come before any other import of these. What is kept from them can still be imported afterwards."""
    for library, unused in _LOADED_IF_INSTALLED.items():
        if unused not in sys.modules:
            sys.modules[unused] = None  # type: ignore[assignment]
            try:
                importlib.import_module(library)
            finally:
                del sys.modules[unused]
