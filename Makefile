PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# cuBLAS is large, and only a machine with a GPU can use it.
COMMA := ,
EXTRAS := dev$(if $(shell command -v nvidia-smi),$(COMMA)peers)
PYTEST := KERNELLAB_BACKEND=emulator $(BIN)/pytest -n 2

.PHONY: demo lab test lint install

demo: install
	$(BIN)/kernellab run 03 --solution --out out/03_transpose
	@echo "The report is out/03_transpose/report.html, and the roofline is out/03_transpose/roofline.png."

lab: install
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/jupyter lab labs $(LAB_FLAGS)

test: lint
	$(BIN)/kernellab build --check
	$(PYTEST) --dist loadscope --nbval --nbval-current-env --nbval-cell-timeout 300 labs/solutions
	$(PYTEST)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("kernellab needs Python 3.11 or later. Try: make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@
