"""Go, Rust and Maven. Their set-up also builds once, which may fail, so that later runs build only the change."""

from workers.ecosystems.ecosystem import DetectedCommand, Ecosystem, always, has, says

GO = Ecosystem(
    name="Go",
    when=has(r"go\.mod"),
    manifests=("go.mod",),
    source=r"\.go$",
    tested=r".*_test\.go",
    paths=("*_test.go", "testdata/"),
    installers=[
        DetectedCommand("vendor", has(r"vendor/modules\.txt"), "go build testing ./... || true"),
        DetectedCommand("go mod", always, "go mod download all && { go build testing ./... || true; }"),
    ],
    runners=[DetectedCommand("go test", always, "go test -json -count=1 ./... 2>&1 | tee {report}")],
    checks=[
        DetectedCommand("go vet", always, "go vet ./..."),
        DetectedCommand("gofmt", always, "! gofmt -l . | grep -v ^vendor/"),
        DetectedCommand("golangci-lint", has(r"\.golangci\.\w+"), "golangci-lint run"),
    ],
)

RUST = Ecosystem(
    name="Rust",
    when=has(r"Cargo\.toml"),
    manifests=("Cargo.toml",),
    source=r"\.rs$",
    extends_others=True,
    # Its tests may lie in any source file. One that is an extension of a Python package is tested from Python.
    tested=r"(.*/)?tests/.*\.rs",
    paths=("tests/", "tests.rs"),
    installers=[DetectedCommand("cargo", always, "cargo fetch && { cargo test --workspace --no-run || true; }")],
    runners=[DetectedCommand("cargo test", always, "cargo test --workspace --no-fail-fast 2>&1 | tee {report}")],
    checks=[
        DetectedCommand("rustfmt", always, "cargo fmt --all --check"),
        DetectedCommand("clippy", always, "cargo clippy --workspace --all-targets --quiet -- -D warnings"),
    ],
)

_MVN = 'mvn -B -q -Dstyle.color=never -Dmaven.repo.local="$GREENLOOP_TOOLS/m2"'
_TEST = "-Dmaven.test.failure.ignore test"
# Surefire fetches its provider only when it finds a test class. No method of any has this name, so none is run.
_NO_TEST = "'-Dtest=*#fetchTheProvider' -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"
_BAIT = "src/test/java/FetchTheProviderTest.java"
_FETCH = (
    f"mkdir -p src/test/java && echo 'public class FetchTheProviderTest {{}}' > {_BAIT}",
    f"{_MVN} {_NO_TEST} {_TEST}",
    f"rm {_BAIT} && {{ rmdir -p src/test/java 2>/dev/null || true; }}",
    # Offline, Maven disowns what came through a mirror.
    'find "$GREENLOOP_TOOLS/m2" -name _remote.repositories -delete',
    "find . -name target -prune -execdir test -f pom.xml ';' -exec rm -rf {} ';'",
)
MAVEN = Ecosystem(
    name="Maven",
    when=has(r"pom\.xml"),
    manifests=("pom.xml", "build.gradle", "build.gradle.kts"),
    source=r"\.(java|kt)$",
    tested=r"(.*/)?src/test/.*\.(java|kt)",
    paths=("**/src/test/",),
    installers=[DetectedCommand("mvn", always, " && ".join(_FETCH))],
    runners=[
        DetectedCommand(
            "surefire",
            always,
            f"{_MVN} -o {_TEST} && mkdir {{report}} && echo '<testsuite/>' > {{report}}/none.xml"
            " && find . -path '*/surefire-reports/TEST-*.xml' | tar cf - -T - | tar xf - -C {report}",
        )
    ],
    checks=[
        DetectedCommand("spotless", says("spotless-maven-plugin", "pom.xml"), f"{_MVN} -o spotless:check"),
        DetectedCommand("checkstyle", says("maven-checkstyle-plugin", "pom.xml"), f"{_MVN} -o checkstyle:check"),
    ],
)
