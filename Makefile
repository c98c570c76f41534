PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
DEMO = $(BIN)/bittern demo $(if $(AUDIO),--audio "$(AUDIO)" --data demo/own,--data demo/generated)

.PHONY: demo test lint test-arm

demo: .venv/base.installed
	$(DEMO) --once
	@if [ -t 0 ]; then echo 'Serving the dashboard until Ctrl-C.'; $(DEMO); \
	else echo 'For the dashboard, run `make demo` in a terminal.'; fi

test: .venv/dev.installed
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-arm: .venv/dev.installed
	$(BIN)/python -m tools.arm

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[$*]'
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
