PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: softmax test lint tree conformance torch benchmark clean

softmax: $(VENV)/.core
	$(BIN)/opgold check op softmax

test: $(VENV)/.dev
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.dev tree
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.tree $(BIN)/lint-imports

# Every op at standard depth, which takes too long for CI.
conformance: $(VENV)/.dev
	$(BIN)/opgold check all --backend cpu --backend exact --require-all

torch: $(VENV)/.dev
	OPGOLD_TEST_DEPTH=standard $(BIN)/pytest -q tests/oracle/test_torch.py

benchmark: $(VENV)/.dev
	$(BIN)/python benchmarks/on_cpu.py reports/benchmark-cpu.md

# mypy, import-linter and editors cannot follow pyproject.toml's package-dir, so they get the installed layout as links.
tree:
	rm -rf .tree && mkdir -p .tree/opgold
	ln -s $(CURDIR)/api/[a-z_]* $(addprefix $(CURDIR)/,spec reference fast oracle) .tree/opgold/

$(VENV)/.core: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

# The tests compare with this release of PyTorch, and record its faults.
$(VENV)/.dev: $(VENV)/.core
	$(BIN)/pip install -q -e '.[dev,peers,cuda]' torch==2.13.0
	touch $@

clean:
	rm -rf $(VENV) .tree build dist *.egg-info
