"""The caches and build output that are nobody's work, wherever they lie."""

from pathspec import GitIgnoreSpec

ANYWHERE = GitIgnoreSpec.from_lines(
    [
        *("__pycache__/", "*.py[co]", ".*_cache/", ".hypothesis/", ".coverage", "*.egg-info/", ".venv/", ".tox/"),
        *("node_modules/", "*.tsbuildinfo", ".eslintcache", ".nyc_output/", "/.go-cache/", "*.class", "*.o"),
    ]
)
