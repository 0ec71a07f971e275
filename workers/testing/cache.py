"""A simulation of the API's prompt cache, which is written at breakpoints and searched a limited way back from each."""

import threading

from workers.testing.prompt import Prefix

LOOKBACK = 20
LIFETIMES = {"5m": 300, "1h": 3600}


class Cache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: dict[tuple[str, str], tuple[float, int]] = {}  # (model, digest): (last use, lifetime)

    def charge(self, model: str, prompt: list[Prefix], minimum: int, now: float) -> dict[str, int]:
        read = cached = 0
        fresh = {}
        with self._lock:
            for n, mark in enumerate(prompt):
                if not mark.cache_control or mark.tokens < minimum:
                    continue
                for prefix in reversed(prompt[max(0, n + 1 - LOOKBACK) : n + 1]):
                    used, lifetime = self._entries.get((model, prefix.digest), (0, 0))
                    if lifetime and now < used + lifetime:
                        read = max(read, prefix.tokens)
                        fresh[model, prefix.digest] = now, lifetime
                        break
                cached = mark.tokens
                fresh[model, mark.digest] = now, LIFETIMES[mark.cache_control.get("ttl", "5m")]
            # Afterwards, or a request's later breakpoint would read what its earlier one wrote.
            self._entries.update(fresh)
        return {
            "input_tokens": prompt[-1].tokens - cached,
            "cache_creation_input_tokens": cached - read,
            "cache_read_input_tokens": read,
        }
