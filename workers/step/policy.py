"""A worker's policy: the repositories, sandboxes and budgets that it allows.

The worker decides, as whoever can write to Redis can ask for anything.
"""

import json
import os
import posixpath
import re
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from orchestrator.core.accounts import CLOUD_CREDENTIALS, credential_paths
from orchestrator.core.errors import InputError
from orchestrator.core.jobs import check_repo
from orchestrator.core.session import Spec
from orchestrator.core.settings import FILE, Budget, Price, Settings
from orchestrator.core.validation import validate
from orchestrator.store.environment import Environment

_DEFAULT_PORTS = {"http": "80", "https": "443", "ssh": "22", "git": "9418"}
_URL = re.compile(r"(?P<scheme>[a-z]+)://(?P<host>[^/]*)(?P<path>.*)")
_SCP = re.compile(r"(?P<host>[^/:@]+@[^/:]+):(?P<path>.*)")


class FleetPolicy:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._repos = _listed(environment.allowed_repos)
        self._reads = [_real(path) for path in _listed(environment.allowed_reads)]

    def admit(self, spec: Spec) -> None:
        """Refuses a session whose repository this worker does not serve."""
        assert spec.repo
        check_repo(spec.repo)
        if self._is_its_users_own(spec):
            return
        if self._repos and not is_allowed(spec.repo, self._repos):
            raise InputError(f"This worker does not serve {spec.repo}: it is not in its GREENLOOP_ALLOWED_REPOS.")
        if not self._repos and spec.outside and not self._environment.is_embedded:
            raise InputError(
                f"This worker takes no job from another service until its GREENLOOP_ALLOWED_REPOS names {spec.repo}."
            )

    def serves(self, repo: str) -> bool:
        """Whether a repository that this worker serves may take a submodule from this one."""
        return not self._repos or is_allowed(repo, self._repos)

    def constrain(self, spec: Spec, settings: Settings) -> Settings:
        """The settings, with their budget cut to the worker's caps.

        A wider sandbox is refused, as the tests would fail without it.
        """
        self._keep_the_providers_credentials(settings)
        # A worker that names no repositories is one person's, and a task list is that person's own.
        if not (self._is_its_users_own(spec) or (spec.list_path and not self._repos)):
            self._check_sandbox(spec, settings)
        return settings.but(budget=self.within_caps(spec, settings.budget))

    def within_caps(self, spec: Spec, budget: Budget) -> Budget:
        most = self._environment.most_for(spec.outside)
        return budget.model_copy(update={name: min(getattr(budget, name), cap) for name, cap in most.items()})

    @cached_property
    def prices(self) -> dict[str, Price]:
        """The worker's own `[prices]`."""
        try:
            given = json.loads(os.environ.get("GREENLOOP_PRICES") or "{}")
        except ValueError as error:
            raise InputError(f"GREENLOOP_PRICES is not valid JSON: {error}") from None
        return validate(Settings, "GREENLOOP_PRICES", {"prices": given}).prices

    def caps_dollars(self, spec: Spec) -> bool:
        """Whether this worker has a dollar cap of its own for the session, beside the repository's."""
        return spec.outside or self._environment.max_usd is not None or self._environment.daily_usd is not None

    def serves_one_person(self, spec: Spec) -> bool:
        """Whether the session is that of whoever set this worker's caps."""
        return not spec.outside and (self._environment.is_embedded or not self._repos)

    @property
    def is_local(self) -> bool:
        return self._environment.is_embedded

    def _keep_the_providers_credentials(self, settings: Settings) -> None:
        """Refuses to lend a sandbox what pays for model calls, as no cap would hold for what is done with it."""
        provider = self._environment.provider
        prefixes, paths = CLOUD_CREDENTIALS.get(provider, ()), [*map(_real, credential_paths(os.environ))]
        for name in settings.sandbox.credentials:
            if any(map(_real(name).is_relative_to, paths)) if name.startswith("~") else name.startswith(prefixes):
                raise InputError(
                    f"{FILE} gives set-up {name}, which is part of this worker's account with {provider.title()}. "
                    "Give set-up a token of its own, under another name."
                )

    def _check_sandbox(self, spec: Spec, settings: Settings) -> None:
        if settings.sandbox.backend == "none" and not self._environment.allow_no_sandbox:
            raise InputError(f"{FILE} turns the sandbox off, which needs GREENLOOP_ALLOW_NO_SANDBOX=1 on the worker.")
        for name in settings.sandbox.credentials:
            if name not in _listed(self._environment.allowed_credentials):
                raise InputError(f"{FILE} gives set-up {name}, which is not in GREENLOOP_ALLOWED_CREDENTIALS.")
        ignored = (posixpath.join(spec.repo or "", path) for path in settings.sandbox.ignored)
        for path in (*settings.sandbox.read, *ignored):
            if not any(_real(path).is_relative_to(folder) for folder in self._reads):
                raise InputError(f"{FILE} lets the sandbox read {path}, which is not in GREENLOOP_ALLOWED_READS.")

    def _is_its_users_own(self, spec: Spec) -> bool:
        return self._environment.is_embedded and not spec.outside


def is_allowed(repo: str, patterns: list[str]) -> bool:
    """True if the repository matches a pattern.

    A `*` stays within the host or within the path, so no path can pass for a host.
    """
    if "*" in patterns:
        return True
    # A server reads these in ways of its own, so what they would name cannot be known here.
    if not repo.startswith("/") and re.search(r"[%?#\\;]|(^|[/:])\.\.(/|$)", repo):
        return False
    place = _place(repo)
    return any(all(map(fnmatchcase, place, _place(pattern))) for pattern in patterns)


def _place(repo: str) -> tuple[str, str, str]:
    """The scheme, the host and the path."""
    found = _URL.fullmatch(repo) or _SCP.fullmatch(repo)
    scheme = found.groupdict().get("scheme", "ssh") if found else "file"
    if found is None or scheme == "file":
        folder = _real(found["path"] if found else repo)
        return "file", "", re.sub(r"/?\.git$", "", str(folder))
    user, at, host = found["host"].rpartition("@")
    host = host.lower().removesuffix(f":{_DEFAULT_PORTS.get(scheme)}")
    path = posixpath.normpath("/" + found["path"].lstrip("/")).removesuffix(".git")
    return scheme, f"{user}{at}{host}" if scheme == "ssh" else host, path


def _real(path: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 (pathlib raises for an unknown user)


def _listed(text: str) -> list[str]:
    return [each for part in text.split(",") if (each := part.strip())]
