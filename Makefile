# Needs only Python 3.11 or later. All that is installed goes into .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench campaign setup

demo: setup
	$(BIN)/passmgr opt -passes=default -print-changed -stats -disable-output examples/demo.ll

test: setup
	$(BIN)/pytest -q -n auto

lint: setup
	$(BIN)/uv sync --quiet --frozen --inexact --group lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/uv sync --quiet --frozen --inexact --group docs
	$(BIN)/mkdocs build --strict

bench: setup
	$(BIN)/uv sync --quiet --frozen --inexact --group bench
	$(BIN)/python -m benchmarks

campaign: setup
	$(BIN)/python -m campaign --release -j 2

setup: $(BIN)/uv
	$(BIN)/uv sync --quiet --frozen --inexact
	$(BIN)/python -m compileall -q passmgr plugins

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
