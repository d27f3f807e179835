# Needs only Python 3.11 or later. uv goes into .tools, and installs the locked packages into .venv.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
# The tests start hundreds of interpreters, and with this set, as in many images, each would compile our code anew.
unexport PYTHONDONTWRITEBYTECODE
# Many tests wait for a server or a timeout, so there are more processes than a small machine has cores.
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadfile
# These take most of the time: they start services, databases and browsers, or simulate many gates.
SERVICE_TESTS := tests/system tests/api tests/client tests/storage tests/render/test_page.py \
	tests/docs/commands tests/docs/test_readme.py tests/docs/test_false_passes.py

.PHONY: run test test-services test-slow gpu test-gpu lint format wheel bench

run: .venv/.for-running
	$(BIN)/genscore serve $(ARGS)

test: .venv/.for-developing
	$(PYTEST) $(addprefix --ignore=,$(SERVICE_TESTS)) $(ARGS)

test-services: .venv/.for-developing
	$(PYTEST) $(SERVICE_TESTS) $(ARGS)

test-slow: .venv/.for-developing
	$(UV) pip install --quiet --python .venv torch transformers sentence-transformers timm
	$(BIN)/pytest -m slow $(ARGS)

# The two builds of onnxruntime overwrite each other, so the GPU's gets an environment of its own.
gpu: $(UV)
	UV_PROJECT_ENVIRONMENT=.venv-gpu $(UV) sync --frozen --inexact --compile-bytecode --python $(PYTHON) --no-install-package onnxruntime
	$(UV) pip install --python .venv-gpu 'onnxruntime-gpu[cuda,cudnn]==1.32.*'

test-gpu: gpu
	.venv-gpu/bin/pytest -m gpu $(ARGS)

lint: .venv/.for-developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.for-developing
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

wheel: $(UV)
	$(UV) build --wheel --clear

bench: .venv/.for-developing .tools/mlflow/.installed .tools/1.0.0/.venv
	$(BIN)/python -m benchmarks.speed $(ARGS)
ifndef ARGS
	for each in text embedding ranking masks reading 'slices speed' workers; do $(BIN)/python -m benchmarks.$$each || exit; done
endif

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet 'uv>=0.13,<0.14'

.venv/.for-running: pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --inexact --no-dev --compile-bytecode --python $(PYTHON)
	touch $@

.venv/.for-developing: pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --inexact --compile-bytecode --python $(PYTHON)
	touch $@

# MLflow and the benchmark's peers live apart, so that nothing of ours can come to depend on them.
.tools/mlflow/.installed: | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .tools/mlflow
	$(UV) pip install --quiet --compile-bytecode --python .tools/mlflow 'mlflow==3.18.*' onnx onnxruntime skl2onnx 'scikit-learn==1.9.*'
	touch $@

# The release that the benchmark of small jobs compares with.
.tools/1.0.0/.venv: | $(UV)
	mkdir -p $(@D)
	git archive 3e21c69 | tar -x -C $(@D)
	$(UV) sync --quiet --project $(@D) --frozen --no-dev --compile-bytecode --python $(PYTHON)
