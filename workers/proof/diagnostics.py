"""Words for a command that failed before any change: its cause, a cure that fits the tool, and where its output is."""

import re
import socket

from orchestrator.core.settings import FILE
from orchestrator.core.suites import Suite
from orchestrator.core.text import clip, one_line
from orchestrator.store.records import digest
from workers.ecosystems.reports import plain
from workers.workspace.workspace import Workspace

_SMALL_TALK = re.compile(
    r"^npm (error|ERR!)( \d+)?\s*($|Note that|tarball,|A complete log)|^\[ERROR]\s*($|To see|Re-run|For more|\[Help)"
    r"|^> \S*@\S* \S+|^\$ \S|^\(node:\d+\) |^\(Use `node --trace|(?i:^\s*(npm warn|warning\b|\[?warn\]?\s))"
    r"|^⎯|^● Test suite failed to run"
)
_CAUSE = re.compile(
    r"^\W*(\w+ )?(error|fatal|ERR!|ERR_\w+)\b|^E?\s*[\w.:]*(Error|Exception)\b.*:|^\s*×|: (fatal )?error\b"  # noqa: RUF001
    r"|: (command )?not found$|cannot load such file|Can't locate|Could not (find|open|resolve)|^\S+:\d+(:\d+)?: "
    r"|^\d+:\d+ +error\b|^(?-i:[A-Z]{1,5})\d{3,4} |^message: .",
    re.IGNORECASE,
)
_MISSING_PROGRAM = re.compile(r"(?m)([\w.+-]+): (?:command )?not found$|env: .([\w.+-]+).: No such file")
_CURES = {
    r"No interpreter found|[Rr]equires.[Pp]ython|requires a different Python|Python [\d.]+ could not be": (
        "Install the version of Python that the project asks for, and put it on PATH."
    ),
    r"EBADENGINE|UNSUPPORTED_ENGINE|The engine .node. is incompatible|node: bad option|ERR_UNKNOWN_BUILTIN_MODULE": (
        "Put the version of Node.js that the project asks for on PATH."
    ),
    r"requires go >=|go\.mod requires go|invalid go version|toolchain not available|unknown directive: toolchain": (
        "Put the version of Go that go.mod asks for on PATH."
    ),
    r"requires rustc|feature `edition20\d\d` is required|lock file version|failed to parse the `edition`": (
        "Update Rust, as with: rustup update"
    ),
    r"release version \d+ not supported|invalid (target|source) release|UnsupportedClassVersionError": (
        "Install the JDK that the project asks for, and set JAVA_HOME."
    ),
    r"pg_config|mysql_config|\.h: No such file|pkg-config.*(not found|could not|exited)|linker `cc` not found": (
        "A dependency is compiled here: install the compiler and the system library's development package."
    ),
    r"are in sync|OUTDATED_LOCKFILE|lockfile (needs to be|would have been)|changed significantly since poetry\.lock": (
        "The lock file does not fit its manifest: bring it up to date, and commit it."
    ),
    r"\bERESOLVE\b": "If you install with --legacy-peer-deps, add that to {table} setup.",
    r"greenloop: (\S+) could not be reached": "It downloads from {0}, which this worker cannot reach.",
    r"\bE40[13]\b|\b401 Unauthorized|could not read Username|Permission denied \(publickey": (
        "It lacks a credential: name its variable or file in [sandbox] credentials."
    ),
    r"No module named '?([\w.]+)": (
        "Add what provides {0} to the project's test dependencies, or install it in {table} setup, as in: "
        "uv pip install -e '.[EXTRA]'"
    ),
    r"ImproperlyConfigured|DJANGO_SETTINGS_MODULE": "Give Django its settings and their variables in {table} env.",
    r"Cannot find (?:module|package) '([^']+)'": (
        "Add {0} to package.json. If it is generated, have {table} setup run that, as in: npm ci && npm run build"
    ),
    r"cannot load such file -- (\S+)|Bundler::GemNotFound": (
        'Install the gems in {table} setup, as with `bundle install` and env.BUNDLE_PATH = "vendor/bundle".'
    ),
    r"vendor/autoload\.php|vendor/bin/\w+: No such file": 'Set {table} setup = "composer install".',
    r"Can't locate (\S+\.pm)": "Install {0} in {table} setup, as with `cpanm -L local --installdeps .`.",
    r"Executable doesn't exist at .*playwright": (
        "The tests need a browser. End {table} setup with `npx playwright install chromium`, and set "
        'env.PLAYWRIGHT_BROWSERS_PATH = "0".'
    ),
    r"DockerException|connect to the Docker daemon|container runtime strategy|valid Docker environment": (
        "Tests cannot reach Docker. Start their servers under {table} services, or leave them out of its command."
    ),
    r"(?i)connection refused|ECONNREFUSED": "If the tests need a server, start it under {table} services.",
}
_REPORTERS = {
    "pytest": "pytest --junitxml={report}",
    "vitest": "vitest run --reporter=junit --outputFile={report}",
    "jest": "jest --json --outputFile={report}",
    "mocha": "mocha --reporter xunit --reporter-option output={report}",
    "node": "node --test --test-reporter=junit --test-reporter-destination={report}",
    "go": "go test -json ./... > {report}",
    "cargo": "cargo test --no-fail-fast > {report} 2>&1",
    "mvnw?": "mvn test; status=$?; cp -r target/surefire-reports {report}; exit $status",
    "gradlew?": "gradle test; status=$?; cp -r build/test-results/test {report}; exit $status",
    "rspec|rake|ruby|bundle": "rspec --format RspecJunitFormatter --out {report}",
    "phpunit|pest|php|composer": "phpunit --log-junit {report}",
    "dotnet": "dotnet test --logger 'junit;LogFilePath={report}'",
    "prove|perl": "prove -lr --formatter TAP::Formatter::JUnit t > {report}",
    "ctest|cmake": "ctest --output-junit {report}",
    "bats": "bats --formatter junit test > {report}",
    "python3?|tox": "python -m pytest --junitxml={report}",
    "p?npm|npx|yarn": "vitest run --reporter=junit --outputFile={report}",
}


