PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

# Inputs of bench, experiments and the general model.
DATA ?= tfrecords
PHOTOS ?=
CAPTIONS ?=
FLAGS ?=
PRECISION ?= auto
PEER ?=
PEER_PYTHON ?=

.PHONY: install demo test test-slow lint bench experiments general-model lock

install: $(INSTALLED)

$(INSTALLED): setup.py requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		--constraint requirements.lock --editable '.[demo,dev,parse,ray,teacher,ui]'
	touch $@

demo: install
	$(BIN)/python examples/demo.py

test: install
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder -m "not slow"

test-slow: install
	$(BIN)/pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: install
	$(BIN)/python -m benchmarks --data "$(DATA)" --photos "$(PHOTOS)" --references "$(CAPTIONS)" \
		--peer "$(PEER)" --peer-python "$(PEER_PYTHON)" $(FLAGS)

experiments: install
	$(BIN)/python -m experiments.compare --data "$(DATA)"

general-model: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps 'tokenizers<1'
	$(BIN)/python -m experiments.described.gather --captions "$(CAPTIONS)" --images "$(PHOTOS)"
	$(BIN)/python -m experiments.general --captions "$(CAPTIONS)" --images "$(PHOTOS)" \
		--precision "$(PRECISION)" $(FLAGS)

lock: install
	$(BIN)/uv pip compile --quiet --all-extras --no-header --no-annotate setup.py -o requirements.lock
