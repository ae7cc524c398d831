"""The chart's life around one running resource. The last test deletes its namespace."""

import json
import shutil
import time

import pytest
import yaml

from support.cluster import CHART, eventually, operator_page, temporary_namespace
from support.scaling import history

pytestmark = pytest.mark.exclusive

CHILDREN = "deployments,statefulsets,services,poddisruptionbudgets"
CRD = "delayedqueues.rq-delayed.io"


@pytest.fixture(scope="module")
def app():
    with temporary_namespace() as namespace:
        pool = {"concurrency": 2, "terminationGracePeriodSeconds": 5, "autoscaling": {"maxReplicas": 1}}
        namespace.deploy(timer={"replicas": 1}, workers=[pool])
        yield namespace


@pytest.fixture(scope="module")
def held(app, operator):
    """A job that runs through all of it."""
    [job] = app.call("schedule", job="hold", seconds=0.2)
    eventually(lambda: history(app, job))
    yield job
    operator.install_chart("--reset-values")


def pods(namespace):
    return {pod["metadata"]["uid"] for pod in namespace.list("pods")}


def operator_writes(namespace):
    """The API server's own count of applies and of new Secrets, which includes those that change nothing."""
    lines = namespace.kubectl("get", "--raw", "/metrics").splitlines()
    return [
        line
        for line in lines
        if line.startswith("apiserver_request_total")
        and ('verb="APPLY"' in line or ('verb="POST"' in line and 'resource="secrets"' in line))
        and any(f'resource="{kind}"' in line for kind in [*CHILDREN.split(","), "delayedqueues", "secrets"])
    ]


def versions(namespace):
    objects = namespace.list(f"delayedqueues,{CHILDREN},pods")
    return {(obj["kind"], obj["metadata"]["name"]): obj["metadata"]["resourceVersion"] for obj in objects}


def test_a_second_pass_writes_nothing(app):
    eventually(lambda: app.get("dq", "app")["status"]["pods"] == 1)
    # The count is the whole cluster's, so earlier tests' resources must be gone.
    eventually(lambda: len(app.kubectl("get", "dq", "--all-namespaces", "-o", "name").split()) == 1)
    writes = operator_writes(app)
    assert writes
    app.kubectl("annotate", f"delayedqueues,{CHILDREN},pods", "--all", "example.com/wake=up")
    before = versions(app)
    time.sleep(6)  # Nothing to wait for: several readings, and longer than a status is held back.
    assert versions(app) == before
    assert operator_writes(app) == writes


def test_an_operator_with_only_a_role_takes_over_without_a_change_and_mends_children(app, operator):
    before = versions(app)
    operator.install_chart("--set", f"watchNamespaces={{{app.name}}}")
    try:
        assert operator.list("clusterrolebindings", "app.kubernetes.io/name=rq-delayed") == []
        app.kubectl("label", "service", "app-timer", "app.kubernetes.io/managed-by-")
        eventually(lambda: len(app.list("services", "app.kubernetes.io/managed-by")) == 2)
        assert {key for key, _ in versions(app).items() ^ before.items()} == {("Service", "app-timer")}
    finally:
        operator.install_chart("--reset-values")


def test_an_upgrade_updates_the_crd_and_restarts_no_pod_of_a_resource(app, held, operator, tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "chart")
    crd = yaml.safe_load((chart / "files" / "crd.yaml").read_text())
    fields = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    fields["novelty"] = {"type": "string"}
    (chart / "files" / "crd.yaml").write_text(yaml.safe_dump(crd))
    about = yaml.safe_load((chart / "Chart.yaml").read_text())
    (chart / "Chart.yaml").write_text(yaml.safe_dump(about | {"version": "9.0.0", "appVersion": "9.0.0"}))
    before, old_operator = pods(app), pods(operator)

    operator.install_chart("--set", "log.json=true", chart=chart)

    app.kubectl("patch", "dq", "app", "--type=merge", "-p", '{"spec": {"novelty": "yes"}}')
    assert app.wait_ready()["spec"]["novelty"] == "yes"
    assert not pods(operator) & old_operator
    assert (pods(app), history(app, held)) == (before, ["start"])
    line, *_ = map(json.loads, operator.kubectl("logs", "deployment/rq-delayed-operator").splitlines())
    assert line.keys() == {"time", "level", "logger", "message"}
    assert line["message"] == "watching all namespaces"


def test_a_watched_namespace_that_is_gone_keeps_no_other_from_being_served(app, held, operator):
    with temporary_namespace() as other:
        operator.install_chart("--reset-values", "--set", f"watchNamespaces={{{app.name},{other.name}}}")
    eventually(lambda: not other.list("roles"))
    operator.kubectl("delete", "pods", "--all")
    operator.kubectl("rollout", "status", "deployment/rq-delayed-operator", "--timeout=60s")
    app.kubectl("patch", "dq", "app", "--type=merge", "-p", '{"spec": {"timer": {"replicas": 2}}}')
    eventually(lambda: app.get("deployment", "app-timer")["spec"]["replicas"] == 2)
    assert operator_page(operator, "healthz") == "ok"


def test_an_uninstall_leaves_the_queue_running(app, held, operator):
    operator.helm("uninstall", "rq-delayed", "--wait")
    eventually(lambda: not pods(operator))

    assert "deletionTimestamp" not in app.get("crd", CRD)["metadata"]
    app.call("schedule", delay=0.5)
    eventually(lambda: app.call("counts")["finished"] == 1)
    assert history(app, held) == ["start"]


def test_a_namespace_goes_with_no_operator_and_a_job_that_never_ends(app, held):
    app.kubectl("delete", "namespace", app.name, "--timeout=90s")
    assert app.get("namespace", app.name) is None
