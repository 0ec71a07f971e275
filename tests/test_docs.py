"""The manual is checked against the repository: whatever a page links to or names must exist."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import typer
from markdown_it import MarkdownIt
from markdown_it.token import Token

from orchestrator.cli.main import app

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md")])
REPOSITORY_PATH = re.compile(
    r"(?<![\w./-])(?:orchestrator|workers|tests|docs|deploy|examples|benchmarks|tools|\.ci)/[^\s:'\"`,)]*"
)
MODULE = re.compile(r"python -m ((?:tests|benchmarks)[\w.]*)")
EXAMPLE_PATHS = {"docs/plan.md", "docs/design/", "docs/design/rate-limiter.md"}
EXAMPLE_PATHS |= {"workers/steps/no_todos.py", "tests/end_to_end/test_no_todos.py"}
EXAMPLE_COMMANDS = {"cost"}
"""What a reader has or adds, which only looks like ours."""

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@cache
def blocks(page: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def inlines(page: Path) -> list[Token]:
    return [child for block in blocks(page) for child in block.children or ()]


def links(page: Path) -> Iterator[tuple[Path, str]]:
    """The file and the anchor of each relative link and image."""
    for token in inlines(page):
        if token.type in ("link_open", "image"):
            url = urlsplit(str(token.attrs.get("href") or token.attrs["src"]))
            if not url.scheme:
                yield (page.parent / unquote(url.path)).resolve() if url.path else page, url.fragment


def anchors(page: Path) -> set[str]:
    """The ids that GitHub gives to the page's headings."""
    tokens = blocks(page)
    titles = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def code(page: Path) -> list[str]:
    """The page's code spans, and each line of its shell blocks."""
    shell = [block.content for block in blocks(page) if block.type == "fence" and block.info == "sh"]
    spans = [token.content for token in inlines(page) if token.type == "code_inline"]
    return spans + [line for text in shell for line in text.splitlines()]


def exists(path: str) -> bool:
    """True if the path or glob matches a file, or a folder with more in it than the caches that a move left behind."""
    found = [each for match in ROOT.glob(path.rstrip("/")) for each in (match, *match.rglob("*"))]
    return any(each.is_file() and "__pycache__" not in each.parts for each in found)


@each_page
def test_relative_links_lead_to_a_file_and_a_heading(page):
    broken = [
        (file, anchor) for file, anchor in links(page) if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


@each_page
def test_repository_paths_and_modules_exist(page):
    text = "\n".join(code(page))
    paths = {path for path in REPOSITORY_PATH.findall(text) if not re.search(r"[<{]|\b[A-Z]{4,}\b(?!\.md)", path)}
    modules = [name.replace(".", "/") for name in MODULE.findall(text)]
    missing = [path for path in paths - EXAMPLE_PATHS if not exists(path)]
    assert missing + [name for name in modules if not exists(name) and not exists(f"{name}.py")] == []


@each_page
def test_commands_and_their_options_exist(page):
    commands = typer.main.get_command(app).commands
    for line in code(page):
        typed = re.match(r"(?:\w+=\S+ )*greenloop ([a-z]+)([^#|]*)", line)
        if typed and typed[1] not in EXAMPLE_COMMANDS:
            command = commands[typed[1]]
            takers = (command, *getattr(command, "commands", {}).values())
            known = {name for each in takers for option in each.params for name in option.opts}
            assert set(re.findall(r"(?<= )--[a-z-]+", typed[2])) <= known | {"--help"}, line


def test_each_failure_names_a_test_that_exists():
    named = [
        match.groups()
        for span in code(DOCS / "failures.md")
        if (match := re.fullmatch(r'((?:\.\./\S+/)?test_\w+\.py)(?: -k "?([^"]+)"?)?', span))
    ]
    assert named
    for file, keywords in named:
        tests = " ".join(re.findall(r"^def (test_\w+)", (ROOT / "tests/failures" / file).read_text(), re.M))
        assert all(word in tests for word in (keywords or "test_").split(" or ")), (file, keywords)


@pytest.mark.parametrize("index", [ROOT / "README.md", DOCS / "README.md"], ids=["README", "index"])
def test_every_page_is_listed(index):
    assert set(DOCS.glob("*.md")) - {file for file, _ in links(index)} - {index} == set()
