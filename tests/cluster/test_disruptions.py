import time
from collections import Counter

from support.cluster import Namespace, becomes, eventually, worker_names
from support.controller import ROLLING

WORKERS = "app-worker-default"
POOL = ROLLING | {
    "name": "default",
    "queues": ["default"],
    "concurrency": 50,
    "terminationGracePeriodSeconds": 10,
    "autoscaling": {"minReplicas": 2, "maxReplicas": 2},
}


def restart(namespace, pod):
    namespace.kubectl("rollout", "restart", "deployment", WORKERS)


def delete(namespace, pod):
    namespace.kubectl("delete", "pod", pod, "--wait=false")


def pod_that_runs(namespace, job):
    """Wait until the workers have settled and one of them runs the job."""
    namespace.wait_rolled_out(WORKERS)

    def live_pod():
        live = worker_names(namespace)
        return next((start["pod"] for start in namespace.call("events", job) if start["pod"] in live), None)

    return eventually(live_pod)


def test_5000_delayed_jobs_survive_a_rolling_restart_a_pod_deletion_and_an_eviction(namespace):
    namespace.deploy(workers=[POOL])
    [overrunning] = namespace.call("schedule", job="hold", seconds=0.1)

    # Each disruption hits the pod that runs the overrunning job, while a wave of short jobs is falling due.
    short, disrupted = [], {}
    for disrupt, count, job in [
        (restart, 2000, "sleep"),
        (delete, 1500, "sleep_async"),
        (Namespace.evict, 1500, "sleep"),
    ]:
        pod = pod_that_runs(namespace, overrunning)
        short += namespace.call("schedule", count, job=job, seconds=0.5, spread=count / 120)
        disrupted[pod] = time.time()
        disrupt(namespace, pod)
        eventually(lambda pod=pod: not namespace.get("pods", pod))

    pod_that_runs(namespace, overrunning)
    namespace.call("release")
    all_done = {"scheduled": 0, "waiting": 0, "running": 0, "finished": 5001, "failed": 0}
    becomes(lambda: namespace.call("counts"), all_done)

    events = namespace.call("events")
    starts = Counter(event["job"] for event in events if event["event"] == "start")
    ends = Counter(event["job"] for event in events if event["event"] == "end")
    assert len(set(short)) == 5000
    assert [job for job in short if (starts[job], ends[job]) != (1, 1)] == []
    assert starts[overrunning] > len(disrupted)
    assert ends[overrunning] == 1

    # The pods were at work when they were hit, and gave the long job back themselves: none was killed.
    last_end = {event["pod"]: event["time"] for event in events if event["event"] == "end"}
    assert [pod for pod, when in disrupted.items() if last_end[pod] <= when] == []
    queue = namespace.call("load")["queues"]["default"]
    assert queue["handedBack"] >= starts[overrunning] - 1  # a job claimed just as SIGTERM came counts too
    assert queue["recovered"] == 0
