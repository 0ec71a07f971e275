"""Reads the configuration of runners and checkers into one flat form, whatever the file's format."""

import configparser
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from workers.ecosystems import manifests
from workers.ecosystems.languages.javascript.package_scripts import Scripts
from workers.ecosystems.runners import links

Key = tuple[str, ...]
Gate = dict[Key, set[str]]
"""One tool's settings: the values under each key. A command line's options are keys too."""
_Pairs = Iterator[tuple[Key, str]]

PRESENT: Key = ("(the file)",)
"""The key that a file of the tool's own has even when empty, as it then still hides the tool's other files."""
TEXT: Key = ("(the text)",)
"""The key for the lines of a file whose format is not known."""
SCRIPT = "the script "

_SAME_TOOL = {"vite": "vitest", "c8": "coverage", "nyc": "coverage", "ts": "tsc", "setuptests": "jest"}
_TOKEN = re.compile(
    r"""//.*|/\*(?s:.*?)\*/|\bimport\b[^;'"(]*['"][^.'"][^'"]*['"]"""
    r"""|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`|\.\.\.|-?[\w$.]+|\S)"""
)
_SYNTAX = {"export", "default", "module.exports", "defineConfig", "const", "=", ";", "...", ":"}
_PLACEHOLDER = "no test specified"


def gates_in(path: str, content: bytes, commands: Sequence[str] = ()) -> dict[str, Gate]:
    """The settings in one file, by tool. Each script that tests or checks counts as a tool, as do those that
    `commands` start."""
    name, text = posixpath.basename(path), content.decode("utf-8-sig", errors="replace")
    found: dict[str, Gate] = {}
    if (keys := manifests.protected_settings(path, content)) is not None:
        for key, value in keys.items():
            if value is not None and not key.startswith("scripts."):
                _add(found, *_section(key, value))
        if name == "package.json":
            scripts = Scripts(text)
            own = {key.removeprefix("scripts.") for key in keys if key.startswith("scripts.")}
            for script in (own | scripts.reached("\n".join(commands)).keys()) & scripts.all.keys():
                lines = [line for line in scripts.reached(f"npm run {script}").values() if _PLACEHOLDER not in line]
                if lines and not re.fullmatch("(pre|post)test", script):
                    _add(found, SCRIPT + script, (pair for line in lines for pair in command_line(line)))
        return found
    if name == "tox.ini" and (sections := _ini(text)):
        for section, table in sections.items():
            tool, pairs = _section(section, table)
            _add(found, "tox" if tool.startswith("testenv") else tool, pairs)
        return found
    tool = _tool(name)
    if name.endswith("ignore"):
        _add(found, tool, ((("ignore",), line) for line in _lines(text)))
    elif ".setup." in name or name.startswith("setupTests"):
        _add(found, f"{tool}'s set-up file", ((TEXT, line) for line in _lines(text)))
    else:
        _add(found, tool, [(PRESENT, ""), *((_within(tool, key), value) for key, value in _file(name, text))])
    return found


def command_line(line: str) -> _Pairs:
    """Each program of a shell line, with its options and arguments under it."""
    for link, operator in links(line):
        words = [word for word in _words(link) if word not in ("npx", "exec")]
        program = next((word for word in words if "=" not in word), "")
        if program:
            words.remove(program)
            yield ("(runs)",), program
        yield from _options((program,), words)
        if operator.strip() not in ("", "&&"):
            yield ("(carries on after a failure)",), operator.strip()


def _add(found: dict[str, Gate], tool: str, pairs: Iterable[tuple[Key, str]]) -> None:
    gate = found.setdefault(tool, {})
    for key, value in pairs:
        gate.setdefault(key, set()).add(value)


def _tool(name: str) -> str:
    word = re.sub(r"(rc|ignore|config|file)$", "", re.split(r"[.:]|(?<=mypy)-", name.lower().lstrip("."))[0])
    return _SAME_TOOL.get(word, word)


