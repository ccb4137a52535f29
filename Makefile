# Everything is installed into .venv, and nothing outside it. `make demo` is the place to start.
PYTHON ?= python3
DATA ?= ../shared/data
SECONDS_EACH ?= 60
BIN := .venv/bin
BUILD_DOCS := $(BIN)/python -m mkdocs build
BUILT_FROM := pyproject.toml CMakeLists.txt $(wildcard native/*/*)
CPP_SOURCES := $(wildcard native/*/*.?pp fuzz/*.?pp)

.PHONY: demo test lint docs docs-update bench fuzz

demo: .venv/installed
	@mkdir -p build
	$(BIN)/tallybayes train examples/tickets.csv --label queue -o build/desk.tally
	$(BIN)/tallybayes test build/desk.tally examples/later.csv
	printf '%s\n' 'Please refund the double charge' 'The parcel never came' 'Export crashes with an error' \
		| $(BIN)/tallybayes predict build/desk.tally
	$(BIN)/tallybayes explain build/desk.tally 'I was charged twice for one invoice'

test: .venv/installed-dev
	$(BIN)/python -m pytest -q

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CPP_SOURCES)
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BUILD_DOCS)

docs: .venv/installed-docs
	$(BUILD_DOCS)
	@echo "The manual is at build/docs/index.html"

# Rewrites the outputs that the examples show. PAGES chooses some, as in `make docs-update PAGES=README.md`.
docs-update: .venv/installed-dev
	$(BIN)/python scripts/run_doc_examples.py --update $(PAGES)

# SECTIONS chooses some of the tables, as in `make bench SECTIONS="accuracy tables"`.
bench: .venv/installed-bench
	@$(BIN)/python -m benchmarks $(DATA) $(SECTIONS)

fuzz: .venv/installed
	PYTHON=$(CURDIR)/$(BIN)/python fuzz/run $(SECONDS_EACH)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: $(BUILT_FROM) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@$(BIN)/python -m compileall -q src
	@touch $@

.venv/installed-%: $(BUILT_FROM) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@$(BIN)/python -m compileall -q src
	@touch .venv/installed $@
