"""Patterns for caches and build output, which are never part of a change."""

from pathspec import GitIgnoreSpec

_CACHES = (
    *("__pycache__/", ".*_cache/", ".hypothesis/", ".coverage", "*.egg-info/", ".venv/", ".tox/"),
    *("node_modules/", "*.tsbuildinfo", ".eslintcache", ".nyc_output/", "/.go-cache/"),
)
CACHES = GitIgnoreSpec.from_lines(_CACHES)
ANYWHERE = GitIgnoreSpec.from_lines([*_CACHES, "*.py[co]", "*.class", "*.o"])
