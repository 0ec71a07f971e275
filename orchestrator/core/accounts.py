"""The providers through which Claude is reached, and the environment variables that make up an account with each."""

import re
from collections.abc import Mapping
from typing import Literal

ProviderName = Literal["anthropic", "bedrock", "vertex", "foundry"]
PROVIDER = "GREENLOOP_PROVIDER"

CLOUD_CREDENTIALS: Mapping[str, tuple[str, ...]] = {
    "bedrock": ("AWS_", "~/.aws"),
    "vertex": ("GOOGLE_", "CLOUDSDK_", "CLOUD_ML_", "~/.config/gcloud"),
    "foundry": ("AZURE_", "IDENTITY_", "MSI_", "~/.azure"),
}
"""The prefixes of the variables, and the folders, in which each cloud's library finds its credentials."""
_FILE_VARIABLE = re.compile(r".*(_FILE|_PATH|_CONFIG|_CONFIG_DIR|_CREDENTIALS)")


def account_of(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables that say who pays for model calls. Empty if they name no account."""
    prefixes = ("ANTHROPIC_", *CLOUD_CREDENTIALS.get(variables.get(PROVIDER, ""), ()))
    return {
        name: value
        for name, value in variables.items()
        if value and (name == PROVIDER or name.startswith(prefixes)) and not name.endswith("_MODEL")
    }


def credential_paths(variables: Mapping[str, str]) -> list[str]:
    """The files and folders that hold the credentials for the model. A path may begin with `~`."""
    usual = ("ANTHROPIC_", "~/.config/anthropic", *CLOUD_CREDENTIALS.get(variables.get(PROVIDER, ""), ()))
    named = (value for name, value in variables.items() if name.startswith(usual) and _FILE_VARIABLE.fullmatch(name))
    return [path for path in (*usual, *named) if path.startswith(("/", "~/")) and not path.startswith("/dev/")]
