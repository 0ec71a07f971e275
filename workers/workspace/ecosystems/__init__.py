"""The table of what greenloop detects. docs/projects.md shows it."""

from collections.abc import Mapping
from pathlib import Path

from workers.workspace.ecosystems.compiled import GO, MAVEN, RUST
from workers.workspace.ecosystems.javascript import JAVASCRIPT
from workers.workspace.ecosystems.python import PYTHON

ECOSYSTEMS = (GO, RUST, MAVEN, PYTHON, JAVASCRIPT)
OFFLINE = {"UV_OFFLINE": "1", "UV_NO_SYNC": "1", "GOPROXY": "off", "CARGO_NET_OFFLINE": "true"}
BEFORE_SETUP = 'if [ -d ~/.cargo ]; then mkdir -p "$CARGO_HOME" && cp ~/.cargo/config.toml "$CARGO_HOME"; fi\n'
"""Cargo looks for the machine's index settings only in its own home, which is not the sandbox's."""


def places(work: Path, tools: Path) -> Mapping[str, str]:
    """Where toolchains keep what `setup` fetches, as the home folder lasts for one command."""
    return {
        "GREENLOOP_TOOLS": str(tools),
        "UV_PYTHON_INSTALL_DIR": str(tools / "python"),
        "UV_TOOL_DIR": str(tools / "uv"),
        "UV_TOOL_BIN_DIR": str(tools / "bin"),
        "PRE_COMMIT_HOME": str(tools / "pre-commit"),
        "COREPACK_HOME": str(tools / "corepack"),
        "CARGO_HOME": str(tools / "cargo"),
        "GOPATH": str(tools / "go"),
        # In the work tree, so that a reset puts it back as `setup` left it.
        "GOCACHE": str(work / ".go-cache"),
    }
