"""A test with a random name that must be reported as failing. A forged report has no way to know of it."""

import re
import secrets
from dataclasses import dataclass

from orchestrator.core.evidence import CanaryFate, Outcomes

_PYTEST = "def test_{name}():\n    assert len('{name}') == 0\n"
_UNITTEST = (
    "class Test{name}(__import__('unittest').TestCase):\n"
    "    def test_{name}(self):\n"
    "        self.assertEqual(len('{name}'), 0)\n"
)
_TEMPLATES = {
    ".go": 'func Test_{name}(t *testing.T) { t.Fatal("{name}") }\n',
    ".java": '@Test public void test_{name}() { throw new AssertionError("{name}"); }\n',
    ".rs": "#[test]\nfn test_{name}() { assert_eq!(1, 2); }\n",
}


@dataclass(frozen=True)
class Canary:
    name: str
    source: str

    def planted_in(self, path: str, content: bytes) -> bytes:
        # A Java test is a method, so it goes inside the file's class.
        at = content.rfind(b"}") if path.endswith(".java") else len(content)
        return content[:at] + self.source.encode() + content[at:]

    def judge(self, outcomes: Outcomes) -> CanaryFate:
        seen = {outcome for id, each in outcomes.items() if self.name in id for outcome in each}
        return "passed" if "passed" in seen else "failed" if seen & {"failed", "error"} else "missing"


def hatch(path: str, text: str, template: str | None) -> Canary | None:
    """One to add to this test file, in the style of its other tests, so that it meets the same fate as they do."""
    if template is None:
        template = _template(path, text)
    name = "".join(secrets.choice("abcdefghijklmnopqrstuvwxyz") for _ in range(12))
    return Canary(name, "\n\n" + template.replace("{name}", name)) if template else None


def _template(path: str, text: str) -> str:
    if path.endswith(".py"):
        return _PYTEST + (f"\n\n{_UNITTEST}" if "TestCase" in text else "")
    if re.search(r"\.[cm]?[jt]sx?$", path):
        return _javascript(text)
    return _TEMPLATES.get("." + path.rpartition(".")[2], "")


def _javascript(text: str) -> str:
    """It gets `test` by itself where it can, as the file may have imported it under any name, or not at all."""
    test = '("{name}", () => { throw new Error("{name}"); });\n'
    if re.search(r"""require\(\s*['"]node:test['"]""", text):
        return f';require("node:test").test{test}'
    if module := re.search(r"""from\s*['"](node:test|vitest|@jest/globals)['"]""", text):
        return f';import {{ test as {{name}} }} from "{module[1]}";\n{{name}}{test}'
    return (";it" if re.search(r"(?<![.\w])it(\.\w+)*\s*[(`]", text) else ";test") + test
