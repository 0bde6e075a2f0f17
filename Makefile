PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test campaign installs mutants lint docs check-site bench interval-coverage clean

demo: $(VENV)/.has-core
	$(BIN)/python examples/sis_epidemic.py $(VENV)/sis-1000.json
	$(BIN)/yaglom analyze $(VENV)/sis-1000.json --start 1

test: lint
	$(BIN)/pytest -q -n auto --maxprocesses 4

campaign: $(VENV)/.has-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m tests.campaign $(OPTIONS)

installs: | $(BIN)/python
	$(BIN)/python -m pip install -q uv
	PATH="$(abspath $(BIN)):$$PATH" tests/campaign/installs.sh $(PYTHON)

mutants: $(VENV)/.has-test
	$(BIN)/python -m tests.mutation $(OPTIONS)

lint: $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.has-docs
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/sphinx-build -q -W --keep-going -b html docs docs/_build/html

check-site: docs $(VENV)/.has-browser
	$(BIN)/python docs/check_site.py docs/_build/html

# particles 0.4 asks for numpy<2, but the parts that are timed run on numpy 2. It also ships a
# top-level `tests`, so it gets a folder of its own.
bench: $(VENV)/.has-bench
	$(BIN)/python -m pip install -q --no-deps --upgrade --target $(VENV)/peers particles==0.4 joblib
	for script in $(filter-out %/interval_coverage.py,$(wildcard benchmarks/*.py)); do \
		PYTHONPATH=$(VENV)/peers $(BIN)/python $$script || exit; done

interval-coverage: $(VENV)/.has-core
	$(BIN)/python benchmarks/interval_coverage.py

clean:
	rm -rf $(VENV) docs/_build

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
