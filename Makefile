PYTHON ?= python3
VENV := .venv
TOOLS := $(CURDIR)/.tools
export PATH := $(CURDIR)/$(VENV)/bin:$(TOOLS)/bin:$(PATH)
# Modules are compiled when first imported, and kept: the tests start many processes.
unexport PYTHONDONTWRITEBYTECODE
# Or NumPy starts threads that spin for a tenth of a second in each of them.
export OPENBLAS_NUM_THREADS := 1
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: install demo quick test pytest test-slow test-install lint tools bench load

install: $(VENV)/installed

demo: $(VENV)/installed
	$(BIN)/schedlab compare crowded --clock real --set duration=10s

# The tests that start no process, and so need none of the real programs.
quick: $(VENV)/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --ignore tests/e2e --quiet

test:
	$(MAKE) --jobs 2 --no-print-directory pytest lint

pytest: $(VENV)/installed-dev tools
	$(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder

test-slow: $(VENV)/installed-dev tools
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m slow tests/e2e

# make test-install PYTHONS="python3.11 /opt/python/bin/python3.14"
test-install: $(VENV)/installed-dev tools
	SCHEDLAB_PYTHONS="$(PYTHONS)" $(BIN)/pytest -m clean_install tests/e2e

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

tools:
	scripts/install-tools.sh "$(TOOLS)"

bench: $(VENV)/installed-dev tools
	$(BIN)/python -m loadtest.bench $(ONLY)

# make load MODEL=shared-state SHAPE=burst USERS=40 TIME=1m
load: $(VENV)/installed-load
	$(BIN)/python -m loadtest $(if $(MODEL),--model $(MODEL)) $(if $(SCENARIO),--scenario "$(SCENARIO)") \
		$(if $(SHAPE),--shape $(SHAPE)) $(if $(USERS),--users $(USERS)) $(if $(TIME),--run-time $(TIME)) $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "schedlab needs Python 3.11 to 3.14: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

$(VENV)/installed-load: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[loadtest]'
	@touch $@ $(VENV)/installed

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	@touch $@ $(VENV)/installed
