"""Renders templates and error responses. Every value in a template is escaped."""

import re
from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from orchestrator.core.text import clip, duration, one_line, plural, printable

_FOR_PROGRAMS = re.compile(r"/(v1/|metrics|healthz|openapi)")
templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {
    "clip": clip,
    "one_line": one_line,
    "plural": plural,
    "repository": lambda repo: "/".join(re.split("[/:]", repo.rstrip("/").removesuffix(".git"))[-2:]),
    "duration": lambda seconds: f"{seconds:.1f}s" if 0 <= seconds < 10 else duration(seconds),
    "ago": lambda seconds: f"{duration(seconds).split()[0]} ago" if seconds >= 60 else "just now",
    "usd": lambda usd: f"${usd:,.3f}" if 0 < usd < 0.1 else f"${usd:,.2f}",
    "iso": lambda at: datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds"),
}


def render(name: str, status: int = 200, /, **known: Any) -> HTMLResponse:
    # Marks that turn the direction of text could make a diff read as other code than it is.
    return HTMLResponse(
        printable(templates.get_template(f"{name}.html").render(known)).encode(errors="replace"), status
    )


def refusal(request: Request, status: int, message: str, on_page: str = "") -> Response:
    """An error response: JSON for a program, and a page for a browser, which shows `on_page` if that is given."""
    path = request.scope["path"]
    if _FOR_PROGRAMS.match(path) or (status != 401 and "text/html" not in request.headers.get("accept", "")):
        response: Response = JSONResponse({"error": one_line(message, 1000).encode(errors="replace").decode()}, status)
    elif status == 401:
        response = render("login", 401, next=f"{path}?{request.url.query}".rstrip("?"), wrong=False)
    else:
        response = render("error", status, code=status, message=on_page or message)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
