PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q
# The tests run `python` inside the sandbox, which reaches only what is on PATH.
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Where it is set, every process compiles the tests and the tools that they install anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all lint bench install

demo: install
	$(BIN)/greenloop demo

# Three processes even on two cores, as many tests wait for a lease or a server.
test: install
	$(PYTEST) -n 3 --dist worksteal -m "not heavy"

test-all: test test-heavy

# These also wait for downloads. They are handed out one by one, so that the longest start first.
.PHONY: test-heavy
test-heavy: install
	$(PYTEST) -n 4 --dist load --maxschedchunk 1 -m heavy

.PHONY: test-chat
test-chat: install
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[claude,voice]'
	$(BIN)/pytest -q tests/cli/chat/test_chat_claude.py tests/cli/chat/test_chat_voice.py

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks

.PHONY: chaos
chaos: install
	$(BIN)/python -m tests.chaos.run

.PHONY: bench-engine
bench-engine: install
	$(BIN)/python -m benchmarks.engine

install: .venv/installed
	@$(BIN)/python -m compileall -q orchestrator workers

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("greenloop needs Python 3.11 or later." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
