# Each target makes .venv and installs what it needs. PYTHON chooses the interpreter.
PYTHON ?= python3
BIN := .venv/bin
# One thread for each test process: torch's threads stall badly when they share cores.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4

.PHONY: demo test test-slow lint bench

demo: .venv/installed
	$(BIN)/mmhand demo

test: lint
	$(PYTEST) -m "not slow"

test-slow: .venv/installed-for-tests
	$(PYTEST) -m slow

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-for-tests
	$(BIN)/python -m benchmarks $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m benchmarks.tool_turns && $(BIN)/python -m benchmarks.real_hands)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/installed-for-tests: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[test]"
	touch $@ .venv/installed
