"""Loads the parts of `workers` that commands need.

They come through entry points, as `orchestrator` never imports that package.
"""

from typing import Any


def load_entry_point(name: str) -> Any:
    from importlib.metadata import distribution

    return distribution("greenloop").entry_points.select(group="greenloop.parts")[name].load()
