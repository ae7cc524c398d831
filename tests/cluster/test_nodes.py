"""What takes pods away from running jobs: a node's drain, a node autoscaler and a foreground deletion."""

from collections import Counter

import pytest

from rq_delayed_operator.scaling.protection import KEEP_OFF
from support.cluster import PATIENCE, TIMEOUT, becomes, eventually, temporary_namespace
from support.scaling import edit_pool, history, occupy_pods

LABEL = "rq-delayed.io/spare-node"
SPARE = f"--selector={LABEL}"
ON_SPARE = {"podTemplate": {"spec": {"nodeSelector": {LABEL: "true"}, "tolerations": [{"key": LABEL}]}}}
REDIS = "app-dq-redis-0"
POOL = {
    "concurrency": 20,
    "terminationGracePeriodSeconds": PATIENCE,
    "protectAfterSeconds": 0,
    "autoscaling": {"minReplicas": 2, "maxReplicas": 2},
}
SPEC = {"timer": {"replicas": 1, **ON_SPARE}, "redis": {"managed": ON_SPARE}, "workers": [POOL], **ON_SPARE}


@pytest.fixture(scope="module")
def app():
    """A resource whose pods and volume are all on the spare node. The last test deletes it."""
    with temporary_namespace() as namespace:
        try:
            # The taint keeps other tests' pods off it.
            namespace.kubectl("taint", "nodes", SPARE, f"{LABEL}:NoSchedule", "--overwrite")
            namespace.kubectl("uncordon", SPARE)
            namespace.deploy(**SPEC)
            yield namespace
        finally:
            namespace.kubectl("cordon", SPARE)


def running_pods(namespace):
    return {
        pod["metadata"]["name"]
        for pod in namespace.list("pods")
        if any("running" in each["state"] for each in pod["status"].get("containerStatuses", []))
    }


def test_in_a_drain_redis_leaves_after_the_workers_and_no_job_is_lost_or_run_twice(app):
    assert len({pod["spec"]["nodeName"] for pod in app.list("pods")}) == 1
    # The long ones outlast Redis's wait for a drain to begin. The short ones go on until Redis has left.
    jobs = app.call("schedule", 24, job="sleep_through_outages", seconds=14)
    eventually(lambda: len({event["pod"] for event in app.call("events")}) == 2)
    jobs += app.call("schedule", 300, job="sleep_through_outages", seconds=1, spread=30)

    # Had Redis left first, the workers could not record their jobs, which would then start twice.
    app.kubectl("drain", SPARE, "--ignore-daemonsets", TIMEOUT)
    assert REDIS not in running_pods(app)
    app.wait_saying("`kubectl uncordon` that node")

    app.kubectl("uncordon", SPARE)
    eventually(lambda: REDIS in running_pods(app))
    app.wait_ready()
    all_done = {"scheduled": 0, "waiting": 0, "running": 0, "finished": len(jobs), "failed": 0}
    becomes(lambda: app.call("counts"), all_done)
    events = {tuple(event.values()) for event in app.call("events")}  # a job may have sent one twice
    assert Counter(event[:2] for event in events) == {(e, job): 1 for job in jobs for e in ("start", "end")}


def test_node_autoscalers_are_kept_off_a_pod_only_while_it_runs_a_long_job(app):
    def annotations():
        pods = (pod["metadata"] for pod in app.pods("worker"))
        return {pod["name"]: pod.get("annotations", {}) for pod in pods}

    app.wait_rolled_out(app.pool())
    [(busy, start)] = occupy_pods(app, 1).items()
    app.kubectl("annotate", "pod", busy, "karpenter.sh/do-not-disrupt=true")
    before = annotations()
    edit_pool(app, protectAfterSeconds=2)

    eventually(lambda: KEEP_OFF.items() <= annotations()[busy].items())
    assert annotations() | {busy: before[busy]} == before
    app.call("release", start["job"])
    becomes(annotations, before)


def test_redis_serves_until_the_workers_of_a_resource_deleted_in_the_foreground_have_drained(app):
    [(worker, start)] = occupy_pods(app, 1).items()
    app.kubectl("delete", "dq", "app", "--cascade=foreground", "--wait=false")
    eventually(lambda: not app.pods("worker") and not app.list("pods", "app.kubernetes.io/component=timer"))
    eventually(lambda: app.kubectl("exec", worker, "--", "python", "-c", "import jobs; print(jobs.counts())"))
    # Not from the worker's pod, which would end under the command.
    release = "REDISCLI_AUTH=$REDIS_PASSWORD redis-cli set test:released 1"
    app.kubectl("exec", REDIS, "--", "sh", "-c", release)
    eventually(lambda: not app.list("delayedqueues,deployments,statefulsets,pods"))

    app.deploy(**SPEC | {"workers": [{"suspend": True}]})
    assert history(app, start["job"]) == ["start", "end"]
    counts = app.call("counts")
    assert (counts["running"], counts["waiting"], counts["failed"]) == (0, 0, 0)
