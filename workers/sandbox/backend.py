"""The base class of the back ends, which takes a command and a policy to a finished process."""

import os
import shutil
import threading
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from workers.sandbox.environment import build_environment
from workers.sandbox.filesystem import VisibleFiles, visible_files
from workers.sandbox.hosts import Host
from workers.sandbox.installers import installer_settings, through_proxy, without_passwords
from workers.sandbox.needs import Needs
from workers.sandbox.network import direct_hosts, explained, keep_hosts, proxy_for
from workers.sandbox.output import Running, watch
from workers.sandbox.policy import Finished, Policy
from workers.sandbox.proxy import ADDRESS, Proxy
from workers.sandbox.scratch import Scratch, fresh_scratch
from workers.sandbox.toolchains import find_toolchains

# Linux refuses a single argument of 128 KiB.
LONGEST_ARGUMENT = 100_000
CANNOT_RUN = 126


@dataclass(frozen=True)
class Launch:
    """Everything that a back end needs to start one command."""

    argv: list[str]
    cwd: Path
    env: dict[str, str]
    files: VisibleFiles
    network: bool
    """Whether the command has the whole network."""
    proxy: Proxy | None
    """A set-up's proxy, which the back end must make reachable from inside."""
    scratch: Scratch


class Sandbox(ABC):
    """A way to run shell commands under a `Policy`. A back end implements `_start`."""

    name: str
    seals: bool
    """Whether a `read` path inside a `write` folder is really read-only."""
    needs_the_proxy = False
    """Whether even a command with the whole network reaches nothing without the proxy."""

    def run(self, command: str, policy: Policy, stop: threading.Event | None = None) -> Finished:
        """Run a shell command, and return when every process that it started is gone. Thread-safe."""
        if "\0" in command:
            return Finished(CANNOT_RUN, "A shell command cannot hold a NUL byte.\n", None)
        if not policy.cwd.is_dir():
            return Finished(CANNOT_RUN, f"The working folder {policy.cwd} does not exist.\n", None)
        machine = dict(os.environ)
        toolchains = find_toolchains(policy, machine)
        installers = installer_settings(machine) if policy.network else Needs()
        with fresh_scratch() as scratch, ExitStack() as stack:
            needs = given = Needs(
                toolchains.read + installers.read,
                build_environment(machine, scratch) | toolchains.env | installers.env | dict(policy.env),
                toolchains.home_files | installers.home_files | dict(policy.home_files),
            )
            proxy = None
            if policy.network:
                proxy = stack.enter_context(proxy_for(command, policy, given, machine, self.run))
                direct = [] if self.needs_the_proxy else direct_hosts(command, policy, given, self.run)
                needs = through_proxy(given, Host(ADDRESS, self._proxy_port(proxy)), direct)
            scratch.fill_home(needs.home_files)
            launch = Launch(
                argv=_shell(command, scratch),
                cwd=policy.cwd.resolve(),
                env=needs.env,
                files=visible_files(policy, needs.read, scratch),
                network=policy.network and not policy.indexes_only,
                proxy=proxy,
                scratch=scratch,
            )
            with self._start(launch) as running:
                finished = watch(running, policy.timeout, stop)
        if proxy is None:
            return finished
        if policy.known_hosts and not policy.indexes_only and not finished.ended:
            keep_hosts(policy.known_hosts)
        finished = replace(finished, output=without_passwords(finished.output, given))
        return explained(finished, proxy, policy.indexes_only)

    def has_loopback(self) -> bool:
        """Whether a command can connect to a TCP server that it has started."""
        return True

    def _proxy_port(self, proxy: Proxy) -> int:
        """The port at which a command finds the proxy."""
        return proxy.port

    @abstractmethod
    def _start(self, launch: Launch) -> AbstractContextManager[Running]:
        """Start a process that outlives all that the command starts, and that ends them if this process dies."""


def _shell(command: str, scratch: Scratch) -> list[str]:
    shell = shutil.which("bash", path="/usr/bin:/bin:/usr/local/bin") or "/bin/sh"
    script = command.encode(errors="replace")
    if len(script) <= LONGEST_ARGUMENT:
        return [shell, "-c", script.decode()]
    file = scratch.root / "command"
    file.write_bytes(script)
    return [shell, str(file)]
