# Each target makes the virtual environment that it needs.
PYTHON ?= python3
SERVERS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/otel-reasoning/servers

.PHONY: demo serve check test lint lint-workflow test-gateway test-node test-servers test-frameworks test-peers test-install bench soak dashboard

demo: .venv/.installed
	.venv/bin/otel-reasoning demo $(ARGS)

serve: .venv/.serve
	.venv/bin/otel-reasoning serve $(ARGS)

check:
	.ci/run --what-it-can

test: .venv/.dev
	.venv/bin/pytest $(ARGS)

lint: .venv/.dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

lint-workflow:
	test -x "$(SERVERS)/actionlint/bin/actionlint" || micromamba create --quiet --yes --prefix "$(SERVERS)/actionlint" --override-channels --channel conda-forge actionlint
	"$(SERVERS)/actionlint/bin/actionlint" .github/workflows/*.yml

test-install: .venv/.dev
	.venv/bin/pytest tests/install $(ARGS)

test-servers: .venv-servers/.installed
	tests/servers/install "$(SERVERS)" .venv-servers/bin/python
	SERVERS="$(SERVERS)" .venv-servers/bin/pytest tests/servers $(ARGS)

test-frameworks: .venv-frameworks/.installed
	.venv-frameworks/bin/pytest tests/frameworks $(ARGS)

test-gateway: .venv-gateway/.installed
	.venv-gateway/bin/pytest tests/gateway $(ARGS)

test-node: .venv/.dev
	tests/node/install "$(SERVERS)"
	SERVERS="$(SERVERS)" .venv/bin/pytest tests/node $(ARGS)

test-peers: .venv-peers/.installed
	.venv-peers/bin/pytest tests/peers $(ARGS)

bench: .venv-peers/.installed .venv-gateway/.installed
	.venv-peers/bin/python -m bench $(ARGS)

soak: .venv/.dev
	.venv/bin/python -m bench.soak
	.venv/bin/python -m bench.proxy.soak

dashboard: .venv/.dev
	.venv/bin/python examples/stack/grafana/build_dashboard.py > .venv/dashboard.json
	mv .venv/dashboard.json examples/stack/grafana/dashboards/otel-reasoning.json

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable .
	touch $@

.venv/.serve: .venv/.installed
	.venv/bin/python -m pip install --quiet --editable ".[serve,otlp,prometheus]"
	touch $@

.venv/.dev: .venv/.installed
	.venv/bin/python -m pip install --quiet "pip>=25.1"
	.venv/bin/python -m pip install --quiet --editable ".[redis,otlp,prometheus,instrument,serve]" --group dev
	touch $@

.venv-%/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet "pip>=25.1"
	.venv-$*/bin/python -m pip install --quiet --editable ".[redis,otlp,prometheus,instrument,serve]" --group $*
	touch $@
