PYTHON ?= python3
BIN := .venv/bin
# Hydra overrides, as in: make reproduce ARGS="budget=smoke"
ARGS ?=
# On Linux, TORCH=cpu installs torch without its several GB of CUDA packages.
TORCH ?=

.PHONY: reproduce dashboard verdicts docs tutorials test pytest lint bench install lock

reproduce: install
	$(BIN)/bayes-ood reproduce $(ARGS)

dashboard: install
	$(BIN)/bayes-ood dashboard $(ARGS)

# The manual's page is from budget=overnight. RUN names the reproduction's folder, and by default the latest.
RUN ?= $(lastword $(sort $(wildcard outputs/runs/*_reproduce)))
verdicts: install
	$(BIN)/python docs/copy_verdicts.py "$(RUN)"

docs: install
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# Runs each tutorial as a notebook, and writes its page with the outputs and pictures.
tutorials: install
	rm -rf docs/tutorials/*_files
	cd docs/tutorials && export PATH="$(CURDIR)/$(BIN):$$PATH" PYTHONWARNINGS="ignore:IProgress" \
	&& for script in *.py; do \
		jupytext --quiet --to ipynb --set-kernel python3 --output - $$script \
		| jupyter nbconvert --log-level WARN --stdin --execute --to markdown --output $${script%.py} || exit 1; \
	done; rm -f *.safetensors

test: lint docs pytest

pytest: install
	BAYES_OOD_OFFLINE=1 OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n 2 --dist loadgroup $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/peers-installed
	BAYES_OOD_OFFLINE=1 $(BIN)/python -m tests.benchmarks $(ARGS)

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
ifeq ($(TORCH),cpu)
	$(BIN)/pip install --quiet --no-deps -c requirements.lock --index-url https://download.pytorch.org/whl/cpu torch
else ifneq ($(TORCH),)
	$(error TORCH must be cpu, or left out)
endif
	$(BIN)/pip install --quiet -c requirements.lock -e ".[dev]"
	touch $@

.venv/peers-installed: .venv/installed tests/benchmarks/requirements.txt
	$(BIN)/pip install --quiet -c requirements.lock -r tests/benchmarks/requirements.txt
	@# A peer brings it unasked. It does not load beside a CPU build of torch, and transformers would try.
	$(BIN)/pip uninstall --quiet --yes torchvision
	touch $@

# Resolves afresh in an environment of its own. The pin keeps pip on the tested torch.
lock:
	$(PYTHON) -m venv --clear .venv-lock
	.venv-lock/bin/pip install --quiet torch==2.13.0 -e ".[dev]"
	.venv-lock/bin/pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements.lock
	rm -r .venv-lock
