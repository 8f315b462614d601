PYTHON ?= python3
BIN := .venv/bin
FOLDERS := analyses models processors simulation stats workflow
INSTALLED := .venv/installed

.PHONY: demo test lint bench install

demo: $(INSTALLED)
	$(BIN)/rarefind demo --out results

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

# mypy and import-linter need the installed shape, in which the folders lie under one name.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint && mkdir -p build/lint && cp -R interface build/lint/rarefind
	cp -R $(FOLDERS) build/lint/rarefind/
	MYPYPATH=build/lint $(BIN)/mypy -p rarefind
	PYTHONPATH=build/lint $(BIN)/lint-imports --no-cache

# weaver-core's network needs only PyTorch, so it goes beside the environment, without dependencies.
# ROOT comes from conda-forge. Without micromamba, its peer is left out.
bench: WEAVER := weaver-core==0.5.5
bench: export RAREFIND_ROOT ?= $(CURDIR)/build/root
bench: $(INSTALLED)
	$(BIN)/pip install --quiet --only-binary :all: -r benchmarks/requirements.txt -c requirements.txt
	$(BIN)/python benchmarks/jets.py
	$(BIN)/python benchmarks/features.py
	$(BIN)/python benchmarks/workers.py
	$(BIN)/python benchmarks/simulate.py
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/svfit.py
	$(BIN)/python benchmarks/limits.py
	$(BIN)/python benchmarks/tags.py
	$(BIN)/python benchmarks/training.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/pip install --quiet --only-binary :all: --no-deps --upgrade --target build/peers $(WEAVER)
	PYTHONPATH=build/peers $(BIN)/python benchmarks/transformer.py
	PYTHONPATH=build/peers $(BIN)/python benchmarks/ensemble.py
	-test -d $(RAREFIND_ROOT) || micromamba create -y -q -p $(RAREFIND_ROOT) -c conda-forge root_base=6.40
	$(BIN)/python -m benchmarks.declared.event_files
	$(BIN)/python -m benchmarks.declared.queries
	$(BIN)/python -m benchmarks.declared.analysis
	$(BIN)/python -m benchmarks.declared.command
	$(BIN)/python -m benchmarks.declared.workers

install: $(INSTALLED)

$(INSTALLED): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --only-binary :all: -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q interface $(FOLDERS)
	touch $@
