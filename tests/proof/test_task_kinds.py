"""Which files each kind of task with no failing test may change."""

import pytest

from workers.git.clone import Clone
from workers.proof.task_kinds import misfit

EMPTY = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
PAGE = "<p>Hello</p><script>go()</script>"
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
        ("config", BASE, {"apps/ui/package.json": "{}", "apps/ui/src/main.ts": "start();"}, None),
        ("config", BASE, {"shop/b/package.json": "{}", "shop/b/c.py": "a = 1"}, "shop/b/c.py"),
        ("config", BASE, {"web/a.html": "<script>pay()</script>"}, "web/a.html"),
        ("assets", BASE, {"web/a.css": "a { color: red }", "web/logo.png": "\0", "web/logo.svg": "<svg/>"}, None),
        ("assets", {"a.html": PAGE}, {"a.html": PAGE.replace("<p>", "<p class='one'>{{ name|title }}")}, None),
        ("assets", BASE, {"a.html": "{% if user %}<img src=\"{{ url_for('static') }}\">{% endif %}"}, None),
        ("assets", {"a.vue": PAGE}, {"a.vue": PAGE + "<style>p { margin: 0 }</style>"}, None),
        ("assets", {"a.tsx": "<p>{a}</p>"}, {"a.tsx": 'import "./a.css";\n<p className="m-2">{a}</p>'}, None),
        ("assets", {"a.tsx": "<p>{a}</p>"}, {"a.tsx": '<p className="m-2">{b}</p>'}, "a.tsx"),
        ("assets", {"a.html": PAGE}, {"a.html": PAGE.replace("go()", "pay()")}, "a.html"),
        ("assets", {"a.html": PAGE}, {"a.html": "<p>"}, "a.html"),
        ("assets", {"a.tsx": "<p id={a}>a</p>"}, {"a.tsx": '<p\n  id={a}\n  className="w-1/2"\n>\n  a\n</p>'}, None),
        ("assets", {"a.tsx": 'f("")'}, {"a.tsx": 'f("className=" + pay() + "")'}, "a.tsx"),
        ("assets", {"a.tsx": 'f("")'}, {"a.tsx": 'f(" className=" + pay() + "")'}, "a.tsx"),
        ("assets", {"a.tsx": "<p> </p>"}, {"a.tsx": '<p> className="{pay()}"</p>'}, "a.tsx"),
        ("assets", {"a.tsx": "<p>\n</p>"}, {"a.tsx": "<p>\n// {pay()}\n</p>"}, "a.tsx"),
        ("assets", {"a.tsx": "// First\ncheck();"}, {"a.tsx": "// First check();"}, "a.tsx"),
        ("assets", BASE, {"templates/a.txt": "{{ order.refund() }}"}, "templates/a.txt"),
        ("assets", BASE, {"templates/a.txt": "Dear {{ name }}", "README.md": "{{ a() }}"}, None),
        ("assets", BASE, {"shop/a.py": "a = 1\n"}, "shop/a.py"),
        ("assets", BASE, {"static/app.js": "pay();"}, "static/app.js"),
        ("assets", BASE, {"package.json": "{}"}, "package.json"),
        ("assets", BASE, {"a.svg": "<svg/onload=pay()>"}, "a.svg"),
        ("assets", BASE, {"a.html": '<a href="java&#115;cript:pay()">'}, "a.html"),
        ("assets", BASE, {"a.html": "{{ order.refund() }}"}, "a.html"),
        ("assets", BASE, {"a.j2": "{{ a.__class__ }}"}, "a.j2"),
        ("assets", BASE, {"a.ejs": "<% pay() %>"}, "a.ejs"),
        ("assets", BASE, {"a.vue": '<a @click="n++">'}, "a.vue"),
        ("assets", BASE, {"a.less": '@plugin "pay";'}, "a.less"),
        ("assets", BASE, {"a.png": "#!/bin/sh\npay"}, "a.png"),
    ],
)
def test_a_kind_must_fit_the_files(tmp_path, kind, base, change, wrong):
    clone = Clone(tmp_path, "none")
    clone.git("init", "--bare", "--quiet")
    old = clone.edit(EMPTY, {path: text.encode() for path, text in base.items()})
    new = clone.edit(old, {path: text.encode() for path, text in change.items()})
    found = misfit(clone, kind, old, old, new)
    assert (found and found.rpartition(": ")[2]) == (wrong and f"{wrong}.")
