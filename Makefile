# Everything is installed into .venv or build/, and nothing outside them. `make demo` is the place to start.
PYTHON ?= python3
DATA ?= ../shared/data
SECONDS_EACH ?= 60
BIN := .venv/bin
OLDEST := build/oldest
CROSS := build/cross
BUILD_DOCS := $(BIN)/python -m mkdocs build
ON_EVERY_CORE := --numprocesses auto --maxprocesses 4 --dist loadfile
BUILT_FROM := pyproject.toml CMakeLists.txt $(wildcard native/*/*)
CPP_SOURCES := $(wildcard native/*/*.?pp fuzz/*.?pp portability/*.?pp)

.PHONY: demo test test-oldest test-arm cross-compile lint docs docs-update bench fuzz

demo: .venv/installed
	@mkdir -p build
	$(BIN)/tallybayes train examples/tickets.csv --label queue -o build/desk.tally
	$(BIN)/tallybayes test build/desk.tally examples/later.csv
	printf '%s\n' 'Please refund the double charge' 'The parcel never came' 'Export crashes with an error' \
		| $(BIN)/tallybayes predict build/desk.tally
	$(BIN)/tallybayes explain build/desk.tally 'I was charged twice for one invoice'

test: .venv/installed-dev
	$(BIN)/python -m pytest -q $(ON_EVERY_CORE)

# TESTS chooses some of the tests, as in `make test-oldest TESTS=tests/io`.
test-oldest: $(OLDEST)/installed
	$(OLDEST)/bin/python -m pytest -q $(ON_EVERY_CORE) $(TESTS)

test-arm:
	portability/run linux-arm

# WINDOWS_PYTHON and MACOS_PYTHON add the bindings, as portability/run describes.
cross-compile: $(CROSS)/installed
	PYTHON=$(CROSS)/bin/python ZIG="$(CROSS)/bin/python -m ziglang" ZIG_GLOBAL_CACHE_DIR=$(CURDIR)/$(CROSS)/cache \
		portability/run windows macos-arm macos-x86

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CPP_SOURCES)
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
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

fuzz: .venv/installed-dev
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

$(CROSS)/installed:
	$(PYTHON) -m venv --clear $(CROSS)
	$(CROSS)/bin/python -m pip install --quiet "ziglang>=0.17,<0.18" nanobind
	@touch $@

# Prints what a user may install, with each `name>=version` as `name==version`, and then the tools of the tests.
# The linters are left out, since they need newer libraries.
define PRINT_OLDEST_VERSIONS
import tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
extras = project["optional-dependencies"]
for names in (project["dependencies"], *(extras[extra] for extra in extras.keys() - {"dev", "docs", "bench"})):
    print("\n".join(names).replace(">=", "=="))
left_out = ("tallybayes", "clang-format", "import-linter", "mypy", "ruff")
print("\n".join(name for name in extras["dev"] if not name.startswith(left_out)))
endef
export PRINT_OLDEST_VERSIONS

# uv is quick to find versions of the tools that work with such old libraries, where pip tries each in turn.
$(OLDEST)/installed: $(BUILT_FROM)
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python -c "$$PRINT_OLDEST_VERSIONS" > $(OLDEST)/versions.txt
	$(OLDEST)/bin/python -m pip install --quiet uv
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) -r $(OLDEST)/versions.txt --editable .
	@touch $@
