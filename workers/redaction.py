"""Keeps keys and passwords out of text that is stored or shown."""

import os
import re

_PASSWORD_IN_URL = re.compile(r"(://[^/\s:@]*:)[^/\s@]+@")


def redact(text: str) -> str:
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GREENLOOP_API_TOKEN"):
        if len(secret := os.environ.get(name, "").strip()) >= 8:
            text = text.replace(secret, "[redacted]")
    return _PASSWORD_IN_URL.sub(r"\1[redacted]@", text)
