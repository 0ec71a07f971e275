"""Styles, templates and assets: the files that a task of the kind `assets` may change, as long as it adds no code."""

import html
import re

from workers.ecosystems.locating_tests import is_prose

_MEDIA = re.compile(
    r"(?i)\.(png|jpe?g|gif|webp|avif|ico|icns|bmp|woff2?|[ot]tf|eot|mp[34]|og[gv]|wav|webm|vtt|pdf|webmanifest|pot?)$"
    r"|(^|/)(locales?|i18n|translations|public|static|assets)/(.*/)?(?!package|tsconfig|composer)[^/]*\.json$"
)
_STYLE = re.compile(r"(?i)\.(p?css|s[ac]ss|less)$")
_MARKUP = re.compile(
    r"(?i)\.(x?html?|svg|jinja2?|j2|njk|twig|liquid|hbs|handlebars|mustache|ejs|erb|tmpl|gohtml|vue|svelte)$"
    r"|(^|/)templates/.*\.(txt|md)$"
)
_JSX = re.compile(r"\.[jt]sx$")
_RUNS_IN_A_STYLE = re.compile(r"(?i)@(plugin|config)\b[^;\n]*|`[^`]*`|\bexpression\s*\([^;\n]*|javascript:[^;\n]*")
_VALUE = r"""\s*=\s*(?:"[^"]*"|'[^']*'|\{[^}]*\}|[^\s>]*)"""
_RUNS_IN_A_PAGE = re.compile(
    r"(?is)<(?:\w+:)?script\b.*?(?:</(?:\w+:)?script|\Z)|<%.*?(?:%>|\Z)|<\?(?!xml\s).*?(?:\?>|\Z)"
    r"|<(?:iframe|object|embed|base)\b[^>]*"
    rf"""|(?<=[\s"'/])(?:on[a-z:|]+|@[\w.:-]+|(?:v|x|hx|ng)-[\w.:-]+|:[\w.-]+|\([\w.]+\)|srcdoc){_VALUE}"""
    r"""|(?:j\s*a\s*v\s*a\s*s\s*c\s*r\s*i\s*p\s*t\s*:|data:text/html)[^>]*"""
)
_EXPRESSION = re.compile(r"(?s)\{\{.*?\}\}|\{%.*?%\}")
_IN_BRACES = re.compile(r"(?s)\{.*?\}")
_CALLS = re.compile(
    r"__|\b(constructor|attr|safe|autoescape)\b|\{%-?\s*(set|do|macro|call|load(?! (static|i18n)\b))\b|=>|\{\{\{|@html"
    r"|(?<![\w.])(?!(url_for|url|static|asset|path|super|gettext|_|t|if|and|or|not|in|default|truncate|round|join)\b)"
    r"[\w.$]+\s*\(|[])]\s*\("
)
_STYLE_IMPORT = re.compile(rb"""(?m)^import ["'][^"'\n]+\.(css|s[ac]ss|less)["'];?\r?$""")
_STRING_OR_CLASSES = re.compile(
    rb"""(?P<classes>\s+className="(?:(?!\*/)[^"\n{}<`\\])*"(?:\s+(?=/?>))?)"""
    rb"""|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])*'|//[^\n]*"""
)
"""Strings and comments are matched so that an attribute's look-alike inside one is passed over."""


def is_asset(path: str, old: bytes | None, new: bytes | None) -> bool:
    """Whether the change to this file is only to how things look. In JSX that is class names and imported styles."""
    before, after = old or b"", new or b""
    if _JSX.search(path):
        return None not in (old, new) and _without_presentation(before) == _without_presentation(after)
    if _MEDIA.search(path):
        return not after.startswith(b"#!")
    is_text = _STYLE.search(path) or _MARKUP.search(path) or is_prose(path)
    return bool(is_text) and not after.startswith(b"#!") and _code(path, before) == _code(path, after)


def adds_code(path: str, old: bytes, new: bytes) -> bool:
    """Whether a page or a style sheet gains something that runs."""
    return bool(_code(path, new) - _code(path, old))


def _without_presentation(source: bytes) -> bytes:
    """JSX less its class names, imported styles and layout. The line break that ends a comment or a `return` stays."""
    plain = _STRING_OR_CLASSES.sub(lambda found: b"" if found["classes"] else found[0], _STYLE_IMPORT.sub(b"", source))
    plain = re.sub(rb"(//[^\n]*?|\b(?:return|throw|yield))[ \t\r]*\n", b"\\1\0", plain)
    return re.sub(rb" ?(/?>|\0) ?| (?=<)", rb"\1", b" ".join(plain.split()))


def _code(path: str, content: bytes) -> set[str]:
    """The parts of a file that a browser, a template engine or a compiler of styles would run."""
    # Without its NULs, UTF-16 reads as ASCII.
    text = content.replace(b"\0", b"").decode(errors="replace")
    if _STYLE.search(path):
        return {found[0] for found in _RUNS_IN_A_STYLE.finditer(re.sub(r"(?ms)^\s*/\*.*?\*/", "", text))}
    if not _MARKUP.search(path):
        return set()
    is_svelte = path.endswith(".svelte")
    markup = re.sub(r"(?is)<style\b.*?</style>", "", text) if is_svelte else text
    expressions = (_IN_BRACES if is_svelte else _EXPRESSION).findall(markup)
    parts = [*_RUNS_IN_A_PAGE.findall(html.unescape(text)), *filter(_CALLS.search, expressions)]
    return {" ".join(part.split()) for part in parts}
