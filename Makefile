PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: install demo test bench bench-parameters

install: $(READY)

demo: $(READY)
	$(BIN)/feeler demo -o feeler-demo

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadscope

bench: $(READY)
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.accuracy
	$(BIN)/python -m benchmarks.production
	$(BIN)/python -m benchmarks.separation
	$(BIN)/python -m benchmarks.clamping
	$(BIN)/python -m benchmarks.cell
	$(BIN)/python -m benchmarks.locating
	$(BIN)/python -m benchmarks.live
	$(BIN)/python -m benchmarks.station

bench-parameters: $(READY)
	$(BIN)/python -m benchmarks.parameters

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
