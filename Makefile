PYTHON ?= python3
UV ?= uv
BIN := .venv/bin
INSTALLED := .venv/.installed
# With that variable set, each process would rewrite the assertions of every test and plugin again.
PYTEST := env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest

.PHONY: install demo test test-fast lint crds bench lock harness-locks prices

install: $(INSTALLED)

demo: $(INSTALLED)
	@$(BIN)/omc demo

# Each of the many processes would compile the source again where PYTHONDONTWRITEBYTECODE is set.
.PHONY: bytecode
bytecode: $(INSTALLED)
	@$(BIN)/python -m compileall -q operator

# tests/scheduling.py gives the system tests to two of the three processes.
test: bytecode
	$(PYTEST) --numprocesses 3 --dist loadfile --cov --cov-report= $(ARGS)
	@echo "Coverage, without the processes that tests start: $$($(BIN)/coverage report --format=total)% of lines."
	@echo "For each file, run: $(BIN)/coverage report"

test-fast: bytecode
	$(PYTEST) --numprocesses 2 --dist loadgroup tests/unit $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m godotz.api.crd --check crds
	$(BIN)/python -m godotz.api.editor_schemas --check schemas
	$(BIN)/python -m godotz.api.reference --check docs/reference
	$(BIN)/python console/build.py --check

crds: $(INSTALLED)
	$(BIN)/python -m godotz.api.crd crds
	$(BIN)/python -m godotz.api.editor_schemas schemas
	$(BIN)/python -m godotz.api.reference docs/reference
	$(BIN)/python manifests/render.py

# After a change in console/. It fetches Node, and the build that it writes is committed.
.PHONY: console
console: $(INSTALLED)
	$(BIN)/python console/build.py

# After a change to the chart, crds/, policies/ or manifests/monitoring.
.PHONY: manifests
manifests: $(INSTALLED)
	$(BIN)/python manifests/render.py

bench: bytecode
	$(BIN)/python -m bench $(ARGS)

# MINUTES, FAULTS and SEED are settable. See docs/soak.md.
.PHONY: soak
soak: bytecode
	$(BIN)/python -m bench.soak

# After a change to the pinned LiteLLM.
prices: $(INSTALLED)
	$(BIN)/python -m godotz.routing.price_snapshot

# Needs uv. Versions that are already locked stay.
lock:
	$(UV) pip compile -q pyproject.toml --extra all --extra dev --universal --python-version 3.11.5 \
		--generate-hashes --no-annotate --no-header -o requirements.lock

# After a change to a preset's packages. ARGS names the presets; the default is all.
harness-locks: $(INSTALLED)
	$(BIN)/python -m godotz.harnesses.update_locks $(ARGS)

$(INSTALLED): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11, 5) <= sys.version_info < (3, 15))' \
		|| { echo "godotz needs Python 3.11.5 to 3.14. Name one with: make PYTHON=python3.12"; exit 1; }
	@$(PYTHON) -m venv .venv \
		|| { echo "This Python cannot make a virtual environment. On Debian and Ubuntu: apt install python3-venv"; exit 1; }
	@echo "Installing the locked Python packages into .venv"
	@$(BIN)/pip install --quiet --disable-pip-version-check --require-hashes --no-deps -r requirements.lock
	@$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation -e .
	@touch $@
