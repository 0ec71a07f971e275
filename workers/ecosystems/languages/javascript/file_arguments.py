"""What a JavaScript runner's arguments and a test file's text say of the tests that they stand for."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from workers.ecosystems.runners import Invocation, masked

_SWITCH = re.compile(
    r"--(no|allow|disable|enable|experimental(?!-loader|-config-file|-test-isolation))-[\w-]+|-[isTv]|--(test|ci|cov|"
    r"coverage|verbose|silent|serial|tap|run|runInBand|forceExit|passWithNoTests|detectOpenHandles|test-force-exit|100)"
)
"""The flags that are known to take no value."""
_TAKES_MANY = "--roots|--projects|--selectProjects|--testMatch|--testPathIgnorePatterns|--setupFiles\\w*|--reporters"
_DECLARES = r"x?(?:describe|context|suite|it|test|specify)(?:\.\w+)?\s*\("


def other_arguments(call: Invocation, paths: Sequence[str]) -> str | None:
    """The call's arguments less its list of files. None if there are no paths, or one is not seen to be in the list."""
    listed, before = [], ""
    for word in re.finditer(r"\S+", masked(call.arguments)):
        is_value = before.startswith("-") and "=" not in before and not _SWITCH.fullmatch(before)
        if not (word[0].startswith("-") or is_value):
            listed.append(word.span())
        before = word[0]
    patterns = [re.sub(r"""["']""", "", call.arguments[start:end]) for start, end in listed]
    covered = not patterns or all(any(_covers(each, path) for each in patterns) for path in paths)
    if not paths or not covered or call.has(_TAKES_MANY):
        return None
    arguments = call.arguments
    for start, end in reversed(listed):
        arguments = arguments[:start].rstrip() + arguments[end:]
    return arguments


def outermost_titles(text: str) -> list[str]:
    """The titles of a file's outermost suites and tests, or their beginnings. It is empty unless all can be read."""
    titles = []
    for statement in re.split(r"(?m)^(?=[\w;(\[])", text):
        if found := re.match(rf"""{_DECLARES}\s*['"`]([^'"`\\$\n]+)""", statement):
            titles.append(found[1])
        elif re.search(rf"(?<![.\w]){_DECLARES}", statement):
            return []
    return titles


def _covers(pattern: str, path: str) -> bool:
    if choices := re.search(r"\{([^{}]*)}", pattern):
        return any(_covers(pattern.replace(choices[0], each, 1), path) for each in choices[1].split(","))
    pattern = pattern.removeprefix("./").rstrip("/")
    return pattern == "." or fnmatchcase(path, pattern.replace("**/", "*")) or path.startswith(f"{pattern}/")
