PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
# Each of these files says that an install is done: of feeler alone, with the site's tools, and with all tools.
PLAIN := .venv/.installed-plain
DOCS := .venv/.installed-docs
READY := .venv/.installed

.PHONY: install demo site test lowest bench bench-parameters

install: $(READY)

demo: $(PLAIN)
	$(BIN)/feeler demo -o feeler-demo

site: $(DOCS)
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadscope

lowest:
	PYTHON=$(PYTHON) .ci/lowest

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
	$(BIN)/python -m benchmarks.bags

bench-parameters: $(READY)
	$(BIN)/python -m benchmarks.parameters

$(PLAIN): EXTRAS :=
$(DOCS): EXTRAS := [docs]
$(READY): EXTRAS := [dev]
$(PLAIN) $(DOCS) $(READY): pyproject.toml constraints.txt src/feeler/__init__.py
	$(PYTHON) -m venv .venv
	$(INSTALL) ".$(EXTRAS)"
	touch $(PLAIN) $@
