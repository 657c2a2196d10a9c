PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# cuBLAS is large, and only a machine with a GPU can use it.
COMMA := ,
EXTRAS := dev,triton$(if $(shell command -v nvidia-smi),$(COMMA)peers)
# The tests start hundreds of processes on two workers: each should find its bytecode, and use one core.
# glibc should keep the emulator's arrays from one wave of blocks to the next.
PYTEST := MALLOC_TRIM_THRESHOLD_=268435456 MALLOC_MMAP_THRESHOLD_=33554432 \
	PYTHONDONTWRITEBYTECODE= OPENBLAS_NUM_THREADS=1 KERNELLAB_BACKEND=emulator $(BIN)/pytest -n 2
QUICK_TESTS := $(patsubst %,tests/engine/test_%.py,arguments docs judge layers plan_steps tracing) \
	$(patsubst %,tests/emulator/test_%.py,faults plans)

.PHONY: demo lab test notebooks quick lint install

demo: install
	$(BIN)/kernellab run 03 --solution --out out/03_transpose
	@echo "The report is out/03_transpose/report.html, and the roofline is out/03_transpose/roofline.png."

lab: install
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/jupyter lab labs $(LAB_FLAGS)

test: install
	$(MAKE) --jobs 2 lint notebooks
	$(PYTEST) --dist loadgroup

notebooks: install
	$(BIN)/kernellab build --check
	$(PYTEST) --dist loadscope --nbval --nbval-current-env --nbval-cell-timeout 300 labs/solutions

# The engine's fast tests, and lab 03 from its kernels to its notebook.
quick: lint
	$(BIN)/kernellab build --check
	$(PYTEST) -m "not slow" $(QUICK_TESTS)
	$(PYTEST) --dist loadscope --nbval --nbval-current-env labs/solutions/03_transpose.ipynb tests/labs/test_every_lab.py -k 03_transpose

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt $(wildcard labextension/*.json labextension/static/*)
	@$(PYTHON) -c 'import sys; sys.exit("kernellab needs Python 3.11 or later. Try: make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@
