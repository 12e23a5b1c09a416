BACKEND ?= numpy
VENV    := .venv
BIN     := $(VENV)/bin
CUDA    := $(if $(wildcard $(VENV)/with-*13),13,12)

# The Python of .python-version, or else python3. That one is looked up outside this folder,
# because pyenv's python3 would obey .python-version here, and fail.
WANTED  := $(shell cat .python-version)
WHERE   := -c 'import sys; print(sys.executable)' 2>/dev/null
ifndef PYTHON
PYTHON  := "$(shell python$(WANTED) $(WHERE) || (cd .. && python3 $(WHERE)) || echo python3)"
endif
IS_NEW  := import sys; print(sys.version_info >= tuple(map(int, "$(WANTED)".split("."))))
ifneq ($(shell $(PYTHON) -c '$(IS_NEW)' 2>/dev/null),True)
$(error atrbm needs Python $(WANTED) or later (tried $(PYTHON)); install it, or pass PYTHON=/path/to/python)
endif

# The environment is rebuilt if another Python made it, or if it holds the other CUDA.
ifneq ($(shell $(PYTHON) -VV),$(shell $(BIN)/python -VV 2>/dev/null))
STALE   := rebuild
endif
RUN     := $(VENV)/with-base
ifeq ($(BACKEND),cupy)
$(if $(filter 12 13,$(CUDA)),,$(error CUDA must be 12 or 13))
RUN     := $(VENV)/with-gpu$(filter 13,$(CUDA))
OTHER   := $(if $(filter 13,$(CUDA)),with-gpu with-cuda,with-gpu13 with-cuda13)
STALE   += $(if $(wildcard $(addprefix $(VENV)/,$(OTHER))),rebuild)
endif

.PHONY: paper all install test quick lint bench notebooks rebuild
.DELETE_ON_ERROR:

paper: $(RUN)  # Tables II-III and Figs. 1-4
	$(BIN)/atrbm reproduce --out figures --backend $(BACKEND) $(ARGS)

all: $(RUN)  # the paper, the verdicts and notebooks 08-10
	$(BIN)/atrbm reproduce --all --out figures --backend $(BACKEND) $(ARGS)

install: $(RUN)

# The notebooks fill every core, and leave the results that test_committed.py checks.
test: $(RUN) $(VENV)/with-test
	$(BIN)/pytest --nbval --numprocesses 2 --dist loadfile tests --ignore tests/test_committed.py
	$(BIN)/pytest --nbval notebooks tests/test_committed.py

quick: $(RUN) $(VENV)/with-test  # the tests that take about a minute together
	$(BIN)/pytest -m "not slow" tests

lint: $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(RUN) $(VENV)/with-test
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

$(VENV)/pyvenv.cfg: $(STALE)
	$(PYTHON) -m venv --clear $(VENV)

$(VENV)/with-%: pyproject.toml constraints.txt $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".$(if $(filter-out base,$*),[$*])"
	touch $@
