"""The chart's life around one running resource. The last test deletes its namespace."""

import json
import shutil

import pytest
import yaml

from rq_delayed_operator.control.loops import LOAD_REPORT_SECONDS
from support.cluster import (
    CHART,
    OPERATOR,
    TIMEOUT,
    becomes,
    eventually,
    operator_metrics,
    operator_page,
    temporary_namespace,
)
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


def wait_for_passes(app, operator):
    """With nothing else to wake it, one comes a second: so these take longer than a status is held back."""

    def passes():
        samples = operator_metrics(operator)["reconciles"]
        return next(each.value for each in samples if each.labels["namespace"] == app.name)

    enough = eventually(passes) + LOAD_REPORT_SECONDS + 2
    eventually(lambda: passes() >= enough, interval=1)


def wait_for_controllers(app):
    """Kubernetes' own write the children's status, and answer even an annotation on a Deployment."""
    app.wait_rolled_out("app-timer")
    app.wait_rolled_out(app.pool())
    eventually(lambda: app.get("pdb", "app-timer")["status"]["disruptionsAllowed"] == 1)


def test_a_second_pass_writes_nothing(app, operator):
    wait_for_controllers(app)
    eventually(lambda: app.get("dq", "app")["status"]["pods"] == 1)
    # The count is the whole cluster's, so earlier tests' resources must be gone.
    eventually(lambda: len(app.kubectl("get", "dq", "--all-namespaces", "-o", "name").split()) == 1)
    wait_for_passes(app, operator)
    writes = operator_writes(app)
    assert writes
    app.kubectl("annotate", f"delayedqueues,{CHILDREN},pods", "--all", "example.com/wake=up")
    wait_for_controllers(app)
    before = versions(app)
    wait_for_passes(app, operator)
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

    # Until the API server has taken up the new CRD, it drops the field.
    patch = ("patch", "dq", "app", "--type=merge", "-p", '{"spec": {"novelty": "yes"}}')
    eventually(lambda: app.kubectl(*patch, "-o", "jsonpath={.spec.novelty}"))
    assert app.wait_ready()["spec"]["novelty"] == "yes"
    assert not pods(operator) & old_operator
    assert (pods(app), history(app, held)) == (before, ["start"])
    line, *_ = map(json.loads, operator.kubectl("logs", f"deployment/{OPERATOR}").splitlines())
    assert line.keys() == {"time", "level", "logger", "message"}
    assert line["message"] == "watching all namespaces"


def test_a_watched_namespace_that_is_gone_keeps_no_other_from_being_served(app, held, operator):
    with temporary_namespace() as other:
        operator.install_chart("--reset-values", "--set", f"watchNamespaces={{{app.name},{other.name}}}")
    eventually(lambda: not other.list("roles"))
    operator.kubectl("delete", "pods", "--all")
    operator.wait_rolled_out(OPERATOR)
    app.kubectl("patch", "dq", "app", "--type=merge", "-p", '{"spec": {"timer": {"replicas": 2}}}')
    eventually(lambda: app.get("deployment", "app-timer")["spec"]["replicas"] == 2)
    becomes(lambda: operator_page(operator, "healthz"), "ok")


def test_an_uninstall_leaves_the_queue_running(app, held, operator):
    operator.helm("uninstall", "rq-delayed", "--wait")
    eventually(lambda: not pods(operator))

    assert "deletionTimestamp" not in app.get("crd", CRD)["metadata"]
    app.call("schedule", delay=0.5)
    eventually(lambda: app.call("counts")["finished"] == 1)
    assert history(app, held) == ["start"]


def test_a_namespace_goes_with_no_operator_and_a_job_that_never_ends(app, held):
    app.kubectl("delete", "namespace", app.name, TIMEOUT)
    assert app.get("namespace", app.name) is None
