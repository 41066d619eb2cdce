PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.kernels-current

.PHONY: install demo test bench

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
	$(BIN)/python -m benchmarks.separation
	$(BIN)/python -m benchmarks.locating
	$(BIN)/python -m benchmarks.live

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Numba's cache does not notice a change in a function that a kernel takes from another file.
$(READY): .venv/.installed $(shell grep -rlE --include='*.py' 'feeler.compiled|import numba' src) src/feeler/sensing/sample.py
	find src -name '*.nb[ic]' -delete
	touch $@
