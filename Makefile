# Each target makes the virtual environment it needs. Only Python 3.11+ has to be installed.
PYTHON ?= python3

.PHONY: demo test bench lint clean

demo: .venv-demo/installed
	.venv-demo/bin/python examples/co2.py

# Calls each compiled entry, so that the test workers share one compile through the cache.
WARM_UP = import statespace_gp as sg; gp = sg.GP(sg.kernels.Matern12(1, 1), noise=1); \
	f = gp.objective(gp.sample([0, 1])); f.value_and_grad(f.x0)

test: .venv-test/installed
	.venv-test/bin/python -c '$(WARM_UP)'
	.venv-test/bin/python -m pytest -n 2 $(ARGS)

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks $(ARGS)

lint: .venv-lint/installed
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	.venv-lint/bin/mypy
	.venv-lint/bin/lint-imports

clean:
	rm -rf .venv-demo .venv-test .venv-bench .venv-lint build dist *.egg-info

# Every environment but the demo's installs the extra of its own name.
.venv-%/installed: setup.cfg
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "statespace-gp needs Python 3.11 or newer, but $(PYTHON) is: $$($(PYTHON) -V 2>&1)"; \
		echo "Name another one, as in: make $(MAKECMDGOALS) PYTHON=python3.12"; exit 1; } >&2
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --disable-pip-version-check \
		--editable '.$(if $(filter demo,$*),,[$*])'
	@touch $@
