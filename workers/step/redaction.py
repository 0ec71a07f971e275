"""Keeps keys and passwords out of text that is stored or shown."""

import os
from urllib.parse import unquote, urlsplit

from orchestrator.core.secrets import secret_variables, without
from orchestrator.core.text import without_passwords

_SECRET_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AZURE_CLIENT_SECRET",
    "GREENLOOP_API_TOKEN",
    "GREENLOOP_WEBHOOK_SECRET",
)


def redact(text: str) -> str:
    secrets = [os.environ.get(name, "") for name in _SECRET_VARIABLES]
    secrets.append(unquote(urlsplit(os.environ.get("GREENLOOP_REDIS_URL", "")).password or ""))
    secrets.append(os.environ.get("GREENLOOP_FLOWER_LOGIN", "").partition(":")[2])
    for secret in map(str.strip, secrets):
        if len(secret) >= 8:
            text = text.replace(secret, "[redacted]")
    return without_passwords(without(text, secret_variables(os.environ)))
