"""Finds the hosts of this machine's package indexes, by making a small sample install with each installer.

An index's address is built into its installer, and its files often lie on a second host, so no setting names either.
"""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from uv import find_uv_bin

from workers.sandbox.policy import Policy
from workers.sandbox.toolchains import own_python

SECONDS = 60


@dataclass(frozen=True)
class Sample:
    """The download of one small, well-known package. None of its code is run."""

    programs: str
    """A pattern for the programs whose name in a set-up command calls for this sample."""
    manifests: tuple[str, ...]
    command: str
    files: Mapping[str, str] = field(default_factory=dict)


_UV = '"$SAMPLE_UV" pip install --no-cache --only-binary :all: --python "$SAMPLE_PYTHON" six --target'
_POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>sample</groupId><artifactId>sample</artifactId><version>1</version><packaging>pom</packaging>
<dependencyManagement><dependencies><dependency>
<groupId>org.junit</groupId><artifactId>junit-bom</artifactId><version>5.10.0</version>
<type>pom</type><scope>import</scope>
</dependency></dependencies></dependencyManagement></project>
"""
_PACKAGE = {"package.json": '{"name": "sample", "version": "1.0.0", "dependencies": {"ms": "2.1.3"}}'}
SAMPLES = (
    Sample(
        r"pip3?|uvx?|poetry|pdm|pipenv|hatch|tox",
        ("pyproject.toml", "setup.py", "requirements*.txt"),
        # An extra index that has the package would leave the main one untried.
        f"{_UV} a & env -u UV_INDEX -u UV_EXTRA_INDEX_URL -u UV_FIND_LINKS {_UV} b; wait",
    ),
    Sample(
        r"p?npm|npx|yarn|bun",
        ("package.json",),
        "npm install --ignore-scripts --no-audit --no-update-notifier",
        _PACKAGE,
    ),
    Sample("yarn", ("yarn.lock",), "$(command -v yarn || echo npx -y yarn) install --ignore-scripts", _PACKAGE),
    # Without GOVCS, a module proxy that lacks it would have Go turn to the module's own site.
    Sample("go", ("go.mod",), "GOVCS='*:off' GOFLAGS=-modcacherw go mod download github.com/google/uuid@v1.6.0"),
    Sample(
        "cargo",
        ("Cargo.toml",),
        "cargo fetch",
        {
            "Cargo.toml": '[package]\nname = "sample"\nversion = "1.0.0"\n[lib]\npath = "lib.rs"\n[workspace]\n'
            '[dependencies]\nitoa = "=1.0.9"\n',
            "lib.rs": "",
        },
    ),
    Sample("mvnw?", ("pom.xml",), "mvn -B -q validate", {"pom.xml": _POM}),
    Sample(
        "gem|bundler?",
        ("Gemfile",),
        # Bundler has no index built in, and asks another host than gem does.
        """gem fetch rake; echo "source '$(gem sources | tail -1)'; gem 'rake'" > Gemfile; bundle lock""",
    ),
    Sample("composer", ("composer.json",), "composer require -n --no-scripts --no-plugins psr/log"),
    Sample(
        "dotnet",
        ("*.sln", "*.csproj"),
        "dotnet new classlib --no-restore -n sample -o . && dotnet add package Newtonsoft.Json",
    ),
    Sample(
        r"provide\(\)",
        (),
        '"$SAMPLE_UV" run --no-project --python "$SAMPLE_PYTHON" --with py-rattler python -c '
        """'import asyncio, rattler; asyncio.run(rattler.solve(["conda-forge"], ["tzdata"]))'""",
    ),
    Sample("cpanm", ("cpanfile",), "cpanm --showdeps Try::Tiny"),
)


def samples_for(command: str, root: Path) -> list[Sample]:
    """The samples for the installers that a set-up command names, or whose manifests are in or just under `root`."""
    return [
        sample
        for sample in SAMPLES
        if re.search(rf"(?<![\w.-])({sample.programs})(\s|$)", command)
        or any(any(root.glob(f"{folder}{name}")) for name in sample.manifests for folder in ("", "*/"))
    ]


@contextmanager
def sample_policy(sample: Sample, confined: Policy, known_hosts: Path) -> Iterator[Policy]:
    """The policy for a sample. It has the whole network, so it gets the confined command's settings but no folder."""
    theirs = [str(folder) for folder in (confined.cwd, *confined.write)]
    env = {name: value for name, value in confined.env.items() if not any(folder in value for folder in theirs)}
    python, libraries = own_python()
    uv = Path(find_uv_bin())
    with tempfile.TemporaryDirectory(prefix="greenloop-sample-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        for path, text in sample.files.items():
            (folder / path).write_text(text)
        yield Policy(
            cwd=folder,
            write=[folder],
            read=[uv, python, *libraries],
            hide=[*confined.hide, *confined.write],
            env=env | {"SAMPLE_UV": str(uv), "SAMPLE_PYTHON": str(python)},
            network=True,
            known_hosts=known_hosts,
            home_files=confined.home_files,
            timeout=SECONDS,
        )
