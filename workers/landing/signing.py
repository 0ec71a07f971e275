"""Signs a commit as the user's own git would."""

import os
import signal
import subprocess
from collections.abc import Sequence

from orchestrator.core.session import RunOptions
from orchestrator.core.settings import FILE, Settings
from orchestrator.core.text import one_line
from workers.git.clone import Clone, authorship
from workers.git.git import Git
from workers.git.repository import Repository

_PROGRAMS = r"^gpg\.((openpgp\.|x509\.|ssh\.)?program|ssh\.defaultkeycommand)$"


class Unsigned(Exception):
    """Raised when a commit cannot be signed."""

    def __init__(self, why: str) -> None:
        super().__init__(f"Commits cannot be signed: {why}. Unlock your key, or set [git] sign = false in {FILE}.")


def signed_commit(clone: Clone, tree: str, parents: Sequence[str], message: str, options: RunOptions) -> str:
    assert options.signing
    seconds = (options.settings or Settings()).git.sign_seconds
    # Programs come from this machine's configuration: orders come through Redis, and this runs outside the sandbox.
    settings = {**Repository(clone).configuration(_PROGRAMS), "gpg.format": options.signing.format}
    arguments = [
        *(part for name, value in settings.items() for part in ("-c", f"{name}={value}")),
        *("commit-tree", f"-S{options.signing.key}", tree, *(f"-p{parent}" for parent in parents)),
    ]
    command, env = Git(clone.git.directory, as_user=True).invocation(arguments, authorship(options.identity))
    env.pop("GPG_TTY", None)
    pipe = subprocess.PIPE
    # With no terminal, a signer cannot ask there. One that asks elsewhere is ended with all that it started.
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True) as git:
        try:
            commit, said = git.communicate(message.encode(), seconds)
        except subprocess.TimeoutExpired:
            os.killpg(git.pid, signal.SIGKILL)
            raise Unsigned(f"the signer gave no answer in {seconds:g} s, and may be waiting for a PIN") from None
    if git.returncode:
        raise Unsigned(one_line(said.decode(errors="replace"), 300))
    return commit.decode().strip()