def _section(name: str, value: Any) -> tuple[str, _Pairs]:
    """The tool that a manifest's key or an INI file's section is for, and its settings."""
    name = re.sub(r"^tool[.:]", "", name.strip("[]"))
    tool = "pytest plug-ins" if name.endswith("pytest11") else _tool(name)
    return tool, ((_within(tool, key), each) for key, each in _flat(tuple(name.split(":")), value))


def _within(tool: str, key: Key) -> Key:
    """The key as every file of the tool spells it."""
    return tuple(part for part in key if part != "ini_options" and _tool(part) != tool)


def _file(name: str, text: str) -> _Pairs:
    if re.search(r"\.([cm]?[jt]s|json[c5]?)$", name) or text.lstrip().startswith("{"):
        return _script(text)
    if name.endswith(".toml"):
        try:
            return _flat((), tomllib.loads(text))
        except tomllib.TOMLDecodeError:
            pass
    elif sections := _ini(f"[npm]\n{text}" if name == ".npmrc" else text):
        return _flat((), sections)
    elif re.search(r"(\.ya?ml|rc)$", name):
        return _yaml(text)
    return ((TEXT, line) for line in _lines(text))


def _ini(text: str) -> dict[str, dict[str, Any]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return {}
    return {name: dict(parser[name]) for name in parser.sections()}


def _flat(key: Key, value: Any) -> _Pairs:
    if key[-1:] == ("addopts",):
        yield from _options(key, _words(" ".join(map(str, value)) if isinstance(value, list) else str(value)))
    elif isinstance(value, Mapping):
        for name, each in value.items():
            yield from _flat((*key, str(name)), each)
    elif isinstance(value, list):
        for each in value:
            yield from _flat(key, each)
    else:
        parts = (part.strip() for part in re.split(r"[,\n]", str(value)))
        yield from ((key, part.lower() if part in ("True", "False") else part) for part in parts if part)


def _words(line: str) -> list[str]:
    return [re.sub("[\"']", "", word) for word in re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", line)]


def _options(key: Key, words: list[str]) -> _Pairs:
    pending = list(words)
    while pending:
        word = pending.pop(0)
        if short := re.fullmatch(r"-([pWoc])(.*)", word):
            yield (*key, f"-{short[1]}"), short[2] or (pending.pop(0) if pending else "")
        elif word.startswith("-"):
            name, equals, value = word.partition("=")
            if not equals:
                value = pending.pop(0) if pending and re.fullmatch(r"-?[\d.]*\d", pending[0]) else "true"
            yield (*key, name), value
        else:
            yield key, word


def _script(text: str) -> _Pairs:
    """JSON, with or without comments, and JavaScript. Whatever is not a key is a value of the key that it is under."""
    tokens = [token for token in _TOKEN.findall(text) if token]
    outer: list[Key] = []
    level: Key = ()
    key: Key = ()
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if token in ("{", "[", "("):
            outer.append(level)
            level = key
        elif token in ("}", "]", ")"):
            key, level = level, outer.pop() if outer else ()
        elif token == ",":
            key = level
        elif after == ":" and before in ("{", ","):
            key = (*level, token.strip("\"'`"))
        elif token not in _SYNTAX:
            yield key, token.strip("\"'`")


def _yaml(text: str) -> _Pairs:
    """Block mappings and lists, which is what such files use. Other YAML is read as plain values."""
    above: list[tuple[int, str]] = []
    for line in text.splitlines():
        found = re.fullmatch(r"(\s*(?:- )*)(?:([^\s#:]+):(?=\s|$))?\s*(.*?)\s*(?:(?<!\S)#.*)?", line)
        assert found
        indent, name, value = len(found[1]), found[2], found[3]
        if name or value:
            above = [each for each in above if each[0] < indent] + ([(indent, name.strip("\"'"))] if name else [])
            key = tuple(name for _, name in above)
            yield from ((key, part.strip(" \"'")) for part in value.strip("[]").split(",") if part.strip())


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.splitlines()) if line and not line.startswith(("#", "//"))]
