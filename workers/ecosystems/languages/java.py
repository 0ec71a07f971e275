"""Java, built with Maven or Gradle."""

import re
import shlex
from pathlib import PurePosixPath

from workers.ecosystems.ecosystem import DetectedCommand, Ecosystem, Project, Toolchain, always, has, says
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
_KOTLIN_CANARY = '@Test fun test_{name}() { throw AssertionError("{name}") }\n'
_GRADLE_TESTING = re.compile(r"(?i)(?<!la)test|spotless|checkstyle|jacoco|sourceSets|\bcheck\b|^apply from")
_INHERITED = r"(?m)^(public )?(abstract class|open class|interface) "
_CANARY = '@Test public void test_{name}() { throw new AssertionError("{name}"); }\n'


_POM = has(r"pom\.xml")
_GRADLE_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
# Gradle fetches a dependency only when a task needs it, and the tests have no network.
_GRADLE_INIT = """allprojects {
  tasks.withType(Test) {
    ignoreFailures = project.hasProperty("greenloopReports")
    filter.failOnNoMatchingTests = false
    outputs.upToDateWhen { false }
    outputs.cacheIf { false }
  }
  task("greenloopFetch").doLast {
    project.configurations.findAll { it.canBeResolved }.each { try { it.resolve() } catch (ignored) {} }
  }
}"""


def _collected(reports: str) -> str:
    return (
        "mkdir {report} && echo '<testsuite/>' > {report}/none.xml"
        f" && find . -path '*/{reports}/TEST-*.xml' | tar cf - -T - | tar xf - -C {{report}}"
    )


def _gradle(project: Project) -> str:
    has_wrapper = {"gradlew", "gradle/wrapper/gradle-wrapper.jar"} <= {*project.files}
    return f"{'bash ./gradlew' if has_wrapper else 'gradle'} --no-daemon --console=plain"


def _gradle_setup(project: Project) -> str:
    folder = '"$GRADLE_USER_HOME/init.d"'
    script = shlex.quote(" ".join(line.strip() + ";" * (line[-1] != "{") for line in _GRADLE_INIT.split("\n")))
    fetch = f"{_gradle(project)} -q --no-configuration-cache greenloopFetch"
    if not says(r"configuration-cache\s*=\s*true", "gradle.properties")(project):
        fetch = fetch.replace(" --no-configuration-cache", "")
    return f"mkdir -p {folder} && echo {script} > {folder}/greenloop.gradle && {fetch}"


def _gradle_check(task: str, plugin: str) -> DetectedCommand:
    return DetectedCommand(
        task, says(plugin, *_GRADLE_FILES), lambda project: f"{_gradle(project)} --offline -q {task}"
    )


def _gradle_testing(text: str) -> dict[str, list[str] | None]:
    """The statements of a build script that speak of tests or checkers, less the dependencies that they declare."""
    text = re.sub(
        r"(?m)^\s*\w*([iI]mplementation|[aA]pi|[rR]untimeOnly|[cC]ompile(Only)?|Processor)\b[^{};\n]*$", "", text
    )
    statements = re.split(r"(?m)^(?=[^\s})])", text)
    return {"test settings": [" ".join(each.split()) for each in statements if _GRADLE_TESTING.search(each)] or None}


def _classes(call: Invocation, choice: Choice) -> list[str]:
    """The names of the files' classes, or none if the tests of one of them run in classes that inherit them."""
    texts = {path: call.text(path) for path in choice.files if path.endswith((".java", ".kt"))}
    if not choice.tests and any(re.search(_INHERITED, text) for text in texts.values()):
        return []
    names = (name for text in texts.values() for name in re.findall(r"(?m)^(?:\w+ )*class (\w+)", text))
    return [*dict.fromkeys([*(PurePosixPath(path).stem for path in texts), *names])]


def _surefire(call: Invocation, choice: Choice) -> Options:
    if not (classes := _classes(call, choice)) or call.has(r"-Dtest"):
        return [], []
    # The second pattern is for nested classes.
    chosen = shlex.quote(",".join(f"{name},{name}$*" for name in classes))
    return [f"-Dtest={chosen}", "-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"], []


def _gradle_tests(call: Invocation, choice: Choice) -> Options:
    # The option belongs to the task before it, and only greenloop's set-up lets a project have no match.
    if not (call.has("-PgreenloopReports") and call.arguments.endswith(" test")):
        return [], []
    return [], [f"--tests {shlex.quote(f'*{name}*')}" for name in _classes(call, choice)]


ECOSYSTEM = Ecosystem(
    name="Java",
    when=has(r"pom\.xml|(build|settings)\.gradle(\.kts)?"),
    project_files=("pom.xml", "build.gradle", "build.gradle.kts"),
    source=r"\.(java|kt)$",
    test_files=r"(.*/)?src/test/.*\.(java|kt)",
    paths=("**/src/test/",),
    setups=[DetectedCommand("mvn", _POM, " && ".join(_FETCH)), DetectedCommand("Gradle", always, _gradle_setup)],
    commands=[
        DetectedCommand("surefire", _POM, f"{_MVN} -o {_TEST} && {_collected('surefire-reports')}"),
        DetectedCommand(
            "Gradle",
            always,
            lambda project: f"{_gradle(project)} --offline -PgreenloopReports test && {_collected('test-results/*')}",
        ),
    ],
    checks=[
        DetectedCommand("spotless", says("spotless-maven-plugin", "pom.xml"), f"{_MVN} -o spotless:check"),
        DetectedCommand("checkstyle", says("maven-checkstyle-plugin", "pom.xml"), f"{_MVN} -o checkstyle:check"),
        _gradle_check("spotlessCheck", "com.diffplug.spotless"),
        _gradle_check("checkstyleMain checkstyleTest", r"\bcheckstyle\b"),
    ],
    rank=30,
    manifests=r"pom\.xml|[^/]+\.gradle(\.kts)?|gradle(-wrapper)?\.properties|[^/]+\.versions\.toml",
    declares_tests=r"@(Parameterized)?Test",
    starts_tests=r"\b(mvnw?|gradlew?)\b.*\b(test|verify|check)\b",
    runners=[KnownRunner("Surefire", "mvnw?", _surefire), KnownRunner("Gradle", "gradlew?", _gradle_tests)],
    toolchain=Toolchain(
        # Gradle writes to its home whenever it runs, so that is in the work tree, where a reset puts it back.
        variables={"GRADLE_USER_HOME": "{work}/.gradle-home"},
        bookkeeping=[".gradle"],
        downloads=["m2"],
        compiler_caches=[".gradle-home"],
        build_output=[
            *(".gradle/", ".gradle-home/", "**/build/classes/", "**/build/tmp/", "**/build/test-results/"),
            *("**/build/reports/", "**/build/resources/", "**/build/generated/", "**/build/libs/"),
        ],
        output_marks=["maven-status", "surefire-reports"],
    ),
    canary=lambda path, text: _CANARY if path.endswith(".java") else _KOTLIN_CANARY if "@Test" in text else "",
    # A test is a method, so it goes inside the file's class.
    canary_position=lambda source: source.rfind(b"}"),
    protected=["/.mvn/", "checkstyle.xml", "/gradlew", "/gradle/wrapper/", "/buildSrc/", "/.gradle-home/"],
    protected_keys={
        "pom.xml": lambda text: {"test plug-in": _MAVEN_TESTING.findall("".join(text.split())) or None},
        **dict.fromkeys(_GRADLE_FILES, _gradle_testing),
    },
    code_is_missing=(
        r"cannot find symbol|package \S+ does not exist|cannot be applied to given types|[Uu]nresolved reference"
    ),
)
