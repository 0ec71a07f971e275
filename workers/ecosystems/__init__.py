"""The table of what greenloop detects. docs/projects.md shows it."""

import re
from collections.abc import Mapping
from pathlib import Path

from workers.ecosystems.compiled import GO, MAVEN, RUST
from workers.ecosystems.javascript import JAVASCRIPT
from workers.ecosystems.python import PYTHON

ECOSYSTEMS = (GO, RUST, MAVEN, PYTHON, JAVASCRIPT)
OFFLINE = {"UV_OFFLINE": "1", "UV_NO_SYNC": "1", "GOPROXY": "off", "CARGO_NET_OFFLINE": "true"}
BEFORE_SETUP = 'if [ -d ~/.cargo ]; then mkdir -p "$CARGO_HOME" && cp ~/.cargo/config.toml "$CARGO_HOME"; fi\n'
"""Cargo looks for the machine's index settings only in its own home, which is not the sandbox's."""
DOWNLOADS = ("cargo", "corepack", "go", "m2", "pre-commit", "python", "uv")
"""The folders among a workspace's tools that hold only what was fetched, and so outlast a fresh set-up."""
COMPILER_CACHES = (".go-cache", "target/debug/deps", "target/debug/build", "target/debug/.fingerprint")
"""Those in the work tree, which outlast it too."""


def own_builds(manifests: Mapping[str, bytes]) -> list[str]:
    """Patterns for the project's own crates in the compiler caches. Cargo goes by time stamps, and Go by content."""
    crates = b"\n".join(content for path, content in manifests.items() if path.endswith("Cargo.toml"))
    names = re.findall(r"""(?m)^\s*name\s*=\s*["']([\w-]+)""", crates.decode(errors="replace"))
    return [f"target/debug/{folder}/{name}-{'?' * 16}" for name in names for folder in ("build", ".fingerprint")]


def installing(cache: Path) -> Mapping[str, str]:
    """The variables of a set-up."""
    return {
        "XDG_CACHE_HOME": str(cache),
        "npm_config_cache": str(cache / "npm"),
        "UV_COMPILE_BYTECODE": "1",
        # Copies, as a hard link would let one workspace write into the environment of another.
        "UV_LINK_MODE": "copy",
    }


def places(work: Path, tools: Path) -> Mapping[str, str]:
    """Where toolchains keep what `setup` fetches, as the home folder lasts for one command."""
    return {
        "GREENLOOP_TOOLS": str(tools),
        "UV_PYTHON_INSTALL_DIR": str(tools / "python"),
        "UV_TOOL_DIR": str(tools / "uv/tools"),
        "UV_TOOL_BIN_DIR": str(tools / "uv/bin"),
        "PRE_COMMIT_HOME": str(tools / "pre-commit"),
        "COREPACK_HOME": str(tools / "corepack"),
        "CARGO_HOME": str(tools / "cargo"),
        "GOPATH": str(tools / "go"),
        # In the work tree, so that a reset puts it back as `setup` left it.
        "GOCACHE": str(work / ".go-cache"),
    }
