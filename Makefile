# PYTHON only installs uv, so any version will do. uv provides the one in .python-version.
PYTHON ?= python3
PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin
UV := .bootstrap/bin/uv
INSTALLED := .venv/installed-$(PYTHON_VERSION)

.PHONY: install run test bench lint lock

install: $(INSTALLED)

# Run from /, because pyenv fails here if it lacks the version in .python-version.
$(UV):
	cd / && $(PYTHON) -m venv --clear "$(CURDIR)/.bootstrap"
	.bootstrap/bin/python -m pip install --quiet uv

# Compiled bytecode halves the time that TensorFlow and Prefect take to import.
$(INSTALLED): requirements.txt pyproject.toml | $(UV)
	test -x $(BIN)/python$(PYTHON_VERSION) || $(UV) venv --quiet --clear --python $(PYTHON_VERSION) .venv
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.txt -e .
	touch $@

run: install
	$(BIN)/nightscore run examples/reviews.csv --source example

test: install
	$(BIN)/pytest -n 2 --dist worksteal

# DATA is the directory of corpora that docs/performance.md describes.
bench: install
	$(BIN)/python benchmarks/pipeline.py $(DATA) $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p nightscore
	$(BIN)/lint-imports --no-cache

# `make lock ARGS=--upgrade` moves every pin to the latest release.
lock: | $(UV)
	$(UV) pip compile --quiet --universal --python-version $(PYTHON_VERSION) --no-header --no-annotate \
		--extra dask --extra bert --group dev pyproject.toml -o requirements.txt $(ARGS)
