"""Finds keys of known formats in a text, with Kingfisher's rules. Its scanner uses no network."""

import os
import re
import threading
from base64 import urlsafe_b64decode
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.core.secrets import SHORTEST_KEY, Secret, is_made_up, looks_random, without
from orchestrator.store.environment import read_environment

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

_LONG_WORD = re.compile(rf"[\w+/=~-]{{{SHORTEST_KEY},}}", re.ASCII)
_PLAIN_NAME = re.compile(r"((?:[A-Z]?[a-z]{1,12})?\d{0,3}[/_-])+(?:[A-Z]?[a-z]{1,12})?\d{0,3}")
"""Short words and small numbers, as in `tests/test_utf8`."""
# Kingfisher reports these only at one exact length, or beside their other half.
_ALSO = {
    "an Anthropic key": re.compile(r"\bsk-ant-[a-z]+\d\d-[\w-]{20,}"),
    "an OpenAI key": re.compile(r"\bsk-(?:(?:proj|svcacct|admin)-[\w-]{32,}|[A-Za-z0-9]{32,})"),
    "a Hugging Face token": re.compile(r"\bhf_[A-Za-z0-9]{34}\b"),
}
# Capitals alone never look random, so a fixture is told by its words.
_AWS_KEY = re.compile(r"\b(?:AKIA|ASIA)(?!\w*(?:TEST|MOCK|VALID|ACCESS|SECRET|KEYID|KEY\b))[A-Z0-9]{16}\b")
_JWT = re.compile(r"(ey[\w-]+)\.(ey[\w-]+)\.[\w-]*")
# What a service puts in the tokens that it issues: its address, the id of its key, or a generated id.
_ISSUED = re.compile(rb'"iss": ?"[^"]*[.:/]|"kid"|service_role|: ?"[^"]*(?:[A-Za-z0-9]{16}|[0-9a-f]{8}-[0-9a-f]{4}-)')
_loading = threading.Lock()


def keys_in(text: str) -> list[Secret]:
    """The keys of known formats in a text, except those that are plainly made up."""
    # Most texts hold nothing that could be a key, and are spared the loading of the rules.
    if not any(map(_may_be_a_key, _LONG_WORD.findall(text))):
        return []
    with _loading:
        scanner = _scanner()
    keys = {key: what for what, pattern in _ALSO.items() for key in pattern.findall(text) if _is_random(key)}
    keys |= dict.fromkeys(_AWS_KEY.findall(text), "an AWS access key")
    for finding in scanner.scan(text.encode(errors="replace")):
        if finding.visible and finding.confidence != "low":
            keys.setdefault(finding.secret, f"a key of the kind {re.split('[./]', finding.rule_id)[-1]}")
    return [Secret(key, f"what looks like {what}") for key, what in keys.items() if not _is_a_fixture(key)]


def without_keys(text: str) -> str:
    return without(text, keys_in(text))


def _may_be_a_key(word: str) -> bool:
    if re.match(r"A[KS]IA|hf_", word) or (re.search(r"\d", word) and not _PLAIN_NAME.fullmatch(word)):
        return True
    return looks_random(word)


def _is_random(key: str) -> bool:
    body = re.sub(r"^(sk-(ant-[a-z]+\d\d-|[a-z]+-)?|hf_)", "", key)
    # Some keys have no digits. Their letters change case sooner than those of words do.
    return looks_random(body) or len(re.findall("[a-z][A-Z]+[a-z]?(?=[A-Z])", body)) >= 2


def _is_a_fixture(key: str) -> bool:
    if jwt := _JWT.fullmatch(key):
        with suppress(ValueError):
            header, claims = (urlsafe_b64decode(part + "==") for part in jwt.groups())
            if re.search(rb"(?i)example|test|fake|john doe|1234567890", claims) or not _ISSUED.search(header + claims):
                return True
    return is_made_up(re.sub(r"-----[A-Z ]+-----", "", key))


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    # Compiling the rules takes ten times as long as loading them. Like bytecode, they serve the whole installation.
    bytecode = Path(__file__).with_name("__pycache__")
    is_ours = os.access(bytecode, os.W_OK) and bytecode.stat().st_uid == os.getuid()
    return Scanner(Rules(cache_dir=(bytecode if is_ours else read_environment().cache) / "key-formats"))
