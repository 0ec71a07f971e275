"""What a JavaScript project's detected set-up may lack, going by the errors."""

import re
from collections.abc import Iterator

from workers.ecosystems.ecosystem import Project, Remedy
from workers.ecosystems.languages.javascript.package_managers import fetch, program, script
from workers.ecosystems.languages.javascript.package_scripts import Scripts

_GENERATORS = {
    "prisma generate": r"@prisma/client did not initialize|\.prisma/client|generated/(prisma|client)",
    "svelte-kit sync": r"\.svelte-kit/",
    "nuxi prepare": r"\.nuxt/",
}
"""Each command, with the sign that what it writes is missing."""
_UNBUILT = re.compile(
    r"(Cannot find (module|package)|ENOENT|Failed to (load url|resolve import)).*\b(dist|build|out|lib)\b"
    r"|Failed to resolve entry for package|\b(dist|build|out)/.*(not found|No such file)"
)
_MIGRATIONS = ("db:migrate", "migrate", "migration:run", "db:push")


def remedies(project: Project, said: str) -> Iterator[Remedy]:
    scripts = Scripts(project.text("package.json")).all
    for name in sorted(set(re.findall(r"\b(yarn|pnpm|bun): (?:command )?not found", said))):
        yield Remedy(name, before=fetch(name))
    if "ERESOLVE" in said:
        yield Remedy("legacy peer dependencies", env={"npm_config_legacy_peer_deps": "true"})
    if "ERR_OSSL_EVP_UNSUPPORTED" in said:
        yield Remedy("OpenSSL's legacy provider", env={"NODE_OPTIONS": "--openssl-legacy-provider"})
    for command in (command for command, sign in _GENERATORS.items() if re.search(sign, said)):
        yield Remedy(f"`{command}`", after=program(project, command))
    if "build" in scripts and _UNBUILT.search(said):
        yield Remedy("a build", after=script(project, "build"))
    if re.search(r"relation \S+ does not exist|no such table", said):
        for name in [name for name in _MIGRATIONS if name in scripts][:1]:
            yield Remedy("its migrations", services=(script(project, name),))
    if "does not exist in the current database" in said:
        command = "prisma migrate deploy" if project.has(r".*/migration_lock\.toml") else "prisma db push"
        yield Remedy(f"`{command}`", services=(program(project, command),))
