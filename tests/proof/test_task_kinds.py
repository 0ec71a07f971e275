"""Which files each kind of task with no failing test may change."""

import pytest

from workers.git.clone import Clone
from workers.proof.task_kinds import misfit

EMPTY = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
BASE = {"shop/a.py": "__version__ = '1.0'\n", "web/a.js": "run('//');\n", "README.md": "A.\n"}


@pytest.mark.parametrize(
    ("kind", "base", "change", "wrong"),
    [
        ("docs", BASE, {"README.md": "B.\n", "docs/conf.py": "a = 1", "docs/a.png": "\0"}, None),
        ("docs", BASE, {"shop/a.py": '"""A."""\n__version__ = "1.0"  # B.\n', "web/a.js": "/* A */\nrun('//');"}, None),
        ("docs", BASE, {"web/a.js": "run('//a');\n"}, "web/a.js"),
        ("docs", BASE, {"docs/tool.py": "a = 1\n"}, "docs/tool.py"),
        ("docs", BASE, {"requirements.txt": "six\n"}, "requirements.txt"),
        ("config", BASE, {"shop/a.py": "__version__ = '1.1'\n", "shop/b/__init__.py": "", "Dockerfile": "A"}, None),
        ("config", BASE, {"setup.py": "a = 1", "web/webpack.config.js": "a;"}, None),
        ("config", BASE, {"shop/b.py": "a = 1\n"}, "shop/b.py"),
        ("config", {"README.md": "A.\n", "shop/__init__.py": ""}, {"shop/main.py": "print()\n"}, None),
        ("config", BASE, {"bin/shop": "#!/usr/bin/env python\n1 / 0\n"}, "bin/shop"),
        ("config", BASE, {"shop/config.py": "def load():\n    1 / 0\n"}, "shop/config.py"),
        ("docs", {"a.js": "/a\\//.test(u) && b;\n"}, {"a.js": "/a\\//.test(u) || b;\n"}, "a.js"),
        ("tests", BASE, {"shop/a.py": "a = 1\n"}, "shop/a.py"),
        ("refactor", BASE, {"shop/a.py": "from shop.b import *\n", "shop/b.py": BASE["shop/a.py"]}, None),
        ("refactor", BASE, {"shop/b.py": "a = 1\n"}, "shop/b.py"),
    ],
)
def test_a_kind_must_fit_the_files(tmp_path, kind, base, change, wrong):
    clone = Clone(tmp_path, "none")
    clone.git("init", "--bare", "--quiet")
    old = clone.edit(EMPTY, {path: text.encode() for path, text in base.items()})
    new = clone.edit(old, {path: text.encode() for path, text in change.items()})
    found = misfit(clone, kind, old, old, new)
    assert (found and found.rpartition(": ")[2]) == (wrong and f"{wrong}.")
