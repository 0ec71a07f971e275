"""Go. Its set-up also builds once, which may fail, so that later runs build only the change."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from orchestrator.core.evidence import Outcome
from workers.ecosystems.ecosystem import DetectedCommand, Ecosystem, Toolchain, always, has
from workers.ecosystems.runners import Case, Choice, Invocation, KnownRunner, Narrowed, Options, ReportFormat, title


def _choose(call: Invocation, choice: Choice) -> Options:
    def functions(ids: Sequence[str]) -> str:
        return "|".join(dict.fromkeys(re.sub(r"\W.*", "", title(id)) for id in ids))

    texts = {path: call.text(path) for path in choice.files if path.endswith("_test.go")}
    if choice.tests or texts:
        pattern = functions(choice.tests) if choice.tests else _functions_in([*texts.values()], choice.spared)
        by_name = [f"-run={shlex.quote(pattern)}"] if pattern else []
        if not (packages := _packages(call, texts)):
            return by_name, []
        return Narrowed(by_name, [], call.arguments.replace(" ./...", f" {shlex.join(packages)}", 1))
    # Go has had -skip since 1.20.
    skip = f"$(go help testflag | grep -q -e -skip && echo '-skip=^({functions(choice.without)})$')"
    return [skip] if choice.without and not call.has("-skip") else [], []


def _functions_in(texts: Sequence[str], spared: Sequence[str]) -> str:
    """A pattern for the tests of these files. A suite's methods are started from another file, so they have none."""
    names = [re.findall(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(", text) for text in texts]
    if not all(names) or any(re.search(r"(?m)^func (\(.*\) Test|TestMain\()", text) for text in texts):
        return ""
    left_out = set(map(title, spared))
    return f"^({'|'.join(dict.fromkeys(name for each in names for name in each if name not in left_out))})$"


def _packages(call: Invocation, texts: Mapping[str, str]) -> list[str]:
    """The packages of these files, if `./...` surely holds them. To name one that it passes over is an error."""
    folders = dict.fromkeys(PurePosixPath(path).parent for path in texts)
    above = {each for folder in folders for each in (folder, *folder.parents) if each.name}
    passed_over = any(
        re.match(r"[._]|(testdata|vendor)$", each.name) or call.text(f"{each}/go.mod") for each in above
    ) or any("//go:build" in text for text in texts.values())
    return [] if passed_over or not call.has(r"\./\.\.\.") else [str(call.root / folder) for folder in folders]


def _read(text: str) -> Iterator[Case]:
    outcomes: dict[str, Outcome] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
    said: defaultdict[str, list[str]] = defaultdict(list)
    ended: dict[str, Outcome] = {}
    broken: dict[str, None] = {}
    for line in text.split("\n"):
        # Before Go 1.24, what the compiler says comes as plain lines.
        event = (
            json.loads(line) if line.startswith(('{"Time"', '{"Action"', '{"ImportPath"')) else {"Output": f"{line}\n"}
        )
        package, action = event.get("Package", ""), event.get("Action")
        id = f"{package}::{event['Test']}" if "Test" in event else package
        said[id].append(event.get("Output", ""))
        if unbuilt := re.match(r"FAIL\s+(\S+) \[(build|setup) failed]", line):
            broken[unbuilt[1]] = None
        elif id == package and action == "fail":
            broken[package] = None
        elif id != package and (action == "run" or action in outcomes):
            # A test that began and never ended took the process with it. No later word makes a failure a pass.
            ended[id] = "failed" if ended.get(id) == "failed" else outcomes.get(str(action), "error")
    failed = {id.partition("::")[0] for id, outcome in ended.items() if outcome in ("failed", "error")}
    for id, outcome in ended.items():
        yield Case(id, "failed" if outcome == "error" else outcome, "".join(said[id]))
    yield from (Case(each, "error", "".join([*said[""], *said[each]])) for each in broken if each not in failed)


_EVENTS = ReportFormat(r'(?m)^\{.*"Action":|^FAIL\s+\S+ \[(build|setup) failed]', _read)

ECOSYSTEM = Ecosystem(
    name="Go",
    when=has(r"go\.mod"),
    project_files=("go.mod",),
    source=r"\.go$",
    test_files=r".*_test\.go",
    paths=("*_test.go", "testdata/"),
    setups=[
        DetectedCommand("vendor", has(r"vendor/modules\.txt"), "go build testing ./... || true"),
        DetectedCommand("go mod", always, "go mod download all && { go build testing ./... || true; }"),
    ],
    commands=[DetectedCommand("go test", always, "go test -json -count=1 ./... 2>&1 | tee {report}")],
    checks=[
        DetectedCommand("go vet", always, "go vet ./..."),
        DetectedCommand("gofmt", always, "! gofmt -l . | grep -v ^vendor/"),
        DetectedCommand("golangci-lint", has(r"\.golangci\.\w+"), "golangci-lint run"),
    ],
    rank=10,
    manifests=r"go\.(mod|sum)",
    lock_files=r"go\.sum",
    needed_locks={"go.mod": "go.sum"},
    declares_tests="func Test",
    starts_tests=r"\bgo test\b|gotestsum",
    runners=[KnownRunner("go test", "go test", _choose, format=_EVENTS, stops="-failfast", omits=True)],
    toolchain=Toolchain(
        # The build cache is in the work tree, so that a reset puts it back as set-up left it.
        variables={"GOPATH": "{tools}/go", "GOCACHE": "{work}/.go-cache"},
        offline_variables={"GOPROXY": "off"},
        environments=["vendor"],
        downloads=["go"],
        compiler_caches=[".go-cache"],
    ),
    canary=lambda path, text: 'func Test_{name}(t *testing.T) { t.Fatal("{name}") }\n',
    protected=[".golangci.*"],
    code_is_missing=(
        r"undefined: |has no field or method|(too many|not enough) arguments|unknown field|no non-test Go files"
        r"|no required module provides|is not in (std|GOROOT)"
    ),
)
