"""Deploys under Handover. tests/controller/test_rollout.py has the rest of its decisions."""

import re

import pytest

from rq_delayed_operator.rollout.trial import PROBES
from support.cluster import WORKERS, becomes, condition, eventually, temporary_namespace, worker_names
from support.deploys import deploy, finish_orders, orders, release, versions, wait_idle, wait_stalled
from support.scaling import history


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


def test_a_job_outlasts_three_deploys_and_new_jobs_run_on_each(namespace):
    [long_job] = namespace.call("schedule", job="hold", seconds=0.2)
    eventually(lambda: history(namespace, long_job))
    [first_pod] = worker_names(namespace)

    def run_by():
        orders(namespace, "place(30, HURRY)")
        return {by for _, by in eventually(lambda: orders(namespace, "runs() if len(runs()) == 30 else []"))}

    for name in ("second", "third", "fourth"):
        namespace.apply(release(name))
        eventually(lambda name=name: run_by() == {name})
        namespace.wait_ready()

    assert first_pod in worker_names(namespace)
    namespace.call("release", long_job)
    eventually(lambda: first_pod not in worker_names(namespace))
    assert history(namespace, long_job) == ["start", "end"]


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


def test_a_release_with_no_work_is_ready_until_its_first_few_jobs_fail(namespace):
    [wanted, *_] = versions(deploy_alone(namespace, "raises-later"))
    assert wanted["stage"] == "Untried"
    orders(namespace, "place(3, HURRY)")

    way_out = f"requeue --version {wanted['name']}"
    [event] = eventually(lambda: [each for each in namespace.list("events") if way_out in each["message"]])
    assert (event["type"], event["reason"]) == ("Warning", "ReleaseFailing")
    assert "3 of its 3 jobs failed" in event["message"]
    eventually(lambda: condition(namespace.get("dq", "app"), "Ready")["reason"] == "ReleaseFailing")


def test_an_outage_that_fails_both_versions_blocks_no_release(namespace):
    orders(namespace, "place(2000, OUTAGE)")
    [wanted, *_] = versions(deploy(namespace, "during-an-outage"))
    assert wanted["cause"] == "its jobs fail, but so do those of the last good version"
    orders(namespace, "hurry()")
    wait_idle(namespace)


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
