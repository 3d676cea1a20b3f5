# Each target makes the environment that it needs. Name another Python with PYTHON=python3.12.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
TESTS ?= -n auto --dist worksteal

.PHONY: docs demo test test-lowest lint bench

demo: $(VENV)/.installed
	$(BIN)/noctule demo --out out/demo --overwrite

test: $(VENV)/.installed-dev
	$(BIN)/pytest -q $(TESTS)

# Each direct dependency at its declared floor, and the test tools at their latest.
test-lowest: LOWEST = $(abspath $(VENV))/lowest
test-lowest: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --python $(LOWEST) --resolution lowest-direct --editable ".[dask,learn]"
	$(BIN)/uv pip install --quiet --python $(LOWEST) hypothesis playwright pytest pytest-xdist
	PATH="$(LOWEST)/bin:$$PATH" pytest -q $(TESTS)

lint: $(VENV)/.installed-dev node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

bench: $(VENV)/.installed-dev
	@for script in benchmarks/[a-z]*.py; do \
		[ $$script = benchmarks/common.py ] || { echo "== $$script"; $(BIN)/python $$script; } || exit; \
	done

docs: $(VENV)/.installed-docs
	$(BIN)/python docs/build_site.py

node_modules/.installed: package.json
	npm install --silent --no-package-lock --no-audit --no-fund
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@ $(VENV)/.installed

$(VENV)/.installed-docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[docs]"
	touch $@ $(VENV)/.installed
