"""Autoscaling, on one shared resource. How fast it is, is measured in benchmarks/scaling."""

import re

import pytest

from support.cluster import condition, eventually, temporary_namespace, worker_names
from support.scaling import (
    QUICK_POOL,
    create_hanging_timer,
    edit_pool,
    history,
    occupy_pods,
    replicas,
    scaling_events,
    shrink_around_a_long_job,
)


@pytest.fixture(scope="module")
def app():
    """Beside it, all along, is a resource whose timer hangs."""
    with temporary_namespace() as namespace:
        create_hanging_timer(namespace)
        namespace.deploy(timer={"replicas": 1}, workers=[QUICK_POOL])
        yield namespace


def pool(namespace):
    return namespace.get("dq", "app")["status"]["pools"][0]


def marks(namespace):
    annotations = {
        pod["metadata"]["name"]: pod["metadata"].get("annotations", {}) for pod in namespace.pods("worker")
    }
    return {
        name: each["rq-delayed.io/retire"]
        for name, each in annotations.items()
        if "rq-delayed.io/retire" in each
    }


def wait_for_zero(namespace):
    eventually(
        lambda: replicas(namespace) == pool(namespace)["readyReplicas"] == 0 and not worker_names(namespace)
    )


def test_a_pool_wakes_from_zero_before_its_jobs_fall_due_and_goes_back(app):
    app.call("schedule", 100, delay=7 * 86400)
    eventually(lambda: pool(app).get("scheduled") == 100)
    wait_for_zero(app)

    edit_pool(app, leadSeconds=3600)
    jobs = app.call("schedule", 20, delay=1800)
    eventually(lambda: pool(app)["readyReplicas"] == 1)
    assert app.call("events") == []
    woken = r"Pool default 0 → 1: \d+ jobs? due within 3600 s, .*"
    eventually(lambda: re.fullmatch(woken, scaling_events(app)[-1]))

    app.call("make_due", jobs)
    eventually(lambda: app.call("counts")["finished"] == 20)
    wait_for_zero(app)
    edit_pool(app, leadSeconds=0)


def test_a_backlog_grows_the_pool_which_then_shrinks_around_a_long_job(app):
    assert shrink_around_a_long_job(app) == ["start", "end"]
    grown = re.compile(r"Pool default \d → 4: \d jobs? waiting")
    eventually(lambda: any(map(grown.match, scaling_events(app))))


@pytest.mark.exclusive
def test_a_retirement_survives_an_operator_restart_rising_demand_and_a_rollout(app, operator):
    # An earlier test's long job still counts as steady work, which could start a third pod.
    wait_for_zero(app)
    edit_pool(app, maxReplicas=2)
    jobs = [start["job"] for start in occupy_pods(app, 2).values()]
    pods = worker_names(app)
    # A pod that still looks as if it were starting is the first to retire, so until then a mark can move.
    eventually(lambda: pool(app)["readyReplicas"] == pool(app)["running"] == 2)
    edit_pool(app, maxReplicas=1)
    marked = eventually(lambda: marks(app))
    assert len(marked) == 1

    operator.kubectl("delete", "pods", "--all")
    app.call("schedule", delay=7 * 86400)
    scheduled = app.call("counts")["scheduled"]
    eventually(lambda: pool(app).get("scheduled") == scheduled)
    assert marks(app) == marked

    edit_pool(app, maxReplicas=2)
    eventually(lambda: not marks(app))
    edit_pool(app, maxReplicas=1)
    eventually(lambda: marks(app))
    assert worker_names(app) == pods
    assert [history(app, job) for job in jobs] == [["start"], ["start"]]

    app.kubectl("rollout", "restart", f"deployment/{app.pool()}")
    eventually(lambda: app.told("RestartedByHand"))
    # Until they have gone, the end of their grace period could fall between a job's last line and its record.
    eventually(lambda: not any(app.get("pods", pod) for pod in pods))
    app.call("release", *jobs)
    eventually(lambda: all("end" in history(app, job) for job in jobs))
    wait_for_zero(app)
    assert [history(app, job).count("end") for job in jobs] == [1, 1]


def test_a_suspended_pool_finishes_its_job_and_leaves_the_next_waiting(app):
    [start] = occupy_pods(app, 1).values()
    edit_pool(app, suspend=True)
    eventually(lambda: marks(app))
    app.call("release", start["job"])
    wait_for_zero(app)
    app.call("schedule")
    eventually(lambda: pool(app)["waiting"] == 1)
    assert (replicas(app), history(app, start["job"])) == (0, ["start", "end"])


def test_replicas_left_to_another_scaler_outlast_an_edit_and_an_empty_queue(app):
    edit_pool(app, suspend=False, enabled=False)
    app.wait_ready()
    assert (replicas(app), pool(app)["waiting"]) == (0, 1)
    app.kubectl("scale", "deployment/app-worker-default", "--replicas=2")
    edit_pool(app, concurrency=2)
    app.wait_ready()
    eventually(lambda: pool(app)["waiting"] == 0)
    assert (replicas(app), marks(app)) == (2, {})


def test_the_timer_that_hung_all_along_shows_in_a_condition(app):
    app.wait_saying("did not answer", "LoadAvailable", "hung")
    assert condition(app.get("dq", "hung"), "Ready")["status"] == "False"
