"""The environment variables that every sandboxed command starts with."""

from collections.abc import Mapping

from workers.sandbox.scratch import Scratch

INHERITED = ("LANG", "LC_ALL", "LC_CTYPE", "TZ")


def build_environment(machine: Mapping[str, str], scratch: Scratch) -> dict[str, str]:
    return {
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "HOME": str(scratch.home),
        "TMPDIR": str(scratch.tmp),
        # Java reads neither HOME nor TMPDIR.
        "MAVEN_OPTS": f"-Duser.home={scratch.home} -Djava.io.tmpdir={scratch.tmp}",
        # Git dies on a system configuration that it cannot read, and one that holds a token is hidden.
        "GIT_CONFIG_NOSYSTEM": "1",
    } | {name: machine[name] for name in INHERITED if name in machine}
