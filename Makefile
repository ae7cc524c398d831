# docs/contributing/development.md explains these targets. Each one installs what it needs.

PYTHON ?= python3
# More arguments for pytest, such as ARGS='-k drain -x'.
ARGS ?=
# The tests mostly wait, so more of them run at once than there are cores.
JOBS ?= 4
CLUSTER_JOBS ?= 3
# In `make test`, how many run at once on other versions, beside those of the cluster.
EARLY_JOBS ?= 3
# For `make chaos`. Its length and its faults grow with its jobs.
SEED ?= 1
CHAOS_JOBS ?= 100000

# One release of each minor version of rq that we admit. A test holds pyproject.toml and the CLI to this list.
RQ_VERSIONS := 2.6.1 2.7.0 2.8.0 2.9.1 2.10.0 2.11.0 2.12.0 3.0.0 3.1.0
# test-local runs on the one that constraints.txt pins, and test-rq on the others.
OTHER_RQ_VERSIONS := $(filter-out $(shell sed -n 's/^rq==//p' constraints.txt),$(RQ_VERSIONS))
NEWEST_RQ := $(lastword $(RQ_VERSIONS))
# Some of test-rq's runs also try a redis-py between the two that the constraints pin.
# With the newest, rq 2.6's own scheduler can't start on the newest Python.
WITH_RQ_2.6.1 := redis==5.2.1
WITH_RQ_2.11.0 := redis==6.4.0
WITH_RQ_2.12.0 := redis==7.4.0
# The two ends of the Pythons that we support. A test holds pyproject.toml to them.
OLDEST_PYTHON := python3.11
NEWEST_PYTHON := python3.15

SHELL := bash
export PATH := $(CURDIR)/.venv/bin:$(CURDIR)/.tools/bin:$(PATH)
# The tests start Python thousands of times. With this set, as in many containers, each would compile our source.
unexport PYTHONDONTWRITEBYTECODE
export OPERATOR_IMAGE := localhost/rq-delayed:dev
export APP_IMAGE := localhost/rq-delayed-test:dev
export RELEASE_IMAGE := localhost/rq-delayed-test:last-release
EXAMPLE_IMAGE := localhost/shop:dev

BIN := .venv/bin
VENV := .venv/installed
# With worksteal, no process is left alone with a row of slow tests at the end.
PARALLEL := -n $(JOBS) --dist worksteal
ON_CLUSTER := hack/cluster with $(OPERATOR_IMAGE) $(APP_IMAGE) --
CLUSTER_IMAGES := $(OPERATOR_IMAGE) $(APP_IMAGE) $(RELEASE_IMAGE)
# The cluster's tests mostly wait, so their files run side by side. Those that disturb the others run alone.
SIDE_BY_SIDE := $(BIN)/pytest -n $(CLUSTER_JOBS) --dist loadfile -m "cluster and not exclusive"
EXCLUSIVE := $(BIN)/pytest -m exclusive
OF_TESTING := tests/testing/test_running.py tests/testing/test_time.py tests/checkpoints/test_lifetime.py
# rq 2.6.0 lays its worker classes out in its own way.
OF_CLASSES := tests/apps/test_job_methods.py::test_a_job_ends_once_whatever_an_override_does \
  tests/apps/test_loading.py::test_code_that_would_be_called_but_never_run_is_refused_at_the_start
SCRIPTS := .ci/run hack/cluster hack/console hack/demo hack/dist hack/tools hack/venv \
  $(addprefix operator/rq_delayed_operator/manifests/redis_scripts/,backup restore suspend)

# What hack/tools provides for each target.
LINT_NEEDS := actionlint selene shellcheck stylua
LOCAL_NEEDS := $(PYTHON) history ps redis-server redis-server@6.2 redis-server@7.0 redis-server@7.2.4 \
  valkey-server helm postgres chromium prometheus
CLUSTER_NEEDS := cluster kubectl helm

.PHONY: test lint test-local test-fast test-cluster chaos demo cluster-setup image app-image release-image constraints

# A new machine spends minutes on the images and on the environments, so they are made side by side.
# All programs come before that, so that one message lists what is missing, and one micromamba runs at a time.
# The cluster's tests mostly wait, so all that needs no cluster runs beside them.
test:
	hack/tools $(sort $(CLUSTER_NEEDS) $(LINT_NEEDS) $(LOCAL_NEEDS) $(OLDEST_PYTHON) $(NEWEST_PYTHON))
	$(MAKE) --no-print-directory --jobs=2 release-image lint .venv-oldest/installed .venv-newest/installed
	hack/cluster up $(CLUSTER_IMAGES)
	trap 'hack/cluster down' EXIT; $(MAKE) --no-print-directory --jobs=2 with-cluster without-cluster

