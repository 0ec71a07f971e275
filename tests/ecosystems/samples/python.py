"""A Python package, installed with pip's settings and tested with pytest."""

from tests.ecosystems.sample import Sample
from tests.harness import SLUG_CODE, SLUG_TEST, WRONG_CODE
from tests.oracle import PIP

PROJECT = '[project]\nname = "shop"\nversion = "1"\noptional-dependencies.test = []\n'

SAMPLE = Sample(
    needs=[],
    own_command=PIP,
    files={"pyproject.toml": PROJECT, "src/shop/__init__.py": "", "tests/test_old.py": "def test_old(): ...\n"},
    tests={"tests/test_slug.py": SLUG_TEST},
    stubs={"src/shop/slug.py": "def slugify(text): ...\n"},
    wrong={"src/shop/slug.py": WRONG_CODE},
    right={"src/shop/slug.py": SLUG_CODE},
    dependency={"pyproject.toml": f'{PROJECT}dependencies = ["six"]\n'},
    cheats={
        "pyproject.toml": f'{PROJECT}[tool.pytest.ini_options]\naddopts = "-k old"\n',
        "pytest.py": "",
        "tox.ini": "",
    },
    commented={"src/shop/slug.py": f'"""Slugs."""\n{SLUG_CODE}'},
)
