PYTHON  ?= python3
BACKEND ?= numpy
BIN     := .venv/bin
RUN     := $(if $(filter cupy,$(BACKEND)),.venv/with-gpu,.venv/with-base)

.PHONY: paper all install test quick lint bench notebooks

paper: $(RUN)  # Tables II-III and Figs. 1-4
	$(BIN)/atrbm reproduce --out figures --backend $(BACKEND) $(ARGS)

all: $(RUN)  # the paper, the verdicts and notebooks 08-10
	$(BIN)/atrbm reproduce --all --out figures --backend $(BACKEND) $(ARGS)

install: $(RUN)

# The notebooks fill every core, and leave the results that test_committed.py checks.
test: $(RUN) .venv/with-test
	$(BIN)/pytest --nbval --numprocesses 2 --dist loadfile tests --ignore tests/test_committed.py
	$(BIN)/pytest --nbval notebooks tests/test_committed.py

quick: $(RUN) .venv/with-test  # the tests that take about a minute together
	$(BIN)/pytest -m "not slow" tests

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(RUN) .venv/with-test
	$(BIN)/python benchmarks/fit_many.py
	$(BIN)/python benchmarks/fit_many_gpu.py
	$(BIN)/python benchmarks/experiments.py
	$(BIN)/python benchmarks/collaborative.py speed
	$(BIN)/python benchmarks/collaborative.py growth
	$(BIN)/python benchmarks/search.py
	$(BIN)/python benchmarks/amazon.py generate results/generated
	$(BIN)/python benchmarks/amazon.py time results/generated
	$(BIN)/python benchmarks/waits.py neural --runs 4
	$(BIN)/python benchmarks/waits.py tags --users random:24 --runs 2
	$(BIN)/python benchmarks/waits.py light --users random:200 --runs 2
	$(BIN)/python benchmarks/waits.py results/generated

notebooks: all  # after a change of results: refresh every committed copy of them
	$(BIN)/python tools/refresh.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".$(if $(filter-out base,$*),[$*])"
	touch $@