.PHONY: with-cluster without-cluster
with-cluster:
	hack/cluster run $(SIDE_BY_SIDE)
	hack/cluster run $(EXCLUSIVE)
	hack/cluster down
	$(BIN)/pytest tests/tutorial

# The cluster is busiest at first, so the runs beside that part take only the CPU that it leaves.
without-cluster:
	nice -n 5 $(MAKE) --no-print-directory --jobs=1 test-oldest test-newest test-rq JOBS=$(EARLY_JOBS)
	$(MAKE) --no-print-directory --jobs=1 test-local

# Writes what is generated from the code: the CRD, and five pages of docs/reference.
.PHONY: reference
reference: $(VENV)
	$(BIN)/python -m rq_delayed_operator.spec.crd >charts/rq-delayed/files/crd.yaml
	PYTHONPATH=hack $(BIN)/python -m reference docs/reference

.PHONY: docs
docs: $(VENV)
	$(BIN)/zensical build --clean --strict

lint: $(VENV) docs
	hack/tools $(LINT_NEEDS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	selene --quiet worker
	stylua --check worker
	actionlint
	shellcheck --external-sources --check-sourced $(SCRIPTS) hack/providers/native/node \
	  hack/providers/kind-offline/{engine,runtime,node/usr/local/bin/*}

test-local: $(VENV) releases
	hack/tools $(LOCAL_NEEDS)
	$(BIN)/pytest $(PARALLEL) -m "not cluster and not tutorial" $(ARGS)

# The oldest Python and the oldest of each dependency. Left out is what their versions don't decide:
# reading schedules, counting trials, the list of patches, and the signals and timers that test-newest tries.
# Redis Cluster needs the newest rq, so its tests get that one, over the oldest redis-py.
.PHONY: test-oldest
test-oldest: .venv-oldest/installed .venv-rq/$(NEWEST_RQ)/installed
	hack/tools redis-server
	.venv-oldest/bin/pytest $(PARALLEL) -m "not slow and not newest_rq" \
	  tests/worker tests/timer tests/client tests/cli tests/compat/test_differential.py $(OF_TESTING) $(OF_CLASSES) \
	  --ignore=tests/timer/test_{recurrence,schedule_file}.py --ignore=tests/worker/test_{versions,timeouts,drain,patches}.py \
	  $(ARGS)
	PYTHONPATH=$(CURDIR)/.venv-rq/$(NEWEST_RQ) .venv-oldest/bin/pytest $(PARALLEL) -m "not slow" \
	  tests/worker/test_redis_cluster.py $(ARGS)

# On the newest Python, what leans on the interpreter: forks, signals, threads and event loops.
.PHONY: test-newest
test-newest: .venv-newest/installed
	hack/tools redis-server
	.venv-newest/bin/pytest $(PARALLEL) -m "not slow" tests/worker/test_{running,timeouts,drain,bad_jobs}.py \
	  $(OF_TESTING) $(ARGS)

# The differential tests on the other rq versions, and on the newest Python. The versions run side by side, each in
# one process of pytest. `make test-rq-3.2.0` tries any one version in full.
# test-rq leaves jobs that are methods to test-local, since the worker runs them as it runs functions.
.PHONY: test-rq
test-rq: .venv-newest/installed
	hack/tools redis-server
	$(MAKE) --no-print-directory --jobs=$(JOBS) $(OTHER_RQ_VERSIONS:%=test-rq-%) RQ_TESTS="--quiet -k 'not method'"

RQ_TESTS = $(PARALLEL)
test-rq-%: .venv-newest/installed .venv-rq/%/installed
	hack/tools redis-server
	PYTHONPATH=$(CURDIR)/.venv-rq/$* EXPECTED_RQ=$* .venv-newest/bin/pytest tests/compat/test_differential.py \
	  tests/releases/test_rq_differences.py \
	  tests/releases/test_rq_versions.py::test_workers_run_on_the_rq_that_was_asked_for $(RQ_TESTS) $(ARGS)

test-fast: $(VENV)
	hack/tools redis-server
	$(BIN)/pytest $(PARALLEL) -m "not cluster and not tutorial and not slow" $(ARGS)

test-cluster: $(VENV) release-image
	hack/cluster with $(CLUSTER_IMAGES) -- \
	  $(if $(ARGS),$(BIN)/pytest -m cluster $(ARGS),sh -c '$(SIDE_BY_SIDE) && $(EXCLUSIVE)')

.PHONY: test-tutorial
test-tutorial: $(VENV)
	hack/tools chromium
	$(BIN)/pytest tests/tutorial $(ARGS)

chaos: $(VENV) releases
	hack/tools redis-server
	PYTHONPATH=tests $(BIN)/python -m chaos --seed $(SEED) --jobs $(CHAOS_JOBS) $(ARGS)

demo: image
	hack/cluster build-image $(EXAMPLE_IMAGE) examples $(OPERATOR_IMAGE)
	hack/cluster with $(OPERATOR_IMAGE) $(EXAMPLE_IMAGE) -- hack/demo

.PHONY: console console-picture
console: $(VENV)
	hack/tools redis-server
	hack/console $(ARGS)

console-picture: $(VENV)
	hack/tools redis-server chromium
	$(BIN)/python hack/console_picture.py $(ARGS)

.PHONY: bench simulate-scaling bench-scaling bench-operator
bench: $(VENV) releases
	hack/tools redis-server node npm
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[benchmarks]'
	PYTHONPATH=benchmarks:tests $(BIN)/python -m speed $(ARGS)

simulate-scaling: $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[benchmarks]'
	PYTHONPATH=benchmarks $(BIN)/python -m scaling.simulate $(ARGS)

bench-scaling: $(VENV) app-image
	PYTHONPATH=benchmarks:tests $(ON_CLUSTER) $(BIN)/python -m scaling.measure \
	  $(or $(ARGS),lateness reaction shrink replay)

bench-operator: $(VENV) app-image
	PYTHONPATH=benchmarks:tests $(ON_CLUSTER) $(BIN)/python -m scaling.many_resources $(or $(ARGS),20 200)

.PHONY: dist
dist: $(VENV)
	hack/tools helm
	rm -rf dist
	hack/dist dist

cluster-setup:
	hack/tools $(CLUSTER_NEEDS)
	hack/cluster setup

image: cluster-setup
	hack/cluster build-image $(OPERATOR_IMAGE) .

app-image: image
	hack/cluster build-image $(APP_IMAGE) tests/cluster/app $(OPERATOR_IMAGE)

release-image: app-image releases
	rm -rf tests/cluster/release/dist
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir tests/cluster/release/dist \
	  "$$(PYTHONPATH=tests $(BIN)/python -c 'from support.releases import *; print(Version(RELEASES[-1]).source)')"
	hack/cluster build-image $(RELEASE_IMAGE) tests/cluster/release $(APP_IMAGE)

# As a prerequisite, this has an environment made again if it is broken, however new it is.
if_broken = $(shell hack/venv works $(1) || echo broken)
.PHONY: broken

$(VENV): pyproject.toml constraints.txt $(call if_broken,.venv)
	hack/venv prepare .venv $(PYTHON)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[operator,console,dev]'
	touch $@

TEST_PACKAGES := freezegun hypothesis opentelemetry-instrumentation-rq pytest pytest-timeout pytest-xdist trustme

.venv-oldest/installed: Makefile pyproject.toml constraints.txt constraints-oldest.txt $(call if_broken,.venv-oldest)
	hack/tools $(OLDEST_PYTHON)
	$(OLDEST_PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --editable . $(TEST_PACKAGES) \
	  --constraint <(awk -F== '!pinned[$$1]++' constraints-oldest.txt constraints.txt)
	touch $@

.venv-newest/installed: Makefile pyproject.toml constraints.txt $(call if_broken,.venv-newest)
	hack/tools $(NEWEST_PYTHON)
	$(NEWEST_PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --constraint constraints.txt --editable '.[console]' $(TEST_PACKAGES)
	touch $@

# rq, and maybe redis-py, which PYTHONPATH puts ahead of those in an environment.
.PRECIOUS: .venv-rq/%/installed
.venv-rq/%/installed: Makefile | .venv-newest/installed
	rm -rf $(@D)
	.venv-newest/bin/pip install --quiet --no-deps --target $(@D) rq==$* $(WITH_RQ_$*)
	touch $@

# Installs each release of tests/support/releases.py from git's history into .venv-releases, once.
.PHONY: releases
releases: $(VENV)
	PYTHONPATH=tests $(BIN)/python -m support.releases

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear .venv-constraints
	.venv-constraints/bin/pip install --quiet --editable '.[operator,console,dev]'
	{ echo '# The versions that the tests and the image use. `make constraints` writes this file.'; \
	  .venv-constraints/bin/pip freeze --exclude-editable; } >constraints.txt
	rm -r .venv-constraints
