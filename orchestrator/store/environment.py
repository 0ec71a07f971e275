"""A process's settings, from the GREENLOOP_* environment variables."""

import hmac
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import platformdirs
from pydantic import BaseModel, Field, ValidationError

from orchestrator.core.accounts import ProviderName
from orchestrator.core.errors import InputError
from orchestrator.core.settings import Budget


class Environment(BaseModel):
    redis_url: str | None = Field(default=None, repr=False)
    home: Path | None = None
    engine: str = Field(default="", pattern=r"^[0-9a-f]*$")
    """The local engine whose queues this process uses. Local mode sets it for the processes that it starts."""
    lease_seconds: float = Field(default=30, gt=0, allow_inf_nan=False)
    provider: ProviderName = "anthropic"
    silence_seconds: float = Field(default=180, gt=0, allow_inf_nan=False)
    """How long a model call may go without a byte."""
    daily_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    keep_days: float = Field(default=30, gt=0, allow_inf_nan=False)
    cache_gb: float = Field(default=10, ge=0, allow_inf_nan=False)
    allowed_repos: str = ""
    allowed_reads: str = ""
    allowed_credentials: str = ""
    allow_no_sandbox: bool = False
    max_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    max_tokens: int | None = Field(default=None, ge=0)
    api_token: str | None = Field(default=None, repr=False, pattern=r"^[!-~]+$")
    public_url: str | None = Field(default=None, pattern=r"^https?://[A-Za-z0-9.-]+(:[0-9]{1,5})?/?$")
    allowed_hosts: str = ""
    webhooks: str = Field(default="", repr=False)
    webhook_secret: str | None = Field(default=None, repr=False)
    flower_login: str | None = Field(default=None, repr=False, pattern=r"^[^:]+:.+$")

    @property
    def data(self) -> Path:
        return self.home.expanduser().resolve() / "data" if self.home else platformdirs.user_data_path("greenloop")

    @property
    def cache(self) -> Path:
        return self.home.expanduser().resolve() / "cache" if self.home else platformdirs.user_cache_path("greenloop")

    @cached_property
    def is_embedded(self) -> bool:
        """Whether `redis_url` is that of local mode's own Redis."""
        with suppress(OSError):
            return (self.data / "redis.url").read_text() == self.redis_url
        return False

    @property
    def salt_file(self) -> Path:
        return self.data / "salt"

    def fingerprint(self, variables: Mapping[str, str]) -> str:
        """A keyed hash of these values, which is safe to store: without the data folder's salt, no guess can be
        checked.
        """
        content = json.dumps(variables, sort_keys=True).encode()
        return hmac.new(self.salt_file.read_bytes(), content, "sha256").hexdigest()[:16]

    def most_for(self, outside: bool) -> dict[str, float]:
        """A worker's own limits on `[budget]`. Where it sets none, another service's job gets the default."""
        usual = Budget().model_dump(include={"usd", "tokens"}) if outside else {}
        own = {"usd": self.max_usd, "tokens": self.max_tokens}
        return usual | {name: most for name, most in own.items() if most is not None}

    def fleet_url(self) -> str:
        if self.redis_url is None:
            raise InputError("Set GREENLOOP_REDIS_URL to the Redis that the fleet shares, as in redis://host:6379/0")
        return self.redis_url


def read_environment() -> Environment:
    given = {name.lower(): value for name, value in os.environ.items() if value}
    ours = {name: given[key] for name in Environment.model_fields if (key := f"greenloop_{name}") in given}
    try:
        return Environment.model_validate(ours)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"GREENLOOP_{str(first['loc'][0]).upper()}: {first['msg']}") from None
