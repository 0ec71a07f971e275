"""Prints where the project's Python would import each of some names from, and the paths that its .pth files and
editable installs point to. It runs under that Python, and imports none of the names."""

import json
import re
import sys
from importlib import util
from pathlib import Path
from typing import Any


def main(given: Any) -> None:
    sites = [Path(entry) for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    pointers = (file for site in sites for pattern in ("*.pth", "__editable__*.py") for file in site.glob(pattern))
    text = "\n".join(file.read_text(errors="replace") for file in pointers)
    installed = [name for name in given["names"] if _is_elsewhere(name, given["root"])]
    for package in _distributions() if installed else ():
        name = re.sub(r"[-_.]+", "-", package.metadata["Name"] or "").lower()
        if name not in given["packages"] and "dir_info" not in (package.read_text("direct_url.json") or ""):
            theirs = {file.parts[0].partition(".")[0] for file in package.files or ()}
            installed = [each for each in installed if each not in theirs]
    paths = re.findall(r"(?m)^(/.*)$", text)
    mapped = re.findall(r"'(\w+)': '(/[^']*)'", text)
    print("\n" + json.dumps({"installed": installed, "paths": paths, "mapped": mapped, "folders": sys.path[1:]}))


def _distributions() -> Any:
    # The import takes longer than all the rest, and is seldom needed.
    from importlib import metadata

    return metadata.distributions()


def _is_elsewhere(name: str, root: str) -> bool:
    spec = None if name in sys.modules else util.find_spec(name)
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any(place and place.startswith("/") and not place.startswith(root) for place in places)


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")))
