"""Heuristics that tell secrets from ordinary values, and the redaction of known secrets from text."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, takewhile
from json import dumps
from operator import methodcaller
from urllib.parse import quote, unquote

REDACTED = "[redacted]"
SHORTEST_KEY = 14
LARGEST_KEY_FILE = 64_000
"""The size above which a file is taken for data, in which only a name can mark a value as secret."""

# The value is a lookahead, as one line may hold several settings.
_SETTING = re.compile(
    r"(?<![\w.-])-{0,2}(?P<name>[A-Za-z_][\w.-]{0,80}+)"
    r"(?:[\"']?\]?[ \t]*+(?:=>|:=|[=:>])|(?<=[A-Z])[\"'],|(?:(?<=password)|(?<=requirepass))(?P<spaced>[ \t]))[ \t]*+"
    r"(?=(?P<quotes>\"{3}|'{3})(?P<triple>(?s:.){0,8000}?)(?P=quotes)"
    r"|\"(?P<double>(?:\\.|[^\"\\]){0,8000}+)\"|'(?P<single>[^'\n]{0,8000}+)'|(?P<bare>[^\r\n]{0,2000}))"
)
# Where a value may end, in a connection string, a query or a line of several settings.
_NEXT_SETTING = re.compile(r";|[\s&,]+[\w-]+=|,\s|\s--|[\"',}\s]+$|[\"'][\s,}\])]")
_YAML_BLOCK = re.compile(
    r"(?m)^(?P<indent>[ -]*+)(?P<name>[\w.-]++):[ \t]*+(?P<style>[|>][\d+-]{0,2})?[ \t]*+(?:#.*+)?\r?\n"
    r"(?=(?P<lines>(?:[ ]++.*+\n?){1,200}))"
)
_NAME_AND_VALUE = re.compile(
    r"(?i)\b(?:name|key)\"?[:=] ?[\"']?([\w.-]++)[\"']?,?\s++\"?value\"?[:=] ?(?:\"([^\"\n]*+)\"|'([^'\n]*+)'|(\S++))"
)
_PGPASS = re.compile(r"(?m)^[\w.*/-]++:(?:\d{2,5}|\*):[^:\s]++:[^:\s]++:([^\r\n]++)")
_URL_PASSWORD = re.compile(r"://[^/\s:@]{0,200}+:(?!\d+/)([^/\s\"']{1,300}|[^@\s\"']{1,300})@")
_SOURCE_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|swift|c|cpp|h)$")
_DOCUMENT = re.compile(r"\.(md|rst|adoc)$")

# Names are matched in snake case.
_SECRET_WORD = (
    r"secret|passw(or)?d|pass_?(phrase|code)|token|credentials?|mnemonic|(seed|recovery|secret)_?(phrase|words|code)"
    r"|(api|access|private|signing|encryption|master|license|secret)_?key"
    r"|(?<!by)(?<!com)(?<!over)(?<!multi)pass|pwd?|(?<![a-z])(salt|pepper|creds)"
)
_QUALIFIER = (
    r"\d+|v\d|prod|production|live|stage|staging|dev|development|test|qa|uat|local|ci|old|new|previous|current|primary"
    r"|secondary|backup|replica|ro|rw|read|write|readonly|admin|root|db|base|value|plain|raw|b64|base64|hex|hash|for_\w+"
)
_SECRET_NAME = re.compile(rf"({_SECRET_WORD})\d*(_({_QUALIFIER})){{0,3}}$")
_ABOUT_A_SECRET = re.compile(rf"secret|passw|token|credential|({_SECRET_WORD})(s|\d*)_")
_MAYBE_SECRET_NAME = re.compile(r"(key|auth|authorization|signature)(_?\d+)?$")
_PIN_NAME = re.compile(rf"(^|_)(pin|pin_?code|puk|otp|cvv|cvc)(_({_QUALIFIER}))?$")
_SECRET_ID = re.compile(r"(secret|session)_?id$")
_QUANTITY_NAME = re.compile(r"(^|_)(max|min|num|per)_")
_PLAIN_NAME = re.compile(
    r"(^|_)(id|uuid|name|user|username|email|path|file|dir|host|region|type|algorithm|header|prefix|version|sha|commit"
    r"|model|bucket|backend|provider|policy|ttl|expiry|in|enabled|required|length|scope|issuer|audience|field"
    r"|hashers?|encoding|scheme|class|regex|pattern|format)$"
    r"|(public|publishable|tokenizer)(?!.*(password|secret)$)"
)
_NO_LITERAL = re.compile(
    r"\$\{.*\}|\$\(.*\)|\$[A-Z_]+$"  # A variable
    r"|<[A-Za-z_ |/.-]+>|\{[A-Za-z_ .]+\}$|\{\{.*\}\}|<%|\{%|\{\s*([\"']|\w+:\s)"  # A placeholder, or a structure
    r"|~?\.{0,2}/[\w./-]{0,100}\.\w+$|~?\.{0,2}(/[a-z_.-]+)+/?$|\w+://"  # A path or a URL
    r"|[\w.]+[(\[][\"')]|\d+(\.\d+)+$"  # A call, or a decimal number
)
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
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
_WORD = re.compile(r"(?:[a-z]{1,12}|[A-Z]{1,12}|(?:[A-Z][a-z]{2,11})+)\d{0,4}|\d{1,4}")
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
    for name, value in _settings(source, text):
        if not _is_secret(words := _words(name), value):
            plain.update(_TOKEN.findall(value) if _PLAIN_NAME.search(words) else ())
        else:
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
    """The secrets in an environment: the variables whose names say so, and the passwords inside the others."""
    found = []
    for name, value in variables.items():
        settings = ((name, value.strip()), *_settings("", value))
        found += [Secret(each, f"the value of {name}") for key, each in settings if _is_secret(_words(key), each)]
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
    """True if a string in the format of a key calls itself fake, or is little more than words, repeats or `1234`."""
    parts = re.split("[_-]", key)
    if len(parts) > 3 and all(map(_WORD.fullmatch, parts)):
        return True
    codes = [ord(each) for each in re.sub(r"(.{2,8}?)\1{2,}", r"\1", key.lower()) if each.isalnum()]
    in_runs = {
        place
        for at in range(len(codes) - 3)
        if {b - a for a, b in pairwise(codes[at : at + 4])} in ({0}, {1}, {-1})
        for place in range(at, at + 4)
    }
    return len(codes) - len(in_runs) < SHORTEST_KEY or _SAYS_FAKE.search(key[:200]) is not None


def _settings(source: str, text: str) -> Iterator[tuple[str, str]]:
    """Each name in a file with its value. Where it is unclear at which point a value ends, with each reading."""
    for setting in _SETTING.finditer(text):
        name, bare = setting["name"], setting["bare"]
        if bare is None:
            values = [setting["double"] or setting["single"] or (setting["triple"] or "").strip()]
        elif _SOURCE_CODE.search(source):
            continue
        elif setting["spaced"]:
            values = [bare.partition(" ")[0]]
        else:
            value = re.split(r"\s#|</", bare)[0].strip()
            values = [value, *re.findall(r"^\{([^{}]+)\};", value)]
            if _hints_at_secret(_words(name)) and not _NO_LITERAL.match(value):
                values.append(_NEXT_SETTING.split(value, 1)[0])
        if re.search(r"(?i)auth|credentials$", name) or values[0].startswith("Bearer "):
            values += re.findall(r"^(?:[\w.@-]+:(?!//)|Bearer |Basic )(\S+)$", values[0])
        # In a sentence, the word after "password" is seldom one.
        before = text[max(0, setting.start() - 200) : setting.start()].rpartition("\n")[2]
        is_prose = _DOCUMENT.search(source) or (
            setting["spaced"] and not re.fullmatch(r"\s*(default\s+)?((machine|login|account)\s+\S+\s+)*", before)
        )
        yield from ((name, each) for each in dict.fromkeys(values) if not is_prose or _looks_like_password(each))
    yield from _yaml_blocks(text)
    yield from ((name, "".join(value)) for name, *value in _NAME_AND_VALUE.findall(text))
    for password in _PGPASS.findall(text):
        yield from (("password", each) for each in (password, re.sub(r"\\(.)", r"\1", password)))
    # A file such as db_password.txt holds nothing but the value.
    name = source.rpartition("/")[2].removesuffix(".txt")
    if _SECRET_NAME.search(_words(name)) and re.fullmatch(r"[^\s=]+=*", text.strip()):
        yield name, text.strip()


def _yaml_blocks(text: str) -> Iterator[tuple[str, str]]:
    """The YAML values that stand on the lines below their names."""
    for block in _YAML_BLOCK.finditer(text):
        indent = " " * (len(block["indent"]) + 1)
        lines = [line.strip() for line in takewhile(methodcaller("startswith", indent), block["lines"].split("\n"))]
        if block["style"] or (len(lines) == 1 and not lines[0].startswith(("- ", "#"))):
            values = [line.strip("\"'") for line in lines if not re.match(r"-----|[\w.\"-]+(:$|:\s| ?=.)", line)]
            yield from ((block["name"], each) for each in dict.fromkeys((" ".join(values), *values)))


def _words(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def _is_secret(name: str, value: str) -> bool:
    """True if the name ends in a word such as `password`, or has one elsewhere and the value looks like a secret."""
    if _PIN_NAME.search(name) and value.isdigit():
        return len(value) >= 4 and not _stands_in(value)
    if not _hints_at_secret(name) or len(value) < 6 or _stands_in(value) or _NO_LITERAL.match(value):
        return False
    if _PLAIN_NAME.search(name):
        return bool(_SECRET_ID.search(name)) and _is_generated(value)
    if _SECRET_NAME.search(name):
        is_quantity = _QUANTITY_NAME.search(name) and value.replace("_", "").isdigit()
        return not (is_quantity or (name in ("pwd", "oldpwd") and value.startswith("/")))
    if _ABOUT_A_SECRET.search(name) and _looks_like_password(value):
        return True
    # SORT_KEY=created_at is no secret.
    return bool(_MAYBE_SECRET_NAME.search(name)) and len(value) >= (10 if re.search(r"\d", value) else 20)


def _hints_at_secret(name: str) -> bool:
    others = (_MAYBE_SECRET_NAME, _SECRET_ID, _PIN_NAME)
    return bool(_ABOUT_A_SECRET.search(f"{name}_")) or any(each.search(name) for each in others)


def _stands_in(value: str) -> bool:
    words = set(re.split(r"[\s_.-]+", value.lower()))
    is_words = words <= _STAND_INS | _COMMON and (len(words) == 1 or bool(words & _STAND_INS))
    return is_words or len(set(value)) < 3 or value in "01234567890"


def _is_generated(value: str) -> bool:
    return bool(_UUID.fullmatch(value) or any(map(looks_random, _TOKEN.findall(value))))


def _looks_like_password(value: str) -> bool:
    """True if a value is unlike a number, a duration, a path or an identifier such as `cl100k_base`."""
    if _is_generated(value):
        return True
    if re.search(r"\s|^/|\w\.\w+\.\w|^[\d_,.]+[A-Za-z]{0,12}$", value) or not re.search("[A-Za-z]", value):
        return False
    has_both_cases = re.search("[a-z][A-Z]|[A-Z][a-z]", value)
    return bool(re.search(r"\d{4}|[!#$%&*?^]\w|\d[!#$%&*?^]", value) or (has_both_cases and re.search(r"[\d!]", value)))
