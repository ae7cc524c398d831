"""Jobs of pods that die. The tests print how long recovery took: run them with -rP to see it."""

import time

import pytest

from support.cluster import eventually, temporary_namespace
from support.scaling import history


@pytest.fixture(scope="module")
def app():
    one_pod = {"autoscaling": {"maxReplicas": 1}}
    workers = [
        {"resources": {"limits": {"memory": "256Mi"}}, **one_pod},
        {"name": "once", "queues": ["once"], "onInterrupt": "Fail", **one_pod},
    ]
    with temporary_namespace() as namespace:
        namespace.deploy(timer={"replicas": 1}, workers=workers)
        yield namespace


def wait_for_starts(namespace, job, count):
    def starts():
        found = [event for event in namespace.call("events", job) if event["event"] == "start"]
        return len(found) >= count and found

    return eventually(starts)


def test_a_job_starts_again_after_an_oom_kill(app):
    [job] = app.call("schedule", job="exhaust_memory_once")
    first, second = wait_for_starts(app, job, 2)
    print(f"started again {second['time'] - first['time']:.1f} s after it began to fill the memory")
    eventually(lambda: app.call("counts")["finished"] == 1)
    assert history(app, job) == ["start", "start", "end"]
    # On cgroup v2 the whole container is killed, and on v1 only the job's process.
    eventually(lambda: any("memory" in told for told in app.told("Crashed") + app.told("JobsRecovered")))


def test_after_a_forced_deletion_a_job_starts_again_unless_its_pool_says_fail(app):
    [again], [once] = (
        app.call("schedule", job="hold", seconds=0.2, queue=queue) for queue in ("default", "once")
    )
    pods = [wait_for_starts(app, job, 1)[0]["pod"] for job in (again, once)]

    deleted_at = time.time()
    app.kubectl("delete", "pods", *pods, "--force", "--grace-period=0")
    _, second = wait_for_starts(app, again, 2)
    print(f"started again {second['time'] - deleted_at:.1f} s after the forced deletion")
    assert second["pod"] not in pods

    eventually(lambda: app.call("counts", "once")["failed"] == 1)
    app.call("release")
    eventually(lambda: "end" in history(app, again))
    assert (history(app, again), history(app, once)) == (["start", "start", "end"], ["start"])
