PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# The tests start hundreds of processes, which should not each compile the source.
PYTEST := PYTHONDONTWRITEBYTECODE= OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q
PARALLEL := -n auto --maxprocesses 4 --dist worksteal

.PHONY: softmax test oldest test-all lint pages conformance deep torch reports sweeps suites upstream mutants backward-mutants triggers verdicts huge outside training-sizes triton liger models cortex-m libraries browser cuda-simulate cuda-assemble benchmark tree clean

softmax: $(VENV)/.core tree
	$(BIN)/opgold check op softmax

# A test that needs a missing compiler or system package is skipped, and says how to install it. Under CI=true it runs.
test: $(VENV)/.dev
	$(PYTEST) $(PARALLEL) --sample

lint: $(VENV)/.dev tree
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.tree $(BIN)/lint-imports

pages: $(VENV)/.dev
	$(BIN)/python tests/support/generated_pages.py

# The targets from here to `benchmark` take too long for CI, or need more than it installs.
test-all: $(VENV)/.dev
	$(PYTEST) $(PARALLEL)

# A smoke test, with each package at the lowest version that pyproject.toml allows. Python 3.11 has wheels for them.
OLDEST := $(VENV)/oldest
oldest: $(OLDEST)/.installed
	$(OLDEST)/bin/pytest -q tests/api/test_smoke.py \
	    tests/fast/cuda/test_assembly.py -k "smoke or hot_kernels and sm_90"

$(OLDEST)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	$(PYTHON) tests/support/lowest_versions.py >$(OLDEST)/lowest.txt
	$(OLDEST)/bin/pip install -q -r $(OLDEST)/lowest.txt -e . hypothesis pytest
	touch $@

conformance: $(VENV)/.dev
	$(BIN)/opgold check all --backend cpu --backend exact --backend reference --require-all

# It takes hours, so each family's and dialect's result is kept until the source changes.
DEEP := $(patsubst spec/ops/%.yaml,build/deep/family-%.json,$(sort $(wildcard spec/ops/*.yaml)))
DIALECTS := $(basename $(wildcard spec/dialects/*.yaml)) $(patsubst %/,%,$(dir $(wildcard spec/dialects/*/*.yaml)))
DEEP += $(patsubst spec/dialects/%,build/deep/dialect-%.json,$(sort $(DIALECTS)))
deep: $(DEEP)
	$(BIN)/opgold report $^ --markdown build/conformance-cpu-deep.md

build/deep/%.json: $(shell find spec reference fast oracle -name '*.py' -o -name '*.yaml') | $(VENV)/.core
	mkdir -p $(@D)
	$(BIN)/opgold check $(subst -, ,$*) --backend cpu --depth deep --require-all --json $(@D)/$*.last
	mv $(@D)/$*.last $@

torch: $(VENV)/.dev
	$(PYTEST) $(PARALLEL) tests/ops/test_peers.py --depth standard --every-dtype

# All of reports/ that needs neither a GPU nor a quiet machine.
reports: suites mutants triggers verdicts sweeps cuda-simulate pages
	$(BIN)/opgold check all --grad --backend cpu --require-all --seed 23 --shard 1/8 --markdown reports/conformance-cpu.md
	PYTHONPATH=tests:tests/support $(BIN)/python -m peers reports
	$(PYTEST) $(PARALLEL) tests/ops/test_peers.py -k autograd --depth standard

sweeps: $(VENV)/.dev
	for op in exp tanh; do $(BIN)/opgold sweep $$op --dtype f32 --backend cpu >reports/sweep-$$op.txt || exit; done

suites: $(VENV)/.dev
	PYTHONPATH=tests $(BIN)/python -m suites reports/suites.md
	PYTHONPATH=tests $(BIN)/python -m suites reports/suite-gradients.md --gradients

# BURN and TENFERRO are checkouts of the two projects. TENFERRO may also be cargo's copy of the crate tenferro-cpu.
upstream: $(VENV)/.core
	$(BIN)/pip install -q tree-sitter==0.26.1 tree-sitter-rust==0.24.2
	PYTHONPATH=tests $(BIN)/python -m upstream reports/upstream.md --burn "$(BURN)" --tenferro "$(TENFERRO)"

MUTANTS := PYTHONPATH=tests:tests/support $(BIN)/python -m mutants reports/mutants.md
mutants: backward-mutants
	$(MUTANTS) --only conjunctions --only single-faults --count 500 --seed 2701

backward-mutants: $(VENV)/.dev
	$(MUTANTS) --only backward

triggers: $(VENV)/.dev
	PYTHONPATH=tests:tests/support $(BIN)/python -m triggers reports/triggers.md --seed 7207

# The results that it judges are kept in build/verdicts, and take 2 GB.
verdicts: $(VENV)/.dev
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 PYTHONPATH=tests:tests/support \
	    $(BIN)/python -m verdicts reports/verdicts.md --seed 1906 --jobs 2

