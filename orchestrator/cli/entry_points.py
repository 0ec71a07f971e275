"""What `workers` offers to the command line. It comes through entry points, as this package never imports that one."""

from typing import Any


def load_entry_point(name: str) -> Any:
    from importlib.metadata import distribution

    return distribution("greenloop").entry_points.select(group="greenloop.parts")[name].load()
