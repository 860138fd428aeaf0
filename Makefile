# Each target makes .venv and installs what it needs. PYTHON chooses the interpreter.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
# One thread for each test process: torch's threads stall badly when they share cores.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4

# On Macs and Arm, pip cannot meet mmaction2's requirement of decord. Elsewhere this does nothing.
MMACTION := $(BIN)/python -m pip install --no-deps "mmaction2>=1.2,<1.3"

.PHONY: demo test test-slow lint bench gpu-check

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

gpu-check: .venv/installed-for-tests
	$(BIN)/python -m benchmarks.gpu_check $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	$(MMACTION)
	touch $@

.venv/installed-for-tests: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[test]"
	$(MMACTION)
	touch $@ .venv/installed
