PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
# The pinned versions have no wheels for some systems, such as Intel Macs and the newest Python.
INSTALL = $(PIP) --only-binary :all: --constraint constraints.txt --editable $(1) || { \
    echo "Not every pinned version has a wheel for this system. Taking the newest versions that have."; \
    $(PIP) --prefer-binary --editable $(1); }
AS_ROOT := $(shell [ "$$(id -u)" = 0 ] || echo sudo)

# The tests and benchmarks start hundreds of processes, which should not each compile the source.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo kernels test test-quick lint bench chaos image redis

demo: .venv/.installed
	$(BIN)/crowdsweep demo

# Most tests wait on other processes, so more of them run at once than there are cores.
# The libraries' own threads would then only wait for each other.
test test-quick: export OMP_NUM_THREADS = 1
test: kernels redis
	$(BIN)/pytest --quiet --numprocesses 4 --dist worksteal $(ARGS)

test-quick: kernels
	$(BIN)/pytest --quiet --numprocesses 2 --dist worksteal -m "not slow" tests/files tests/science tests/studies $(ARGS)

# Compiled first, or each of the tests' processes would compile them for itself.
kernels: .venv/.installed-dev
	$(BIN)/python -m tests.support.kernels

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict

bench: .venv/.installed-dev .venv/.installed-bench redis
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/.installed-dev redis
	$(BIN)/python -m tests.chaos $(ARGS)

image: .venv/.installed-dev redis
	$(BIN)/python -m tests.image $(ARGS)

redis:
	@command -v redis-server >/dev/null || command -v valkey-server >/dev/null || { \
	    echo "Neither redis-server nor valkey-server is on PATH. Installing Redis."; \
	    if command -v apt-get >/dev/null; then \
	        $(AS_ROOT) apt-get update -qq && $(AS_ROOT) apt-get install -y -qq redis-server; \
	    elif command -v brew >/dev/null; then brew install redis; \
	    else echo "There is neither apt nor Homebrew: install Redis or Valkey yourself." >&2; false; fi; }

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11+ is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo Installing into .venv
	@$(call INSTALL,.)
	@touch $@

.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo Installing the $* tools into .venv
	@$(call INSTALL,'.[$*]')
	@touch $@
