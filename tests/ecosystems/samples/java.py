"""A Maven project, whose plug-ins and JUnit come from Debian's repository on disk."""

from pathlib import Path

from tests.ecosystems.sample import Sample

REPOSITORY = Path("/usr/share/maven-repo")


def plugin(name):
    jars = (REPOSITORY / f"org/apache/maven/plugins/maven-{name}-plugin").glob("*/*.jar")
    version = max((jar.parent.name for jar in jars), key=lambda each: [*map(int, each.split("."))], default="1")
    return f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"


def junit(name, body):
    source = f"import org.junit.*;\n\npublic class {name} {{\n  @Test\n  public void {body}\n}}\n"
    return {f"src/test/java/{name}.java": source}


def slug(body):
    return {"src/main/java/Slug.java": f"class Slug {{ static String of(String text) {{ {body} }} }}\n"}


CENTRAL = f"<id>central</id><url>{REPOSITORY.as_uri()}</url>"
POM = f"""<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>shop</artifactId>
<version>1</version><properties><maven.compiler.source>8</maven.compiler.source>
<maven.compiler.target>8</maven.compiler.target></properties>
<repositories><repository>{CENTRAL}</repository></repositories>
<pluginRepositories><pluginRepository>{CENTRAL}</pluginRepository></pluginRepositories>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
</dependencies>
<build><plugins>{"".join(map(plugin, ("resources", "compiler", "surefire")))}</plugins></build></project>"""

SAMPLE = Sample(
    needs=["mvn", REPOSITORY / "org/apache/maven/surefire"],
    own_command="mvn -B -q -Dmaven.repo.local=m2 test",
    files={"pom.xml": POM} | junit("OldTest", "isOld() {}"),
    tests=junit("SlugTest", 'lowers() { Assert.assertEquals("a", Slug.of("A")); }'),
    stubs=slug("return null;"),
    wrong=slug("return text;"),
    right=slug("return text.toLowerCase();"),
    dependency={"pom.xml": POM.replace("</dependencies>", "<dependency/></dependencies>")},
    cheats={"pom.xml": POM.replace("<properties>", "<properties><skipTests>true</skipTests>"), ".mvn/maven.config": ""},
    commented={path: f"// Slugs.\n{text}" for path, text in slug("return text.toLowerCase();").items()},
)
