"""The caches and build output that are nobody's work, wherever they lie."""

from pathspec import GitIgnoreSpec

_CACHES = (
    *("__pycache__/", ".*_cache/", ".hypothesis/", ".coverage", "*.egg-info/", ".venv/", ".tox/"),
    *("node_modules/", "*.tsbuildinfo", ".eslintcache", ".nyc_output/", "/.go-cache/"),
)
CACHES = GitIgnoreSpec.from_lines(_CACHES)
ANYWHERE = GitIgnoreSpec.from_lines([*_CACHES, "*.py[co]", "*.class", "*.o"])
