"""What import-linter cannot see: `cli` and `web` hold a connection, and must only hand it on."""

import ast

from tests.harness import ROOT

OPEN_CONNECTIONS = {"flower.py", "health.py", "orchestrator.py", "up.py", "worker.py"}


def test_the_terminal_and_the_pages_send_no_redis_command_and_only_servers_connect():
    commands, connecting = [], set()
    for file in (file for package in ("cli", "web") for file in (ROOT / "orchestrator" / package).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Attribute) and ast.unparse(node).endswith((".redis", "store.ask", "store.script")):
                commands.append(f"{file.name}:{node.lineno}")
            if isinstance(node, ast.ImportFrom) and "connect" in [each.name for each in node.names]:
                connecting.add(file.name)
    assert commands == []
    assert connecting == OPEN_CONNECTIONS
