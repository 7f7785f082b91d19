PYTHON ?= python3
BIN := .venv/bin
unexport PYTHONDONTWRITEBYTECODE
export ISOWARP_DATA ?= $(CURDIR)/isowarp-data
# Both runs of the tests use one cache, so the second compiles nothing.
JAX_COMPILATION_CACHE_DIR ?= $(CURDIR)/.pytest_cache/compiled
# Three processes keep two cores busy, since many tests wait for a browser or a worker.
PYTEST := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 JAX_COMPILATION_CACHE_DIR="$(JAX_COMPILATION_CACHE_DIR)" $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

.PHONY: setup run test test-embedded test-postgresql lint benchmark

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

run: setup
	$(BIN)/isowarp demo

test: test-embedded test-postgresql

test-embedded: setup
	$(PYTEST)

# It starts a PostgreSQL and a Redis of its own. tests/support/backend.py says what it leaves out, and why.
test-postgresql: setup
	$(PYTEST) --backend postgresql

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: setup
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[benchmarks]"
	$(BIN)/python benchmarks/registration.py
