# Each target makes the virtual environment that it needs, with uv, which is installed into one of its own.
PYTHON ?= python3
VENV ?= .venv
# Requirements that hold the dependencies of a new $(VENV) below their newest releases.
PINS ?=
SERVERS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/otel-reasoning/servers
UV = .venv-uv/bin/uv
EVERY_EXTRA = --editable ".[redis,otlp,prometheus,instrument,serve]"
OUTER = test-servers test-gateway test-frameworks test-node test-peers test-install soak lint-workflow

# Trust the certificates that pip does.
export UV_SYSTEM_CERTS ?= true
# uv compiles nothing as it installs, and many tests start a process, which would compile the SDK each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo serve check test lint outer $(OUTER) bench dashboard screenshot servers uv

demo: $(VENV)/.installed
	$(VENV)/bin/otel-reasoning demo $(ARGS)

serve: $(VENV)/.serve
	$(VENV)/bin/otel-reasoning serve $(ARGS)

test: $(VENV)/.test
	$(VENV)/bin/pytest $(ARGS)

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy --strict

check:
	.ci/run --recordings-optional

outer:
	$(MAKE) --keep-going $(OUTER)

servers: .venv-servers/.group
	tests/servers/install "$(SERVERS)" .venv-servers/bin/python

test-servers: servers
	SERVERS="$(SERVERS)" .venv-servers/bin/pytest tests/servers $(ARGS)

test-gateway test-frameworks: test-%: .venv-%/.group
	.venv-$*/bin/pytest tests/$* $(ARGS)

test-peers: .venv-peers/.group .venv-peers-v2/.group
	.venv-peers/bin/pytest tests/peers $(ARGS)
	.venv-peers-v2/bin/pytest tests/peers $(ARGS)

test-node: .venv-node/.group
	tests/node/install "$(SERVERS)"
	SERVERS="$(SERVERS)" .venv-node/bin/pytest tests/node $(ARGS)

test-install: $(VENV)/.dev
	$(VENV)/bin/pytest tests/install $(ARGS)

soak: $(VENV)/.test
	$(VENV)/bin/python -m bench.soak
	$(VENV)/bin/python -m bench.proxy.soak

lint-workflow:
	test -x "$(SERVERS)/actionlint/bin/actionlint" || micromamba create --quiet --yes --prefix "$(SERVERS)/actionlint" --override-channels --channel conda-forge actionlint
	"$(SERVERS)/actionlint/bin/actionlint" .github/workflows/*.yml

bench: .venv-peers/.group .venv-gateway/.group
	.venv-peers/bin/python -m bench $(ARGS)

dashboard: $(VENV)/.test
	$(VENV)/bin/python examples/stack/grafana/build_dashboard.py > $(VENV)/dashboard.json
	mv $(VENV)/dashboard.json examples/stack/grafana/dashboards/otel-reasoning.json

screenshot: servers
	SERVERS="$(SERVERS)" .venv-servers/bin/python -m tests.servers.screenshot

uv: $(UV)

$(UV):
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/python -m pip install --quiet uv

# Usage: $(call install,ARGUMENTS), in the rule of a marker file at the top of an environment.
define install
test -x $(@D)/bin/python || $(PYTHON) -m venv --without-pip $(@D)
$(UV) pip install --quiet --python $(@D) $(1)
touch $@
endef

$(VENV)/.installed: pyproject.toml | $(UV)
	$(call install,--editable . $(PINS))

$(VENV)/.serve: pyproject.toml | $(UV)
	$(call install,--editable ".[serve,otlp,prometheus]" $(PINS))

$(VENV)/.test $(VENV)/.dev: $(VENV)/.%: pyproject.toml | $(UV)
	$(call install,$(EVERY_EXTRA) --group $* $(PINS))

.venv-%/.group: pyproject.toml | $(UV)
	$(call install,$(EVERY_EXTRA) --group $*)
