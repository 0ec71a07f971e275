"""npm, pnpm, Yarn and Bun: which a project uses, in which version, and how each installs and starts things."""

import re
import shlex

from workers.ecosystems.conventions import with_env_file
from workers.ecosystems.ecosystem import Project

_PNPM = 'pnpm install --no-frozen-lockfile --store-dir "$XDG_CACHE_HOME/pnpm" --package-import-method clone-or-copy'
# Not `npm ci`, which refuses a package.json that the coder has added to.
_INSTALL = {
    "npm": "npm install --no-audit --no-fund",
    "pnpm": _PNPM,
    "yarn": "yarn",
    "bun": "bun install --backend=copyfile",
}
LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
_PNPM_OF_LOCK = {"5.3": "6", "5.4": "7", "6.0": "8", "6.1": "8", "9.0": "10"}
_YARN_OF_LOCK = {"4": "2", "5": "3", "6": "3"}
# Yarn 2 and later read neither npm's settings nor the usual variables.
_AS_NPM = 'YARN_ENABLE_IMMUTABLE_INSTALLS=0 YARN_GLOBAL_FOLDER="$XDG_CACHE_HOME/yarn"'
_NPMS_REGISTRY = 'YARN_NPM_REGISTRY_SERVER="$(npm config get registry)"'


def manager(project: Project) -> str:
    if pinned := _pinned(project):
        return pinned[1]
    needs_bun = re.search(r'"test": *"([^"]* )?bun (test|run)\b', project.text("package.json"))
    locked = [name for lock, name in LOCKS.items() if lock in project.files]
    return "bun" if needs_bun and locked[-1:] in ([], ["bun"]) else next(iter(locked), "npm")


def install(project: Project) -> str:
    """The set-up command."""
    return with_env_file(project, _packages(project))


def _packages(project: Project) -> str:
    """The package manager is installed where tests find it too."""
    name, pinned, version = manager(project), _pinned(project), _version(project)
    command, package = _INSTALL[name], name
    if _is_modern_yarn(project):
        registry = "" if "npmRegistryServer" in project.text(".yarnrc.yml") else f" {_NPMS_REGISTRY}"
        command, package = f"{_AS_NPM}{registry} yarn", "@yarnpkg/cli-dist"
        if "yarnPath" in project.text(".yarnrc.yml"):
            # Any Yarn hands over to the one that the project has committed.
            package, version = "yarn", "1"
    if name == "npm" and not pinned:
        return command
    fetching = fetch(f"{package}@{version}")
    if pinned or package != name or version not in ("1", "10"):
        return f"{fetching} && hash -r && {command}"
    return f"{{ hash {name} 2>&- || {fetching}; }} && {command}"


def fetch(package: str) -> str:
    """The command that puts a package's programs on PATH."""
    return f'npm install --silent --global --prefix "$GREENLOOP_TOOLS" {package}'


def script(project: Project, name: str) -> str:
    """The command that runs a script of package.json."""
    own = manager(project)
    return f"{own} run {name}" if own in ("pnpm", "bun") or _is_modern_yarn(project) else f"npm run -s {name}"


def test_script(project: Project, name: str) -> str:
    """The command for a test script, as a person would type it. `bun test` would be Bun's own runner."""
    own = manager(project)
    return f"{own} test" if name == "test" and own != "bun" else f"{own} run {name}"


def program(project: Project, command: str) -> str:
    """The command with the project's packages in reach. Under Plug'n'Play there is no node_modules to find them in."""
    if not _is_modern_yarn(project):
        return command
    return f"yarn {command}" if re.match(r"[\w-]+( |$)", command) else f"yarn exec {shlex.quote(command)}"


def _pinned(project: Project) -> re.Match[str] | None:
    return re.search(r'"packageManager"\s*:\s*"(npm|pnpm|yarn|bun)@(\d[\w.-]*)', project.text("package.json"))


def _version(project: Project) -> str:
    """The version that is pinned, or else the major version that wrote the lock file. Another would rewrite it."""
    if pinned := _pinned(project):
        return pinned[2]
    if manager(project) == "pnpm":
        lock = re.match(r"""lockfileVersion: ['"]?([\d.]+)""", project.text("pnpm-lock.yaml"))
        return _PNPM_OF_LOCK.get(lock[1], "latest") if lock else "10"
    lock = re.search(r"(?m)^__metadata:\s+version: (\d+)", project.text("yarn.lock")[:1000])
    return _YARN_OF_LOCK.get(lock[1], "4") if lock else "1"


def _is_modern_yarn(project: Project) -> bool:
    return manager(project) == "yarn" and _version(project).partition(".")[0] != "1"
