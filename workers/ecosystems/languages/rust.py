"""Rust. Its set-up also builds once, which may fail, so that later runs build only the change."""

import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from orchestrator.core.evidence import Outcome
from workers.ecosystems.ecosystem import DetectedCommand, Ecosystem, Toolchain, always, has, pick
from workers.ecosystems.runners import Case, Choice, Invocation, KnownRunner, Options, ReportFormat, title

_CARGO_KEYS = ("test", "lib.test", "lib.doctest", "lib.harness", "package.autotests", "lints", "workspace.lints")


def _choose(call: Invocation, choice: Choice) -> Options:
    if choice.files and not (choice.tests or choice.without):
        first, last = _by_file(call, [PurePosixPath(path) for path in choice.files if path.endswith(".rs")])
        skips = [f"--skip={shlex.quote(title(id))}" for id in choice.spared if first]
        return first, [*(last or ["--"]), *skips] if skips else last
    words = [*map(title, choice.tests), *(word for id in choice.without for word in ("--exact", "--skip", title(id)))]
    words = [word for at, word in enumerate(words) if word != "--exact" or at == 0]
    return [], [*([] if call.has("--") or not words else ["--"]), *map(shlex.quote, words)]


def _by_file(call: Invocation, paths: Sequence[PurePosixPath]) -> tuple[list[str], list[str]]:
    """A file in `tests` is a target of its own. Any other is a module, whose name is in those of its tests."""
    if not paths or call.has("--(lib|doc|bins?|tests?|examples?|all-targets|exclude|package)|-p|--"):
        return [], []
    targets = [_target(call, path) for path in paths]
    if all(targets):
        return [f"--test={shlex.quote(name)}" for name in dict.fromkeys(targets)], []
    modules = [path.parent.name if path.stem == "mod" else path.stem for path in paths]
    declared = all(
        any(re.search(rf"\bmod {re.escape(name)};", call.text(file)) for file in _may_declare(path))
        for name, path in zip(modules, paths, strict=True)
    )
    return ["--tests"], ["--", *(shlex.quote(f"{name}::") for name in dict.fromkeys(modules))] if declared else []


def _target(call: Invocation, path: PurePosixPath) -> str:
    """The name of the integration test that Cargo finds by itself for this file, if there is one."""
    for folder in (each for each in path.parents if each.name == "tests"):
        manifest, name = call.text(f"{folder.parent}/Cargo.toml"), path.relative_to(folder).parts[0]
        is_root = not folder.parent.name
        is_built = is_root or (call.has("--workspace|--all") and "exclude" not in call.text("Cargo.toml"))
        if is_built and "[package]" in manifest and not re.search(r"\[\[test]]|autotests", manifest):
            return name.removesuffix(".rs") if path.parent == folder or call.text(f"{folder}/{name}/main.rs") else ""
    return ""


def _may_declare(path: PurePosixPath) -> list[str]:
    folder = path.parent.parent if path.stem == "mod" else path.parent
    return [f"{folder}.rs", *(f"{folder}/{name}.rs" for name in ("mod", "lib", "main"))]


def _read(text: str) -> Iterator[Case]:
    outcomes: dict[str, Outcome] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
    parts = re.split(r"(?m)^ +(?:Running (?:unittests )?(\S+) \(.*\)|(Doc-tests) \S+)$", text)
    for source, docs, output in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        listing, _, details = output.partition("\nfailures:\n")
        bodies = dict(re.findall(r"(?ms)^---- ([^\n]+) stdout ----\n(.*?)(?=^---- |^failures:$)", details))
        results = re.findall(
            r"(?m)^test (.+?)(?: - should panic)? \.\.\. (?s:(?!\ntest ).)*?\b(ok|FAILED|ignored)\b", listing
        )
        for name, result in results:
            # A doctest is named by its line, which moves.
            yield Case(
                f"{source or docs}::{re.sub(r' [(]line [0-9]+[)]', '', name)}", outcomes[result], bodies.get(name, "")
            )
        announced = sum(map(int, re.findall(r"(?m)^running (\d+) tests?$", listing)))
        crashed = "process didn't exit successfully" in output and not details
        if crashed or len(results) != announced:
            yield Case(source or docs, "error", output)


def _own_builds(manifests: Mapping[str, bytes]) -> list[str]:
    """Patterns for the project's own crates, which Cargo would judge by time stamps alone."""
    crates = b"\n".join(content for path, content in manifests.items() if path.endswith("Cargo.toml"))
    names = re.findall(r"""(?m)^\s*name\s*=\s*["']([\w-]+)""", crates.decode(errors="replace"))
    return [f"target/debug/{folder}/{name}-{'?' * 16}" for name in names for folder in ("build", ".fingerprint")]


ECOSYSTEM = Ecosystem(
    name="Rust",
    when=has(r"Cargo\.toml"),
    project_files=("Cargo.toml",),
    source=r"\.rs$",
    extends_others=True,
    # Its tests may lie in any source file. One that is an extension of a Python package is tested from Python.
    test_files=r"(.*/)?tests/.*\.rs",
    paths=("tests/", "tests.rs"),
    setups=[DetectedCommand("cargo", always, "cargo fetch && { cargo test --workspace --no-run || true; }")],
    commands=[DetectedCommand("cargo test", always, "cargo test --workspace --no-fail-fast 2>&1 | tee {report}")],
    checks=[
        DetectedCommand("rustfmt", always, "cargo fmt --all --check"),
        DetectedCommand("clippy", always, "cargo clippy --workspace --all-targets --quiet -- -D warnings"),
    ],
    rank=20,
    manifests=r"Cargo\.(toml|lock)",
    lock_files=r"Cargo\.lock",
    declares_tests=r"#\[(\w+::)?test",
    starts_tests=r"\bcargo (test|nextest)\b",
    runners=[
        KnownRunner(
            "cargo test", "cargo test", _choose, format=ReportFormat(r"(?m)^running \d+ tests?$", _read), omits=True
        )
    ],
    toolchain=Toolchain(
        variables={"CARGO_HOME": "{tools}/cargo"},
        offline_variables={"CARGO_NET_OFFLINE": "true"},
        # Cargo looks for the machine's index settings only in its own home, which is not the sandbox's.
        before_setup='if [ -d ~/.cargo ]; then mkdir -p "$CARGO_HOME" && cp ~/.cargo/config.toml "$CARGO_HOME"; fi',
        bookkeeping=["target"],
        downloads=["cargo"],
        compiler_caches=["target/debug/deps", "target/debug/build", "target/debug/.fingerprint"],
        own_builds=_own_builds,
        output_marks=["CACHEDIR.TAG"],
    ),
    canary=lambda path, text: "#[test]\nfn test_{name}() { assert_eq!(1, 2); }\n",
    protected=["/.cargo/", "/.config/nextest.toml", "rustfmt.toml", ".rustfmt.toml", "clippy.toml", ".clippy.toml"],
    protected_keys={"Cargo.toml": lambda text: pick(tomllib.loads(text), _CARGO_KEYS)},
    code_is_missing=(
        r"cannot find (function|value|type|struct)|unresolved import|no method named"
        r"|error\[E0(061|412|422|425|432|433|560|599|609)\]"
    ),
)
