"""What differs between the providers, short of their clients: models' ids, prices, and what to check after an error."""

import os
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from orchestrator.core.accounts import PROVIDER, ProviderName
from orchestrator.store.environment import read_environment
from workers.agent.abilities import version_of

VERTEX_REGIONAL_PREMIUM = Decimal("1.1")
_DATES = {"claude-haiku-4-5": "20251001", "claude-sonnet-4-5": "20250929", "claude-opus-4-5": "20251101"}
_BEDROCK_GEOGRAPHIES = {"us-gov-": "us-gov", "us-": "us", "eu-": "eu"}
_PLAIN_NAME = re.compile(r"(claude-[a-z]+(?:-\d{1,2}){1,2})(?:-(\d{8}))?")


@dataclass(frozen=True)
class Provider:
    name: ProviderName
    credentials: str
    """What a person should check when the credentials are refused."""
    address: str
    """What a person should check when the address is wrong."""

    def id_of(self, model: str) -> str:
        """This provider's id for a model. Anthropic's own names are translated, and any other is left as it is."""
        plain = _PLAIN_NAME.fullmatch(model)
        if plain is None or self.name not in ("bedrock", "vertex"):
            return model
        name, date = plain[1], plain[2] or _DATES.get(plain[1])
        if self.name == "vertex":
            return f"{name}@{date}" if date else name
        revision = f"-{date}-v1:0" if date else "-v1" if name == "claude-opus-4-6" else ""
        return f"{_bedrock_geography()}.anthropic.{name}{revision}"

    def premium(self, model: str) -> Decimal:
        """The factor on a model's list price. Bedrock's is in the list, as its ids name their geography."""
        is_regional = self.name == "vertex" and os.environ.get("CLOUD_ML_REGION") != "global"
        return VERTEX_REGIONAL_PREMIUM if is_regional and (version_of(model) or (0, 0)) >= (4, 5) else Decimal(1)

    def betas(self, asked: str) -> str:
        """Those of Claude Code's betas that may be passed on. Bedrock and Vertex refuse one that they do not know."""
        if self.name not in ("bedrock", "vertex"):
            return asked
        return ",".join(beta for beta in map(str.strip, asked.split(",")) if beta.startswith("interleaved-thinking-"))


PROVIDERS: dict[str, Provider] = {
    each.name: each
    for each in (
        Provider("anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
        Provider("bedrock", "the AWS credentials and their rights", "AWS_REGION or ANTHROPIC_BEDROCK_BASE_URL"),
        Provider(
            "vertex",
            "the Google credentials and ANTHROPIC_VERTEX_PROJECT_ID",
            "CLOUD_ML_REGION or ANTHROPIC_VERTEX_BASE_URL",
        ),
        Provider(
            "foundry",
            "ANTHROPIC_FOUNDRY_API_KEY or AZURE_TOKEN_CREDENTIALS",
            "ANTHROPIC_FOUNDRY_RESOURCE or ANTHROPIC_FOUNDRY_BASE_URL",
        ),
    )
}


def provider() -> Provider:
    """The provider that this worker's GREENLOOP_PROVIDER names."""
    return PROVIDERS.get(os.environ.get(PROVIDER) or "anthropic") or PROVIDERS[read_environment().provider]


def hint_of_another_provider() -> str:
    """A sentence for someone with no key, whose variables for Claude Code name a cloud."""
    used = [name for name in PROVIDERS if os.environ.get(f"CLAUDE_CODE_USE_{name.upper()}", "0") not in ("", "0")]
    return f" To use {used[0].title()}, as your Claude Code does, set {PROVIDER}={used[0]}." if used else ""


def _bedrock_geography() -> str:
    """The prefix of the inference profile that keeps requests in the geography of the region, where there is one."""
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or _region_of_aws_profile()
    return next((name for prefix, name in _BEDROCK_GEOGRAPHIES.items() if region.startswith(prefix)), "global")


@cache
def _region_of_aws_profile() -> str:
    try:
        import botocore.session

        return str(botocore.session.Session().get_config_variable("region") or "")
    except Exception:
        # The client says what is missing, when it is made.
        return ""
