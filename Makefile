# Every target sets up .venv first, with no more than it needs.
#   make run [PORT=8000] [ARGS='--data saves/1']    serve the bundled world
#   make test [ARGS='tests/sql -x']
#   make test-slow                                  the tests that take seconds each, which `make test` leaves out
#   make test-cluster                               regions on Ray, in a network namespace with only loopback
#   make soak [SECONDS=60] [SEED=1]                 run the crash simulator
#   make lint
#   make bench [ARGS=...]

PORT ?= 8000
SECONDS := 60
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable
# Tests import little of what these hold, and compile that as they go.
INSTALL_TOOLS := $(subst --editable,--no-compile --editable,$(INSTALL))
# Tests start hundreds of processes, and without bytecode each would compile the package again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile
NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
# The first that is new enough: a system's python3 is often older than another that it has.
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$name $(NEW_ENOUGH) 2>/dev/null && echo $$name && exit; done; echo python3)

.PHONY: run test test-slow test-cluster soak lint bench
.NOTPARALLEL:

run: .venv/installed
	@exec $(BIN)/worldstore serve --port $(PORT) $(ARGS)

test: .venv/installed-test
	$(PYTEST) -m 'not slow and not ray' $(ARGS)

test-slow: .venv/installed-test
	$(PYTEST) -m slow $(ARGS)

test-cluster: .venv/installed-cluster
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m tests.cluster.isolation $(BIN)/python -m pytest $(or $(ARGS),tests/cluster)

soak: .venv/installed
	$(BIN)/python -m tests.simulator --seconds $(SECONDS) $(if $(SEED),--seed $(SEED))

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-test
	$(BIN)/python -m benchmarks $(ARGS)

# pip is the last thing that venv makes, so an attempt that failed half way is made again.
$(BIN)/pip:
	@$(PYTHON) $(NEW_ENOUGH) 2>/dev/null || { \
		echo "worldstore needs Python 3.11 or newer, and $(PYTHON) is $$($(PYTHON) --version 2>&1 | grep '^Python' || echo missing)."; \
		echo "Install one, or name it: make $(MAKECMDGOALS) PYTHON=/path/to/python3.11"; exit 1; } >&2
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/installed-test: pyproject.toml | $(BIN)/pip
	$(INSTALL_TOOLS) '.[test]'
	@touch .venv/installed $@

.venv/installed-cluster: pyproject.toml | $(BIN)/pip
	$(INSTALL_TOOLS) '.[cluster,test]' 'ray[data]' 'fsspec[http]'
	@touch .venv/installed .venv/installed-test $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(INSTALL_TOOLS) '.[dev]'
	@touch .venv/installed .venv/installed-test $@
