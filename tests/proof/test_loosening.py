"""Which changes to configuration loosen a gate, and so wait for a person."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.proof.configuration import new_projects
from workers.proof.gate_settings import gates_in
from workers.proof.loosening import loosened

PYTEST = "[tool.pytest.ini_options]\n"
FLOOR = PYTEST + 'addopts = "--cov=shop --cov-fail-under=90"\n'
REPORT = "[tool.coverage.report]\nfail_under = 90\n"
RUFF = '[tool.ruff]\nline-length = 100\n[tool.ruff.lint]\nselect = ["E", "F"]\nignore = ["E501"]\n'
MYPY = "[tool.mypy]\nstrict = true\n"
JEST = "module.exports = { coverageThreshold: { global: { lines: 90 } }, testEnvironment: 'node' };"
ESLINT = "import js from '@eslint/js';\nexport default [js.configs.recommended, { rules: { eqeqeq: 'error' } }];"
TSCONFIG = '{"extends": "@tsconfig/strictest", "compilerOptions": {"checkJs": true}, "include": ["src", "lib"]}'
VITE = "export default defineConfig({ plugins: [react()] });"


def package(**scripts):
    return json.dumps({"scripts": {name.replace("_", ":"): text for name, text in scripts.items()}})


def edit(path, text, old, new):
    assert old in text
    return {path: text}, {path: text.replace(old, new)}


def scripts(before, **after):
    return {"package.json": package(**before)}, {"package.json": package(**before | after)}


def found(old, new, users=None, commands=("python -m pytest",)):
    old, new = ({path: text.encode() for path, text in files.items() if text is not None} for files in (old, old | new))
    created = new_projects(old, new)
    return loosened(old if users is None else users, old, new, commands, lambda at: f"{at}/".startswith(created))


LINT = {"lint": "eslint . --max-warnings 0", "test": "jest --coverage"}
LOOSER = [
    edit("tsconfig.json", TSCONFIG, "true", 'true, "noCheck": true'),
    edit("tsconfig.json", TSCONFIG, "true", "false"),
    edit("tsconfig.json", TSCONFIG, "]", '], "exclude": ["src/cart.ts"]'),
    edit("tsconfig.json", TSCONFIG, "strictest", "node20"),
    ({"eslint.config.js": ESLINT}, {"cart/eslint.config.js": "export default [];"}),
    ({"eslint.config.js": ESLINT}, {".eslintignore": "src/clock"}),
    edit("pyproject.toml", FLOOR, "90", "80"),
    edit("pyproject.toml", FLOOR, " --cov-fail-under=90", ""),
    edit("pyproject.toml", FLOOR, "--cov=shop ", ""),
    edit("pyproject.toml", FLOOR, "=90", "=90 --no-cov"),
    edit("pyproject.toml", FLOOR, "=90", "=90 --cov-fail-under 0"),
    edit("pyproject.toml", FLOOR, "=90", "=90 -p no:cov"),
    edit("pyproject.toml", FLOOR, "=90", "=90 --cov-config=other.ini"),
    edit("pyproject.toml", REPORT, "90", "89.5"),
    edit("pyproject.toml", REPORT, "90\n", '90\nomit = ["shop/*"]'),
    edit("pyproject.toml", REPORT, "90\n", '90\nexclude_also = ["def "]'),
    edit("pyproject.toml", REPORT, "90\n", f'90\n{PYTEST}addopts = "--cov-fail-under=1"'),
    ({"pyproject.toml": FLOOR}, {"pytest.ini": ""}),
    ({"pyproject.toml": FLOOR}, {".coveragerc": "[run]\nomit = shop/*\n"}),
    ({"pyproject.toml": REPORT}, {".coveragerc": "[run]\nbranch = True\n"}),
    ({".coveragerc": "[report]\nfail_under = 90\n"}, {".coveragerc": None}),
    edit("setup.cfg", "[coverage:report]\nfail_under = 90\n", "90", "9"),
    edit("tox.ini", "[flake8]\nmax-line-length = 80\n", "80", "200"),
    edit("pytest.ini", "[pytest]\naddopts = --strict-markers\n", "--strict-markers", "-q"),
    edit("pytest.ini", "[pytest]\nfilterwarnings =\n  error\n", "error", "error\n  ignore::UserWarning"),
    edit("pyproject.toml", RUFF, ', "F"', ""),
    edit("pyproject.toml", RUFF, '"E501"', '"E501", "F401"'),
    edit("pyproject.toml", RUFF, "100", "120"),
    edit("pyproject.toml", RUFF, "100", '100\nexclude = ["shop"]'),
    ({"pyproject.toml": RUFF}, {"shop/ruff.toml": ""}),
    edit("pyproject.toml", MYPY, "true", "false"),
    edit("pyproject.toml", MYPY, "true", 'true\n[[tool.mypy.overrides]]\nmodule = "shop"\nignore_errors = true'),
    scripts(LINT, lint="echo fine"),
    scripts(LINT, lint="eslint . --max-warnings 0 || true"),
    scripts(LINT, lint="eslint . --max-warnings 50"),
    scripts(LINT, lint="eslint one.js --max-warnings 0"),
    scripts(LINT, lint="eslint . --max-warnings 0 --ignore-pattern src"),
    scripts(LINT, test="jest"),
    scripts({"test": "eslint . && jest"}, test="jest"),
    scripts({"lint": "npm run lint:js", "lint_js": "eslint ."}, lint_js="true"),
    ({"package.json": package(**LINT)}, {"package.json": package(test=LINT["test"])}),
    ({"package.json": package(**LINT)}, {".eslintignore": "src\n"}),
    ({"package.json": package(**LINT)}, {".npmrc": "script-shell=/bin/true\n"}),
    edit("jest.config.js", JEST, "90", "50"),
    edit("jest.config.js", JEST, "90", "90 * 0"),
    edit("jest.config.js", JEST, "coverageThreshold", "unused"),
    edit("jest.config.js", JEST, "testEnv", "coveragePathIgnorePatterns: ['src'], testEnv"),
    edit("eslint.config.js", ESLINT, "'error'", "'warn'"),
    edit("eslint.config.js", ESLINT, "'error'", "'error', 'no-undef': 0"),
    edit("eslint.config.js", ESLINT, "js.configs.recommended, ", ""),
    edit("eslint.config.js", ESLINT, "];", ", { ignores: ['src/**'] }];"),
    edit(".golangci.yml", "linters:\n  enable:\n    - errcheck\n    - govet\n", "    - govet\n", ""),
    edit("Cargo.toml", '[lints.rust]\nunused = "deny"\n', "deny", "allow"),
    edit("tsconfig.json", '{"compilerOptions": {"strict": true}} // Ours.', "true", "false"),
]
HARMLESS = [
    edit("tsconfig.json", TSCONFIG, "]", ', "tools"], "exclude": ["node_modules", "dist"]'),
    ({"pyproject.toml": ""}, {"pyproject.toml": FLOOR + RUFF + MYPY}),
    edit("pyproject.toml", FLOOR, "=90", "=90 --strict-markers -ra"),
    edit("pyproject.toml", FLOOR, "90", "95"),
    edit("pyproject.toml", FLOOR, '90"', '90"\nmarkers = ["slow: skip me, or ignore"]\npythonpath = ["src"]'),
    edit("pyproject.toml", FLOOR, '90"', '90"\nfilterwarnings = ["error"]\nxfail_strict = true'),
    edit("pytest.ini", "[pytest]\ntestpaths = tests/unit\n", "tests/unit", "tests"),
    (
        {"pyproject.toml": FLOOR},
        {"pyproject.toml": "", "pytest.ini": "[pytest]\naddopts = --cov=shop --cov-fail-under=90"},
    ),
    edit("pyproject.toml", RUFF, '"F"', '"F", "I"'),
    edit("pyproject.toml", RUFF, '"E501"', ""),
    edit("pyproject.toml", RUFF, "100", '88\nexclude = [".venv", "build/"]'),
    edit("pyproject.toml", MYPY, "true", "true\nwarn_unused_ignores = true\ndisallow_any_explicit = true"),
    scripts({"test": 'echo "Error: no test specified" && exit 1'}, test="vitest run", lint="eslint ."),
    scripts({"test": "vitest"}, test="vitest run --coverage"),
    scripts({"lint": "eslint ."}, lint="eslint . --max-warnings 0 && prettier --check ."),
    scripts(LINT, build="tsc || true"),
    edit("jest.config.js", JEST, "90 } }, testEnvironment: 'node'", "95, branches: 80 } }, testEnvironment: 'jsdom'"),
    edit("eslint.config.js", ESLINT, "'error' } }", "'error', 'no-var': 'error' } }, { ignores: ['dist/**'] }"),
    edit("vite.config.ts", VITE, "react()]", "react(), tailwind()], test: { environment: 'jsdom' }"),
    ({"vite.config.ts": VITE}, {"vitest.config.ts": "export default { test: { globals: true } };"}),
    ({"eslint.config.js": ESLINT}, {"new/eslint.config.js": "export default [];", "new/package.json": "{}"}),
    edit("tsconfig.json", '{"compilerOptions": {"strict": true, "target": "es6"}}', "es6", "es2022"),
]
UNCLEAR = [
    edit("tsconfig.json", TSCONFIG, "]", '], "exclude": ["dist", "**/*.test.ts"]'),
    edit("tsconfig.json", TSCONFIG, '"src", ', ""),
    edit("tsconfig.json", "{}", "{", '{"files": ["a.ts"]'),
    edit("eslint.config.js", ESLINT, "];", ", prettier];"),
    edit(".prettierrc", '{"semi": true}', "true", "false"),
    scripts({"test": "node --test"}, test="vitest run"),
    scripts(LINT, pretest="node prepare.js"),
    edit("noxfile.py", "run('ruff')\n", "run", "exit()\nrun"),
]


@pytest.mark.parametrize(("old", "new"), LOOSER)
def test_a_looser_gate_is_found_whoever_set_it_up(old, new):
    assert found(old, new) and found(old, new, users={})


@pytest.mark.parametrize(("old", "new"), HARMLESS)
def test_a_new_or_stricter_gate_is_not(old, new):
    assert found(old, new) == {}


@pytest.mark.parametrize(("old", "new"), UNCLEAR)
def test_what_is_unclear_counts_only_in_a_gate_of_the_users_own(old, new):
    assert found(old, new) and not found(old, new, users={})


def test_it_says_what_became_of_the_setting():
    assert found(*edit("pyproject.toml", REPORT, "90", "50")) == {
        "pyproject.toml": ["pyproject.toml, coverage report fail_under: 90 becomes 50"]
    }


def test_a_floor_in_the_test_command_is_a_gate():
    assert found({}, {".coveragerc": "[run]\nomit = shop/*\n"}, commands=["pytest --cov --cov-fail-under=90"])


NAMES = ["pyproject.toml", "package.json", "tox.ini", "setup.cfg", ".eslintrc", "jest.config.js", ".golangci.yml"]
TEXTS = st.lists(st.sampled_from([*"{}[]():,=\"'\n #-\r\x0c", "lines", "9", "rules", FLOOR, JEST, package(**LINT)]))


@given(st.sampled_from(NAMES), TEXTS.map("".join), TEXTS.map("".join))
def test_any_text_can_be_judged_and_none_is_looser_than_itself(name, one, other):
    found({name: one}, {name: other})
    assert gates_in(name, one.encode()) == gates_in(name, one.encode() + b"\n")
    assert found({name: one}, {name: one + "\n"}) == {}
