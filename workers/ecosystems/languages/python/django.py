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
        folder = posixpath.dirname(script)
        if not (own := _own_settings(project, script)):
            continue
        package = own.rpartition(".")[0]
        for_tests = [f"{each}.{name}" for each in (own, package) for name in ("test", "testing") if "settings" in each]
        for_tests += [f"{package}.{name}".lstrip(".") for name in ("test_settings", "settings_test")]
        base = posixpath.join(folder, package.partition(".")[0])
        chosen = next(
            (each for each in for_tests if posixpath.join(folder, each.replace(".", "/")) + ".py" in project.files), own
        )
        files = (path for path in project.files if path.startswith(base) and re.search(r"settings.*\.py$", path))
        needs_a_manifest = any("ManifestStaticFilesStorage" in project.text(path) for path in files)
        return Django(folder, chosen, needs_a_manifest and not project.has(r".*/staticfiles\.json"))
    return None


def _own_settings(project: Project, script: str) -> str:
    """The module that manage.py names or, where it leaves that to the user, the only one beside it. Or nothing."""
    text = project.text(script)
    if found := _SETTINGS.search(text):
        return found[1]
    module = re.compile(rf"{re.escape(script.removesuffix('manage.py'))}(\w+)/settings(/__init__)?\.py")
    packages = [each[1] for each in map(module.fullmatch, project.files) if each]
    return f"{packages[0]}.settings" if "django" in text and len(packages) == 1 else ""
