"""Trouble shows in the resource, and stays where it is. The tests share one resource."""

import json

import pytest

from support import policies
from support.cluster import becomes, delayed_queue, eventually, temporary_namespace, worker_names
from support.controller import ROLLING

READ_ONLY = {
    "spec": {"containers": [{"name": "worker", "securityContext": {"readOnlyRootFilesystem": True}}]}
}


def spec(*, mail=0, pools=2, **default):
    """The pool named mail has so many replicas, none of whose pods gets a node."""
    nowhere = {"spec": {"nodeSelector": {"example.com/nowhere": "true"}}}
    size = {"minReplicas": mail, "maxReplicas": 9, "scaleDownDelaySeconds": 0}
    workers = [
        {"terminationGracePeriodSeconds": 5, "autoscaling": {"maxReplicas": 2}, **ROLLING, **default},
        {"name": "mail", "queues": ["mail"], "podTemplate": nowhere, "autoscaling": size},
    ]
    return {"timer": {"replicas": 1}, "podTemplate": READ_ONLY, "workers": workers[:pools]}


@pytest.fixture(scope="module")
def app():
    with temporary_namespace() as namespace:
        namespace.deploy(**spec(env=[{"name": "OLD", "value": "1"}]))
        yield namespace


def replicas(namespace, pool):
    return namespace.get("deployment", namespace.pool(pool))["spec"]["replicas"]


def test_a_pool_has_requests_and_under_a_read_only_root_a_tmp(app):
    [pod] = app.pods("worker")
    assert pod["status"]["qosClass"] == "Burstable"
    app.call("schedule", job="write_a_temporary_file")
    eventually(lambda: app.call("counts")["finished"] == 1)


def test_a_pause_that_blocks_an_edit_is_a_condition_and_an_undo_is_put_back_with_an_event(app):
    pool = "deployment/app-worker-default"
    app.kubectl("rollout", "pause", pool)
    eventually(lambda: app.told("Paused"))
    app.apply(delayed_queue(**spec()))
    assert f"kubectl rollout resume {pool}" in app.wait_reason("RolloutPaused", "Stalled")
    app.kubectl("rollout", "resume", pool)
    app.wait_ready()
    becomes(lambda: app.told("RollingOut"), ["Deployment app-worker-default is replacing its pods"])
    app.wait_rolled_out("app-worker-default")

    template, workers = app.get("deployment", "app-worker-default")["spec"]["template"], worker_names(app)
    app.kubectl("rollout", "undo", pool)
    eventually(lambda: app.told("Reverted"))
    assert app.get("deployment", "app-worker-default")["spec"]["template"] == template
    becomes(lambda: worker_names(app), workers)


def test_an_error_that_lasts_in_one_pool_shows_and_the_other_still_scales(app):
    # The one answer of a policy that the operator doesn't know as a refusal.
    rule = {"expression": "object.metadata.name != 'app-worker-default'", "reason": "RequestEntityTooLarge"}
    with policies.in_force(policies.validating("deployments", rule, operations=["UPDATE"]), app):
        eventually(lambda: app.refusal("annotate", "--dry-run=server", "deploy/app-worker-default", "a=b"))
        app.apply(delayed_queue(**spec(mail=2, concurrency=2)))
        eventually(lambda: replicas(app, "mail") == 2)
        assert "Deployment app-worker-default" in app.wait_reason("ReconcileFailed")
    app.wait_reason("Unschedulable")
    app.deploy(**spec(concurrency=2))


def test_a_queue_that_is_taken_out_of_every_pool_is_reported(app):
    app.call("schedule", 2, queue="mail", delay=3600)
    app.apply(delayed_queue(**spec(pools=1, concurrency=2)))
    assert "'mail'" in app.wait_reason("NoPool", "UnservedQueues")
    mail = {"name": "mail", "waiting": 0, "scheduled": 2}
    becomes(lambda: app.get("dq", "app")["status"]["unservedQueues"], [mail])
    assert "'mail'" in app.wait_reason("UnservedQueue", "Healthy")
    assert ("UnservedQueue", "mail") in [
        (each["code"], each.get("subject")) for each in app.get("dq", "app")["status"]["concerns"]
    ]


def test_a_full_redis_is_not_ready_and_is_not_blamed_on_max_replicas(app):
    def limit(size):
        app.python(f"import jobs; jobs.connection().config_set('maxmemory', {size})")

    app.python("import jobs, rq; rq.suspension.suspend(jobs.connection())")
    app.call("schedule", 100, job="wait_for_room")
    app.wait_reason("Suspended")
    eventually(lambda: app.get("dq", "app")["status"].get("oldestWaitingSince"))
    limit(1)
    app.python("import jobs, rq; rq.suspension.resume(jobs.connection())")
    app.wait_reason("RedisFull")
    eventually(lambda: "full" in app.get("dq", "app")["status"]["pools"][0]["reason"])
    app.wait_reason("RedisFull", "RedisWarning")
    assert replicas(app, "default") == 1
    limit(0)
    app.wait_ready()
    eventually(lambda: app.call("counts")["finished"] == 101)


@pytest.mark.parametrize(
    ("resources", "advice"),
    [
        ({"limits": {"memory": "512MB"}}, "512Mi"),
        ({"limits": {"memory": "512m"}}, "write Mi for megabytes"),
        ({"requests": {"ephemeral-storage": "1gb"}}, "512Mi"),
        ({"requests": {"cpu": "500Mi"}}, "write cores like 500m"),
        ({"requests": {"cpu": -1}}, "greater than or equal to 0"),
    ],
)
def test_an_amount_that_cannot_work_is_refused_at_apply(app, resources, advice):
    written = json.dumps(delayed_queue("new", workers=[{"resources": resources}]))
    refusal = app.refusal("create", "--dry-run=server", "-f", "-", stdin=written)
    [[side, [name]]] = resources.items()
    assert f"spec.workers[0].resources.{side}.{name}" in refusal
    assert advice in refusal
    assert refusal.count("should match") <= 1
