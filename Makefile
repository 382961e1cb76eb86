PYTHON ?= python3
# The upgrade test runs the last release on it.
RELEASED_PYTHON ?= /usr/bin/python3
RELEASED := 8e5b47e
BIN := .venv/bin

.PHONY: demo conda-demo test test-slow lint structure stage tools npm-tools bench

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: .venv/installed
	$(BIN)/cw demo

# The wheel on the newest conda-forge Python, which is built differently from a distribution's.
conda-demo: .venv/installed
	rm -rf build/conda-python build/wheel build/lib
	micromamba create --quiet --yes --prefix $(CURDIR)/build/conda-python --override-channels --channel conda-forge python pip
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir build/wheel .
	build/conda-python/bin/python -m pip install --quiet build/wheel/*.whl
	cd build/wheel && ../conda-python/bin/python --version && ../conda-python/bin/cw demo

# More workers than cores, because many tests wait for a timer or another process.
test: .venv/installed
	$(BIN)/pytest --numprocesses 5 --dist worksteal $(ARGS)

test-slow: .venv/installed
	$(BIN)/pytest --numprocesses 3 -m slow $(ARGS)

lint: .venv/installed structure
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

structure: .venv/installed stage
	cd build/stage && ../../$(BIN)/mypy --config-file ../../pyproject.toml
	cd build/stage && ../../$(BIN)/lint-imports --no-cache --no-logo ../../pyproject.toml

# The packages as they are installed, made of links.
stage:
	mkdir -p build/stage/wakebus
	find build/stage -type l -delete
	ln -s ../../rfcgate build/stage/
	cd build/stage/wakebus && ln -s ../../../wakebus/* ../../../listener ../../../supervisor .

# Outside programs that some tests need. Without them those tests skip, except in CI.
tools: npm-tools .tools/released/released-python
	command -v actionlint || micromamba create --quiet --yes --prefix $(CURDIR)/.tools/conda --channel conda-forge actionlint

npm-tools:
	mkdir -p .tools/engines
	cp tests/engines/package.json .tools/engines/
	cd .tools/engines && npm install --silent --no-package-lock
	npm install --silent --no-save --prefix .tools/openapi @octokit/openapi@24.0.0
	npm install --silent --no-save --prefix .tools/hooks husky@9.1.7 lefthook@2.3.3

.tools/released/released-python: | .venv/installed
	rm -rf $(@D)
	mkdir -p $(@D)/source
	git archive $(RELEASED) | tar -x -C $(@D)/source
	$(BIN)/pip --python $(RELEASED_PYTHON) install --quiet --target $(@D)/libraries pip setuptools ./$(@D)/source
	ln -s $(RELEASED_PYTHON) $@

bench: .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)
