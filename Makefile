PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs benchmark

# Backwards blocking and functional-form transfer, printed and drawn into figures/.
demo: .venv/installed
	$(BIN)/python examples/backwards_blocking.py
	$(BIN)/python examples/functional_form_transfer.py

test: .venv/installed-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/sphinx-build -q -W -E docs docs/_build

benchmark: .venv/installed-benchmarks
	$(BIN)/python benchmarks/run.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/installed-%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
