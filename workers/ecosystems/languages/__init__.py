"""One module for each language, which defines an `ECOSYSTEM`. Every module here is found by itself."""

import pkgutil
from importlib import import_module

from workers.ecosystems.ecosystem import Ecosystem

_FOUND = (import_module(f"{__name__}.{module.name}").ECOSYSTEM for module in pkgutil.iter_modules(__path__))
ECOSYSTEMS: tuple[Ecosystem, ...] = tuple(sorted(_FOUND, key=lambda each: (each.rank, each.name)))
RUNNERS = tuple(runner for each in ECOSYSTEMS for runner in each.runners)


def ecosystem_of(path: str) -> Ecosystem | None:
    """The ecosystem whose source file this is."""
    return next((each for each in ECOSYSTEMS if each.is_source(path)), None)
