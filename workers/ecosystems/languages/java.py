"""Java, built with Maven."""

import re
import shlex
from pathlib import PurePosixPath

from workers.ecosystems.ecosystem import DetectedCommand, Ecosystem, Toolchain, always, has, says
from workers.ecosystems.runners import Choice, Invocation, KnownRunner, Options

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
_MAVEN_TESTING = re.compile(
    r"(?s)<plugin>(?:(?!</plugin>).)*(?:surefire|spotless|checkstyle).*?</plugin>"
    r"|<(?:skipTests|testSourceDirectory|maven\.test\.[\w.]+)>[^<]*"
)
_CANARY = '@Test public void test_{name}() { throw new AssertionError("{name}"); }\n'


def _choose(call: Invocation, choice: Choice) -> Options:
    classes = ",".join(PurePosixPath(path).stem for path in choice.files)
    if not choice.tests or call.has(r"-Dtest"):
        return [], []
    return [f"-Dtest={shlex.quote(classes)}", "-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"], []


ECOSYSTEM = Ecosystem(
    name="Java",
    when=has(r"pom\.xml"),
    project_files=("pom.xml", "build.gradle", "build.gradle.kts"),
    source=r"\.(java|kt)$",
    test_files=r"(.*/)?src/test/.*\.(java|kt)",
    paths=("**/src/test/",),
    setups=[DetectedCommand("mvn", always, " && ".join(_FETCH))],
    commands=[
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
    rank=30,
    manifests=r"pom\.xml",
    declares_tests=r"@(Parameterized)?Test",
    starts_tests=r"\b(mvnw?|gradlew?)\b.*\b(test|verify|check)\b",
    runners=[KnownRunner("Surefire", "mvnw?", _choose)],
    toolchain=Toolchain(downloads=["m2"], output_marks=["maven-status", "surefire-reports"]),
    canary=lambda path, text: _CANARY if path.endswith(".java") else "",
    # A test is a method, so it goes inside the file's class.
    canary_position=lambda source: source.rfind(b"}"),
    protected=["/.mvn/", "checkstyle.xml"],
    protected_keys={"pom.xml": lambda text: {"test plug-in": _MAVEN_TESTING.findall("".join(text.split())) or None}},
    code_is_missing=r"cannot find symbol|package \S+ does not exist|cannot be applied to given types",
)
