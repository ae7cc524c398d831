"""Deploys under Handover. tests/controller/test_rollout.py has the rest of its decisions."""

import re
import shlex
import time

import pytest

from rq_delayed_operator.rollout.trial import PROBES
from support.cluster import (
    WORKERS,
    becomes,
    condition,
    delayed_queue,
    eventually,
    temporary_namespace,
    worker_names,
)
from support.deploys import deploy, finish_orders, orders, release, versions, wait_idle, wait_stalled
from support.scaling import history

GRACE_SECONDS = 3


def deploy_alone(namespace, name):
    """When the resource is Ready, older pods have been told to stop claiming, but may not have heard."""
    resource = deploy(namespace, name)
    becomes(lambda: len(namespace.list("pods", WORKERS)), 1)
    return resource


@pytest.fixture(scope="module")
def shop():
    with temporary_namespace() as namespace:
        yield namespace


@pytest.fixture
def namespace(shop):
    """Each test starts on the release `good`, which has passed its trial."""
    deploy_alone(shop, "good")
    orders(shop, "place(10, HURRY)")
    becomes(lambda: [each["stage"] for each in versions(shop.get("dq", "app"))], ["Passed"])
    wait_idle(shop)
    return shop


def test_with_only_an_image_a_long_job_outlasts_a_deploy_and_a_broken_release_is_stopped():
    def apply(name):
        pool = {"terminationGracePeriodSeconds": GRACE_SECONDS}
        app.apply(delayed_queue(env=[{"name": "RELEASE", "value": name}], workers=[pool]))

    def stalled():
        orders(app, "place(4, HURRY)")
        return condition(app.get("dq", "app"), "Stalled")

    with temporary_namespace() as app:
        apply("good")
        app.wait_ready()
        [long_job] = app.call("schedule", job="hold", seconds=0.2)
        eventually(lambda: history(app, long_job))
        [first_pod] = worker_names(app)

        description = app.get("deployment", app.pool())["metadata"]["annotations"][
            "kubernetes.io/description"
        ]
        app.kubectl(*shlex.split(description.removeprefix("To restart: kubectl ")))
        retired_at = eventually(
            lambda: app.get("pods", first_pod)["metadata"]["annotations"]["rq-delayed.io/retire"]
        )
        app.wait_ready()

        apply("raises")
        assert eventually(stalled, interval=1)["reason"] == "ReleaseFailed"
        eventually(lambda: time.time() > float(retired_at) + 5 * GRACE_SECONDS)
        app.call("release", long_job)
        eventually(lambda: first_pod not in worker_names(app))
        assert history(app, long_job) == ["start", "end"]


def test_a_handover_goes_on_once_a_quota_has_room(namespace):
    [first_pod] = worker_names(namespace)
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "all"}}
    namespace.apply(quota | {"spec": {"hard": {"pods": "3"}}})
    eventually(lambda: namespace.get("resourcequota", "all")["status"]["used"])
    namespace.apply(release("second"))
    assert "used:" not in namespace.wait_saying("exceeded quota")["message"]
    # A change to the ReplicaSet is what ends its controller's wait.
    eventually(lambda: any("retried-at" in str(each["metadata"]) for each in namespace.list("replicasets")))
    namespace.kubectl("delete", "resourcequota", "all")
    eventually(lambda: first_pod not in worker_names(namespace))


def test_a_release_whose_jobs_raise_is_stopped_and_its_jobs_are_put_back(namespace):
    orders(namespace, "place(2000)")
    namespace.apply(release("raises"))

    stalled = wait_stalled(namespace)
    assert stalled["reason"] == "ReleaseFailed"
    assert "most often with KeyError in " in stalled["message"]
    orders(namespace, "hurry()")
    assert wait_idle(namespace)["failed"] == 20 + PROBES

    [way_out] = re.findall("`(.*)`", stalled["message"])
    namespace.in_timer(*way_out.split(), "--yes")
    assert finish_orders(namespace) == {"good"}
    eventually(lambda: namespace.told("ReleaseFailed"))


@pytest.mark.exclusive
def test_a_release_that_cannot_import_ends_the_same_way_whenever_the_operator_is_killed(namespace, operator):
    def kill_operator_at(*stages):
        def reached():
            deployments = namespace.list("deployments", WORKERS)
            deployments.sort(key=lambda each: each["metadata"]["creationTimestamp"])
            now = [each["metadata"].get("annotations", {}).get("rq-delayed.io/stage") for each in deployments]
            return now[-len(stages) :] == list(stages)

        eventually(reached, interval=0.05)
        operator.kubectl("delete", "pods", "--all", "--force", "--grace-period=0")

    [good_pod] = worker_names(namespace)
    orders(namespace, "place(2000)")
    namespace.apply(release("unimportable"))
    kill_operator_at("Passed", "Trial")  # Its pods are starting.
    kill_operator_at("Passed", "Stopped")  # Its pods are retiring.
    assert "No module named 'stripe'" in wait_stalled(namespace)["message"]
    becomes(lambda: worker_names(namespace), {good_pod})

    namespace.apply(release("fixed"))
    kill_operator_at("Trial")
    kill_operator_at("Passed")  # The cap is being lifted, and the old pods are retiring.
    namespace.wait_ready()
    assert finish_orders(namespace) == {"good", "fixed"}
    eventually(lambda: len(namespace.list("deployments", WORKERS)) == 1)
