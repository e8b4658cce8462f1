PYTHON ?= python3
BIN = .venv/bin
CORE = tests/growth tests/learners/test_cart.py tests/learners/test_id3.py
export TRINO_HOME ?= $(CURDIR)/.venv/trino/opt/trino-server

.PHONY: demo quick test lint wheel bench lock warehouse sql docs

demo: .venv/core  ## Ask real data which loans go bad.
	$(BIN)/sqlsplit fit warehouse/seeds/loans.csv --target risk --positive bad --max-depth 2

warehouse: .venv/dbt  ## Build and test the example dbt project.
	cd warehouse && ../$(BIN)/dbt deps && ../$(BIN)/dbt build

sql: .venv/core  ## Write the generated files in sql/ again.
	$(BIN)/python -m sqlsplit.macros sql

docs: .venv/test  ## Write the examples' current output into the manual.
	UPDATE_DOCS=1 $(BIN)/pytest tests/test_docs.py $(ARGS)

quick: .venv/test  ## Run the core's tests on DuckDB.
	$(BIN)/pytest --numprocesses 2 -k "not (postgres or spark or batches or defaults)" $(CORE) $(ARGS)

test: .venv/test  ## Run the tests. After `make .venv/engines .venv/trino` they include the other engines.
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: .venv/lint  ## Check style, types and the direction of imports.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

wheel: .venv/lint  ## Build the wheel, and run the main job from it outside the checkout.
	.ci/check-wheel $(BIN)/python

bench: .venv/bench  ## Time sqlsplit beside its peers. ARGS="--help" lists the choices.
	$(BIN)/python -m tests.benchmarks $(ARGS)

lock:  ## Pin every dependency again. This needs uv.
	uv pip compile --quiet --all-extras --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml -o requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/trino:  ## Install a Trino server for the tests. This needs micromamba.
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge trino-server || { rm -rf $@; exit 1; }

# One run of pip for all the extras is much quicker than one for each.
.venv/everything: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable ".[test,engines,lint,bench]"
	touch $@ .venv/test .venv/engines .venv/lint .venv/bench

# Each of these files records that an extra is installed.
.venv/core .venv/dbt .venv/test .venv/engines .venv/lint .venv/bench: .venv/%: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable ".$(if $(filter core,$*),,[$*])"
	touch $@
