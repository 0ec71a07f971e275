"""The rules for a set-up's proxy: the whole network for a trusted tree, and package indexes for any other."""

import asyncio
import re
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import structlog

from workers.sandbox.hosts import VARIABLE, Allowlist, Host, host_of, remember
from workers.sandbox.index_discovery import SAMPLES, Sample, sample_policy, samples_for
from workers.sandbox.installers import index_hosts, upstream_of
from workers.sandbox.needs import Needs, text_of
from workers.sandbox.policy import Finished, Policy
from workers.sandbox.proxy import Proxy, ProxyRules, refusal, running_proxy, upload_refusal

Run = Callable[[str, Policy, threading.Event], Finished]
MOST_NAMED = 5
NO_NETWORK = re.compile(r"name resolution|resolve host|network is unreachable|EAI_AGAIN|ENETUNREACH|UnknownHost", re.I)
_RECONNECTS = re.compile(r"\b(?:(?=pnpm|yarn)|use_node 1\d.*? )(p?npm|yarn)\b")
"""pnpm, Yarn and an old Node's npm open a connection for each package if they have a proxy, and else reuse a few."""
PROXY_ONLY = "This set-up reaches package indexes only, and only through the proxy that https_proxy names."


class WholeNetwork:
    """Proxy rules that allow every host, and record those that are reached."""

    on_loopback: Sequence[Host] = ()
    downloads_only = False

    def __init__(self, known_hosts: Path | None) -> None:
        self._file = _learning(known_hosts) if known_hosts else None

    async def allows(self, host: Host) -> bool:
        return True

    def reached(self, host: Host) -> None:
        if self._file:
            remember(self._file, [host])


class IndexesOnly:
    """Proxy rules that allow package indexes only.

    The first host that is not on the list starts the sample installs, and waits to see whether they reach it.
    """

    downloads_only = True

    def __init__(self, allowed: Allowlist, start_samples: Callable[[], list[Future[None]]]) -> None:
        self.on_loopback: Sequence[Host] = allowed.on_loopback
        self._allowed, self._start_samples = allowed, start_samples
        self._samples: list[Future[None]] | None = None

    async def allows(self, host: Host) -> bool:
        if host in self._allowed:
            return True
        if self._samples is None:
            self._samples = self._start_samples()
        while host not in self._allowed and not all(sample.done() for sample in self._samples):
            await asyncio.sleep(0.02)
        return host in self._allowed

    def reached(self, host: Host) -> None:
        pass


@contextmanager
def proxy_for(command: str, policy: Policy, settings: Needs, machine: Mapping[str, str], run: Run) -> Iterator[Proxy]:
    """Runs the proxy for one set-up command.

    `settings` are the installers', with the policy's own. `run` runs a command in the same kind of sandbox.
    """
    with ExitStack() as stack:
        rules: ProxyRules = WholeNetwork(policy.known_hosts)
        if policy.indexes_only:
            known = policy.known_hosts
            if known is None or not known.exists():
                known = Path(stack.enter_context(tempfile.TemporaryDirectory()), "hosts")
                known.touch()
            pool, over = stack.enter_context(ThreadPoolExecutor(len(SAMPLES))), threading.Event()
            stack.callback(over.set)

            def install(sample: Sample) -> None:
                with sample_policy(sample, policy, known) as own:
                    run(sample.command, own, over)

            allowed = Allowlist(index_hosts(settings), machine.get(VARIABLE, ""), known)
            rules = IndexesOnly(allowed, lambda: [pool.submit(install, s) for s in samples_for(command, policy.cwd)])
        yield stack.enter_context(running_proxy(rules, upstream_of(settings)))


def direct_hosts(command: str, policy: Policy, settings: Needs, run: Run) -> list[Host]:
    """The registries that a set-up with the whole network is to reach without the proxy. They count as reached."""
    if policy.indexes_only or not policy.known_hosts or not (installers := _RECONNECTS.findall(command)):
        return []
    upstream, file = upstream_of(settings), policy.known_hosts.with_name("registries")
    if any(upstream.by_scheme.values()) or upstream.of_installers:
        return []
    if not file.exists():
        remember(file, ())
        for sample in (each for each in SAMPLES if any(re.fullmatch(each.programs, name) for name in installers)):
            with sample_policy(sample, policy, file) as own:
                run(sample.command, own, threading.Event())
    hosts = sorted(filter(None, map(host_of, text_of(file).split())))
    remember(_learning(policy.known_hosts), hosts)
    return hosts


def keep_hosts(known_hosts: Path) -> None:
    """Create the file of known hosts, now that a set-up with the whole network has run to its end."""
    remember(known_hosts, filter(None, map(host_of, text_of(_draft(known_hosts)).split())))


def _learning(known_hosts: Path) -> Path:
    """The file to record hosts in. A first set-up may be cut short, so it writes a draft and not the list itself."""
    return known_hosts if known_hosts.exists() else _draft(known_hosts)


def _draft(known_hosts: Path) -> Path:
    return known_hosts.with_name(f"{known_hosts.name}.draft")


def explained(finished: Finished, proxy: Proxy, confined: bool) -> Finished:
    """Appends the hosts that the proxy refused or could not reach to the output, as installers report them poorly."""
    notes = []
    if refused := list(proxy.refused)[:MOST_NAMED]:
        structlog.get_logger().warning("Set-up was refused a connection", hosts=list(map(str, refused)))
        notes.append(refusal(refused))
    if uploads := list(proxy.refused_uploads)[:MOST_NAMED]:
        structlog.get_logger().warning("Set-up was refused an upload", hosts=list(map(str, uploads)))
        # npm posts an audit after every install, and does well without it.
        notes += [upload_refusal(uploads)] if finished.status else []
    if finished.status:
        notes += [f"{host} could not be reached: {why}" for host, why in list(proxy.unreachable.items())[:MOST_NAMED]]
        if confined and not notes and NO_NETWORK.search(finished.output):
            notes.append(PROXY_ONLY)
    return replace(finished, output=finished.output + "".join(f"\ngreenloop: {note}\n" for note in notes))
