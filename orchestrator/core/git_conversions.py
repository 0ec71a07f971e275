"""The user's git settings that convert or ignore files, beyond what the committed `.gitattributes` say."""

import posixpath
import re
from collections.abc import Callable, Mapping

from orchestrator.core.frozen import Frozen

LFS = "lfs"
_FALSE = ("false", "no", "off", "0")


class Conversions(Frozen):
    """The line endings, attributes, excludes and filters that apply in the user's repository."""

    autocrlf: bool = False
    """Whether CRLF is stored as LF, which `core.autocrlf` does both as `true` and as `input`."""
    attributes: str = ""
    """The rules from uncommitted `.gitattributes` and `.git/info/attributes`, which override the tree's."""
    default_attributes: str = ""
    """The rules from the system's file and `core.attributesFile`, which the tree's override."""
    excludes: str = ""
    """The patterns from `core.excludesFile` and `.git/info/exclude`."""
    filters: tuple[str, ...] = ()
    """The names of the filters that have a program. Programs are never stored: each worker reads its own machine's."""
    from_checkout: bool = True
    """True if these were read from the user's checkout. Otherwise `filters` may be incomplete."""


def read_conversions(
    git: Callable[..., str | None], read: Callable[[str], str], env: Mapping[str, str], from_checkout: bool = True
) -> Conversions:
    """Reads a repository's conversions.

    `git` returns what git prints there, and `read` a file's text, or nothing if there is no such file.
    """
    config = read_configuration(git)
    folder = (git("rev-parse", "--path-format=absolute", "--git-common-dir") or "") if from_checkout else ""
    home = posixpath.join(env.get("XDG_CONFIG_HOME") or "~/.config", "git")

    def rules(*files: str) -> str:
        lines = (line for file in files if file for line in read(file).split("\n"))
        return "".join(f"{line}\n" for line in lines if line.strip() and not line.startswith("#"))

    system = "" if env.get("GIT_ATTR_NOSYSTEM") else "/etc/gitattributes"
    return Conversions(
        autocrlf=(config.get("core.autocrlf") or "false").lower() not in _FALSE,
        attributes=rules(folder and f"{folder}/info/attributes"),
        default_attributes=rules(system, config.get("core.attributesfile", f"{home}/attributes")),
        excludes=rules(config.get("core.excludesfile", f"{home}/ignore"), folder and f"{folder}/info/exclude"),
        filters=tuple(sorted(filters_in(config))),
        from_checkout=from_checkout,
    )


def from_root(folder: str, line: str) -> str:
    """A line of the `.gitattributes` in a folder, as it would be written at the root."""
    line = line.strip()
    if not line or line.startswith("#"):
        return ""
    if not folder:
        return f"{line}\n"
    quote = '"' if line.startswith('"') else ""
    pattern = line[1:].partition('"')[0] if quote else line.split()[0]
    # `?` stands for any character of the folder's name that would need quoting.
    prefix = re.sub(r'[\s"\\*\[]', "?", folder) + ("/" if "/" in pattern.rstrip("/") else "/**/")
    return f"{quote}/{prefix}{line.removeprefix(quote).lstrip('/')}\n"


def read_configuration(git: Callable[..., str | None]) -> dict[str, str]:
    entries = (entry.partition("\n") for entry in (git("config", "--list", "-z") or "").split("\0")[:-1])
    return {name: value if has_value else "true" for name, has_value, value in entries}


class Filter(Frozen):
    """A filter driver of git's. `process` does the work of both the other commands."""

    clean: str = ""
    smudge: str = ""
    process: str = ""
    required: bool = False


def filters_in(config: Mapping[str, str]) -> dict[str, Filter]:
    """The filter drivers in a git configuration, except Git LFS, which a run adds if its repository uses it."""
    pattern = re.compile(r"filter\.(.+)\.(clean|smudge|process)")
    names = {found[1] for key, value in config.items() if value and (found := pattern.fullmatch(key))}
    return {
        name: Filter(
            **{kind: config.get(f"filter.{name}.{kind}", "") for kind in ("clean", "smudge", "process")},
            required=(config.get(f"filter.{name}.required") or "false").lower() not in _FALSE,
        )
        for name in sorted(names - {LFS})
    }