def cause_in(output: str) -> str:
    """The first line that names an error, or else the first line."""
    lines = _lines(output)
    return one_line(next(filter(_CAUSE.search, lines), lines[0] if lines else ""), 300)


def quoted(output: str) -> str:
    """Both ends of the output, after the line with the cause if that lies between them."""
    words = one_line(clip(" ".join(" ".join(_lines(output)).split()), 800), 900)
    if (cause := cause_in(output)).rstrip("…") not in words:
        words = f"{cause} […] {words}"
    return f"It said: {words.rstrip('.')}." if words else ""


def cure_for(output: str, suite: Suite) -> str:
    """What to do about an error that a toolchain is known to give, or nothing."""
    for sign, cure in _CURES.items():
        if found := re.search(sign, output):
            return cure.format(*found.groups(), table=f"{FILE}'s {suite.table}")
    if found := _MISSING_PROGRAM.search(output):
        return f"Install {found[1] or found[2]} and put it on PATH, or have {FILE}'s {suite.table} setup install it."
    return ""


def how_to_report(command: str) -> str:
    """How to make a test command write its report, with an example for the runner that it starts."""
    fitting = (each for name, each in _REPORTERS.items() if re.search(rf"(?<![\w.-])({name})(\s|$)", command))
    example = next(fitting, None)
    return "Make it write JUnit XML to {report}" + (f", as in: {example}" if example else ".")


def why_it_fails(workspace: Workspace, output: str) -> str:
    """The cause in the output of the last command, any cure, and where all of that output is."""
    parts = (cause_in(output) or "It said nothing.", cure_for(output, workspace.suite), where_the_output_is(workspace))
    return "\n".join(filter(None, parts))


def where_the_output_is(workspace: Workspace) -> str:
    """Writes what the workspace's last commands printed to a file, and returns a sentence that names it."""
    text = "".join(f"$ {command}\n{plain(output, len(output))}\n\n" for command, output in workspace.transcript)
    if not text:
        return ""
    file = workspace.factory.clone.folder / "output" / f"{digest(text.encode(errors='replace'))[:12]}.log"
    file.parent.mkdir(mode=0o700, exist_ok=True)
    file.write_text(text, "utf-8", errors="replace")
    return f"The whole output is on {socket.gethostname()}, in {file}"


def _lines(output: str) -> list[str]:
    every = [line.strip(" =_-") for line in output.splitlines() if line.strip(" =_-")]
    return [line for line in every if not _SMALL_TALK.search(line)] or every
