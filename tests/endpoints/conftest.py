"""Fixtures for calls that are made from the test's own process."""

import os
import threading

import pytest

from tests.endpoints.clouds import CLOUD_VARIABLES
from workers.agent import model as api
from workers.agent.providers import provider


@pytest.fixture
def only(monkeypatch):
    """Leaves this process with these variables for an account, and no others."""
    monkeypatch.setattr(api, "_client", api._client.__wrapped__)

    def only(variables):
        for name in list(os.environ):
            if name.startswith((*CLOUD_VARIABLES, "CLAUDE_", "GREENLOOP_")) or "proxy" in name.lower():
                monkeypatch.delenv(name)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return only


@pytest.fixture
def ask():
    def ask(model="claude-sonnet-5-6", text="Go.", **fields):
        request = {"model": provider().id_of(model), "max_tokens": 16, "messages": [{"role": "user", "content": text}]}
        return api.ask(request | fields, {"x-greenloop-agent": "coder"}, threading.Event())

    return ask
