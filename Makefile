PYTHON ?= python3
BIN := .venv/bin
BUNDLED := .venv-slicer-5.10
INSTALL := $(BIN)/uv pip install --quiet

.PHONY: demo demo-study test test-bundled lint bench validate clean

demo: .venv/installed
	$(BIN)/python examples/demo.py out/demo

demo-study: .venv/installed
	$(BIN)/python -m segment_comparison.samples.observers out/study

test: .venv/installed
	$(BIN)/pytest --numprocesses auto

# The same tests with only the libraries, and the versions, that desktop Slicer 5.10 bundles.
test-bundled: $(BUNDLED)/installed
	$(BUNDLED)/bin/pytest --numprocesses auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/peers-installed
	PYTHONPATH=Testing $(BIN)/python -m benchmarks $(ONLY)

validate: .venv/monai-installed
	PYTHONPATH=Testing $(BIN)/python -m validation

clean:
	rm -rf .venv $(BUNDLED) out

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/installed: pyproject.toml | $(BIN)/uv
	$(INSTALL) --python $(BIN)/python --editable ".[slicer,dask,dev]"
	touch $@

.venv/peers-installed: .venv/installed
	@command -v plastimatch >/dev/null || { echo "Install plastimatch first: apt-get install plastimatch"; exit 2; }
	$(INSTALL) --python $(BIN)/python --editable ".[peers]"
	touch $@

.venv/monai-installed: .venv/peers-installed
	$(BIN)/pip install --quiet torch==2.13.0 monai
	touch $@

# Without --no-deps, VTK would bring matplotlib, which Slicer lacks.
$(BUNDLED)/installed: Testing/slicer-5.10-bundled.txt | $(BIN)/uv
	$(PYTHON) -m venv --clear --without-pip $(BUNDLED)
	$(INSTALL) --python $(BUNDLED)/bin/python --no-deps --requirement $< --editable .
	$(INSTALL) --python $(BUNDLED)/bin/python pytest pytest-xdist hypothesis
	touch $@
