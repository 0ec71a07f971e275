"""Where a Django project is, and which of its settings are for tests."""

import posixpath
import re
from dataclasses import dataclass

from workers.ecosystems.ecosystem import Project

_SETTINGS = re.compile(r"""DJANGO_SETTINGS_MODULE["'](?:[,:]|] =)\s*["']([\w.]+)""")


@dataclass(frozen=True)
class Django:
    folder: str
    """The folder of manage.py."""
    settings: str
    """The module."""
    collects_static_files: bool
    """Whether templates fail until `collectstatic` has written a manifest."""


def django_of(project: Project) -> Django | None:
    scripts = [path for path in project.files if re.fullmatch(r"((?!examples?/|demo/)[^/]+/)?manage\.py", path)]
    for script in ["manage.py"] if "manage.py" in scripts else scripts if len(scripts) == 1 else []:
        if not (found := _SETTINGS.search(project.text(script))):
            continue
        folder, own = posixpath.dirname(script), found[1]
        package = own.rpartition(".")[0]
        for_tests = [f"{each}.{name}" for each in (own, package) for name in ("test", "testing") if "settings" in each]
        for_tests += [f"{package}.{name}".lstrip(".") for name in ("test_settings", "settings_test")]
        base = posixpath.join(folder, package.partition(".")[0])
        chosen = next(
            (each for each in for_tests if posixpath.join(folder, each.replace(".", "/")) + ".py" in project.files), own
        )
        files = (path for path in project.files if path.startswith(base) and re.search(r"settings.*\.py$", path))
        return Django(folder, chosen, any("ManifestStaticFilesStorage" in project.text(path) for path in files))
    return None
