"""Heuristics that tell secrets from ordinary values, and the redaction of known secrets from text."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from json import dumps
from urllib.parse import quote, unquote

REDACTED = "[redacted]"
SHORTEST_KEY = 14
LARGEST_KEY_FILE = 64_000
"""The size above which a file is taken for data, in which only a name can mark a value as secret."""

# The value is a lookahead, as one line may hold several settings.
_SETTING = re.compile(
    r"(?<![\w.-])(?P<name>[A-Za-z_][\w.-]{0,80}+)[\"']?(?:[ \t]*+[=:>]|(?<=password)(?P<netrc>[ \t]))[ \t]*+"
    r"(?=\"(?P<double>(?:\\.|[^\"\\]){0,8000}+)\"|'(?P<single>[^'\n]{0,8000}+)'|(?P<bare>[^\r\n]{0,2000}))"
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]{0,200}+:([^/\s\"']{1,300})@")
_SECRET_NAME = re.compile(
    r"secret|passw|passphrase|token|credential|(api|access|private|signing|encryption|master|license)_?key"
    r"|(^|_)(pass|pw|salt|pepper)(_|$)|_pwd$"
)
_MAYBE_SECRET_NAME = re.compile(r"(key|auth|authorization|signature)(_?\d+)?$")
_PLAIN_NAME = re.compile(
    r"(^|_)(id|uuid|name|user|username|email|path|file|dir|host|region|type|algorithm|header|prefix|version|sha|commit"
    r"|model|bucket|backend|provider|policy|ttl|expiry|in|enabled|required|length|scope|issuer|audience|field)$"
    r"|public|publishable|tokenizer"
)
_NO_LITERAL = re.compile(r"\$[{(]|\$[A-Z_]+$|[<{]|~?\.{0,2}/[\w./-]{0,100}\.\w+$|\w+://|[\w.]+[(\[][\"')]|[\d.]{1,9}$")
_STAND_IN_WORDS = "change changeme default dev development dummy example fake insecure local none placeholder sample"
_STAND_INS = {*_STAND_IN_WORDS.split(), "replace", "test", "testing", "todo", "your"}
_COMMON_WORDS = "a admin api disabled enabled false guest here in it key localhost me minioadmin mysql null pass"
_COMMON = {*_COMMON_WORDS.split(), "password", "postgres", "production", "redis", "root", "secret", "token", "true"}
_SAYS_FAKE = re.compile(
    "|".join(
        form(word)
        for word in ("example", "fake", "dummy", "sample", "placeholder", "redacted", "changeme", "your", "notreal")
        for form in (str.lower, str.upper, str.title)
    )
    + "|(?i:not.?a.?real|not.real|x{8})"
)
_TOKEN = re.compile(r"[A-Za-z0-9+_-]{16,}")
_CUT = re.compile(r"(?<!\S)\S{8,500}(?=…|\n\[… )|(?<=…\]\n)\S{8,500}")


@dataclass(frozen=True)
class Secret:
    """A value that must not be stored, shown or committed."""

    value: str = field(repr=False)
    what: str
    """A description that says which secret it is, and does not give it away."""

    def is_in(self, text: str) -> bool:
        return any(form in text for form in self.forms) and self._pattern.search(text) is not None

    @cached_property
    def forms(self) -> list[str]:
        """The spellings to look for: plain, escaped for a URL or a string, in hex, and at any offset in Base64."""
        raw = self.value.encode(errors="replace")
        forms = {self.value, quote(raw, safe=""), dumps(self.value)[1:-1]}
        if len(raw) >= 12:
            forms |= {raw.hex(), b64encode(raw).decode()}
            forms |= {b64encode(raw[at:][: (len(raw) - at) // 3 * 3]).decode() for at in range(3)}
        return sorted(forms, key=len, reverse=True)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        forms = "|".join(map(re.escape, self.forms))
        # A short password may be part of an innocent word.
        return re.compile(forms if len(self.value) >= 12 else rf"(?<![A-Za-z0-9])(?:{forms})(?![A-Za-z0-9])")

    def removed_from(self, text: str) -> str:
        return self._pattern.sub(REDACTED, text) if self.is_in(text) else text


def without(text: str, secrets: Iterable[Secret]) -> str:
    """Redacts the secrets from a text, and also what is left of one where the text has been shortened."""
    for secret in sorted(secrets, key=lambda each: -len(each.value)):
        text = secret.removed_from(text)
        if "…" in text:
            for piece in _CUT.findall(text):
                ends = [piece[at:] for at in range(len(piece) - 7) if secret.value.startswith(piece[at:])]
                ends += [piece[:at] for at in range(len(piece), 7, -1) if secret.value.endswith(piece[:at])]
                text = text.replace(ends[0], REDACTED) if ends else text
    return text


def secret_values(source: str, text: str) -> list[Secret]:
    """The secrets in a file of settings or keys, in any of the usual formats. `source` names the file."""
    found: dict[str, str] = {}
    plain: set[str] = set()
    for name, value in _settings(text):
        if _PLAIN_NAME.search(words := _words(name)):
            plain.update(_TOKEN.findall(value))
        elif _is_secret(words, value):
            # A line of a key ends in `=` too, and what stands before that is no name.
            found.setdefault(
                value, f"the value of {name} in {source}" if not looks_random(name) else f"a key in {source}"
            )
    found |= {each.value: each.what for each in url_passwords(source, text) if each.value not in found}
    for token in _TOKEN.findall(text) if len(text) <= LARGEST_KEY_FILE else ():
        if token not in plain and looks_random(token):
            found.setdefault(token, f"a key in {source}")
    return [Secret(value, what) for value, what in found.items()]


def secret_variables(variables: Mapping[str, str]) -> list[Secret]:
    """The secrets in an environment: the variables whose names say so, and the passwords in URLs."""
    found = []
    for name, value in variables.items():
        if not _PLAIN_NAME.search(words := _words(name)) and _is_secret(words, value.strip()):
            found.append(Secret(value.strip(), f"the value of {name}"))
        found += url_passwords(name, value)
    return found


def url_passwords(source: str, text: str) -> list[Secret]:
    passwords = (form for each in _URL_PASSWORD.findall(text) for form in dict.fromkeys((each, unquote(each))))
    return [Secret(each, f"a password in {source}") for each in passwords if _is_secret("password", each)]


def looks_random(token: str) -> bool:
    """True if digits and letters of both cases alternate more often than they do in any name."""
    kinds = ["9" if each.isdigit() else "A" if each.isupper() else "a" for each in token if each.isalnum()]
    changes = sum(pair[0] != pair[1] and pair != ("A", "a") for pair in pairwise(kinds))
    return len(kinds) >= SHORTEST_KEY and changes >= len(kinds) * (0.22 if "9" in kinds else 0.3)


def is_made_up(key: str) -> bool:
    """True if a string in the format of a key calls itself fake, or is little more than `aaaa`, `abcd` or `1234`."""
    codes = [ord(each) for each in key.lower() if each.isalnum()]
    in_runs = {
        place
        for at in range(len(codes) - 3)
        if {b - a for a, b in pairwise(codes[at : at + 4])} in ({0}, {1}, {-1})
        for place in range(at, at + 4)
    }
    return len(codes) - len(in_runs) < SHORTEST_KEY or _SAYS_FAKE.search(key[:200]) is not None


def _settings(text: str) -> Iterator[tuple[str, str]]:
    for setting in _SETTING.finditer(text):
        name, bare = setting["name"], setting["bare"]
        if bare is None:
            yield name, setting["double"] or setting["single"] or ""
        elif setting["netrc"]:
            yield name, bare.partition(" ")[0]
        else:
            value = re.split(r"\s#|</", bare)[0].strip()
            yield from ((name, each) for each in dict.fromkeys((value, value.partition(";")[0])))


def _words(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def _is_secret(name: str, value: str) -> bool:
    words = set(re.split(r"[\s_.-]+", value.lower()))
    stands_in = words <= _STAND_INS | _COMMON and (len(words) == 1 or bool(words & _STAND_INS))
    if len(value) < 6 or len(set(value)) < 3 or stands_in or _NO_LITERAL.match(value):
        return False
    if _SECRET_NAME.search(name):
        return True
    # SORT_KEY=created_at is no secret.
    return bool(_MAYBE_SECRET_NAME.search(name)) and len(value) >= (10 if re.search(r"\d", value) else 20)
