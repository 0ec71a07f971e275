"""Makes the SDK's client for the worker's provider, from the environment."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import Any

import anthropic

from orchestrator.core.accounts import PROVIDER
from orchestrator.core.errors import InputError
from workers.agent.providers import provider
from workers.step.redaction import redact

Client = anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex
ENTRA_SCOPE = "https://ai.azure.com/.default"


def make_client(**options: Any) -> Client:
    """A client with these options. Raises InputError for what the provider lacks. No credential is fetched yet."""
    name = provider().name
    if name == "anthropic":
        return anthropic.AsyncAnthropic(base_url=_without_version("ANTHROPIC_BASE_URL"), **options)
    try:
        return {"bedrock": _bedrock, "vertex": _vertex, "foundry": _foundry}[name](options)
    except ImportError:
        cure = f"Install greenloop with the extra, as in: pip install '.[{name}]'"
        raise InputError(f"{PROVIDER}={name} needs a library that is missing. {cure}") from None
    except InputError:
        raise
    except Exception as error:
        raise InputError(redact(f"{PROVIDER}={name} cannot be used: {error}")) from None


def _bedrock(options: dict[str, Any]) -> Client:
    # The SDK would miss it only when it decodes a reply, which has been paid for.
    import_module("boto3")
    return anthropic.AsyncAnthropicBedrock(**options)


def _vertex(options: dict[str, Any]) -> Client:
    import_module("google.auth.transport.requests")
    _require("CLOUD_ML_REGION")
    project = _require("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")
    return anthropic.AsyncAnthropicVertex(project_id=project, **options)


def _foundry(options: dict[str, Any]) -> Client:
    _require("ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_BASE_URL")
    _require("ANTHROPIC_FOUNDRY_API_KEY", "AZURE_TOKEN_CREDENTIALS")
    tokens = None if os.environ.get("ANTHROPIC_FOUNDRY_API_KEY") else _entra_tokens()
    if address := _without_version("ANTHROPIC_FOUNDRY_BASE_URL"):
        options = options | {"base_url": address}
    return anthropic.AsyncAnthropicFoundry(azure_ad_token_provider=tokens, **options)


def _entra_tokens() -> Callable[[], Awaitable[str]]:
    """A source of tokens from Microsoft Entra ID. It blocks, so it is kept off the loop that all calls share."""
    identity = import_module("azure.identity")
    token = identity.get_bearer_token_provider(identity.DefaultAzureCredential(), ENTRA_SCOPE)
    return lambda: asyncio.to_thread(token)


def _require(*names: str) -> str:
    """The value of the first of these variables that is set."""
    if value := next(filter(None, map(os.environ.get, names)), None):
        return value
    raise InputError(f"{PROVIDER}={provider().name} needs {' or '.join(names)}.")


def _without_version(variable: str) -> str | None:
    """A base URL without the /v1 that the SDK adds itself, and that other clients' base URLs end in."""
    return os.environ.get(variable, "").rstrip("/").removesuffix("/messages").removesuffix("/v1") or None