# It needs 18 GB of free memory.
huge: $(VENV)/.dev
	OPGOLD_TEST_HUGE=1 $(PYTEST) tests/oracle/running/test_true_size.py

outside: $(VENV)/.dev
	$(BIN)/pip install -q transformers==5.27.1 gguf==0.19.0
	$(BIN)/pip install -q --no-deps torchaudio==2.11.1 torchao==0.18.0 ai-edge-litert==2.4.1 flatbuffers
	$(BIN)/pip install -q --no-deps flashinfer-python==0.7.8.post1 liger-kernel==0.8.7 triton==3.9.0
	$(PYTEST) tests/outside

# Triton's interpreter runs the example kernels on the CPU.
triton: $(VENV)/.dev
	$(BIN)/pip install -q --no-deps triton==3.9.0
	TRITON_INTERPRET=1 $(PYTEST) examples/triton

# The backward passes of a transformer's layers, at the sizes of a training run.
training-sizes: $(VENV)/.dev
	OPGOLD_TEST_SIZES=training $(PYTEST) tests/gradients/test_layers.py -k small_error

# MLX compiles some of its kernels with g++.
libraries: $(VENV)/.dev
	$(BIN)/pip install -q 'mlx[cpu]==0.32.5' candle-nn==0.4.2 rstsr-faer-py==0.10.0
	PYTHONPATH=tests:tests/support $(BIN)/python -m peers reports --peer mlx --peer candle --peer rstsr

# Needs Debian's gcc-arm-none-eabi and qemu-system-arm.
cortex-m: $(VENV)/.dev
	OPGOLD_TEST_CORTEX_M=1 $(PYTEST) -s tests/oracle/goldens/test_core.py -k "qemu or 16_kb"

# Liger's kernels on that interpreter, against the modules of transformers that they replace.
liger: $(VENV)/.dev
	$(BIN)/pip install -q transformers==5.27.1
	$(BIN)/pip install -q --no-deps triton==3.9.0 liger-kernel==0.8.7
	TRITON_INTERPRET=1 $(PYTEST) examples/liger

# It downloads three models from Hugging Face, 700 MB in all.
models: $(VENV)/.dev
	$(BIN)/pip install -q transformers==5.27.1
	OPENBLAS_NUM_THREADS=1 $(BIN)/python benchmarks/models.py reports/models.md

# Needs Debian's chromium and chromium-driver.
browser: $(VENV)/.dev
	$(BIN)/pip install -q selenium
	OPGOLD_TEST_BROWSER=1 $(PYTEST) tests/oracle/reports/test_browser.py

# The simulator is slow, so each op gets f32, or else the dtypes that it has in its place.
# The report says that the kernels compile too, so they are assembled first.
SIMULATE := NUMBA_ENABLE_CUDASIM=1 $(BIN)/opgold check --backend cuda --depth quick --timeout 300
cuda-simulate: cuda-assemble
	mkdir -p build/simulated
	$(SIMULATE) all --dtype f32 --json build/simulated/floats.json
	$(SIMULATE) family logic --dtype i32 --json build/simulated/integers.json
	$(SIMULATE) dialect burn --dtype i32 --json build/simulated/burn.json
	$(SIMULATE) op imag one_hot bincount --json build/simulated/others.json
	$(BIN)/opgold report build/simulated/*.json --markdown reports/conformance-cuda.md
	echo '- For this report the kernels were simulated and compiled, not run on a GPU.' >>reports/conformance-cuda.md

cuda-assemble: $(VENV)/.dev
	OPGOLD_TEST_DEPTH=standard $(PYTEST) $(PARALLEL) tests/fast/cuda/test_assembly.py

benchmark: $(VENV)/.dev
	$(BIN)/python benchmarks/on_cpu.py reports/benchmark-cpu.md
	$(BIN)/python benchmarks/on_cpu.py --backward reports/benchmark-backward.md
	$(BIN)/python benchmarks/checks.py reports/benchmark-checks.md --against 2fd1e07
	$(BIN)/python benchmarks/exchange.py reports/benchmark-exchange.md
	$(BIN)/python benchmarks/programs.py reports/benchmark-programs.md
	$(BIN)/python benchmarks/memory.py reports/benchmark-judging.md

# mypy, import-linter and editors cannot follow pyproject.toml's package-dir, so they get the installed layout as links.
tree:
	@rm -rf .tree && mkdir -p .tree/opgold
	@cd .tree/opgold && ln -s ../../api/[a-z_]* $(addprefix ../../,spec reference fast oracle) .

$(VENV)/.core: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

# The tests compare with these releases of the peers, and record their differences.
$(VENV)/.dev: $(VENV)/.core
	$(BIN)/pip install -q --no-compile -e '.[dev,peers,cuda,cluster]' torch==2.13.0 onnx==1.24.0 onnxruntime==1.32.0 jax==0.10.2
	touch $@

clean:
	rm -rf $(VENV) .tree build dist *.egg-info
