"""What the cluster tests and the benchmarks of scaling both do."""

import json
import time

from support.cluster import delayed_queue, eventually, worker_names

GRACE_SECONDS = 3
LONG_JOB_SECONDS = 7 * GRACE_SECONDS
QUICK_POOL = {
    "terminationGracePeriodSeconds": GRACE_SECONDS,
    "autoscaling": {"minReplicas": 0, "maxReplicas": 4, "targetWaitSeconds": 0, "scaleDownDelaySeconds": 2},
}


def create_hanging_timer(namespace):
    """A resource named hung, whose timer accepts connections and never answers."""
    never_answer = "import socket, time; s = socket.create_server(('', 9470), backlog=4096); time.sleep(9999)"
    timer = {
        "name": "timer",
        "command": ["python", "-c", never_answer],
        "readinessProbe": {"httpGet": None, "exec": {"command": ["true"]}, "periodSeconds": 30},
        "livenessProbe": None,
    }
    hung = delayed_queue(
        "hung",
        redis={"url": "redis://127.0.0.1:1"},
        timer={"replicas": 1, "podTemplate": {"spec": {"containers": [timer]}}},
        workers=[{"suspend": True}],
    )
    namespace.kubectl("create", "-f", "-", stdin=json.dumps(hung))


def edit_pool(namespace, **fields):
    """Set fields of the first pool, or of its autoscaling."""
    [pool, *_] = namespace.get("dq", "app")["spec"]["workers"]
    patch = [
        {
            "op": "add",
            "path": f"/spec/workers/0{'/autoscaling' * (name in pool['autoscaling'])}/{name}",
            "value": value,
        }
        for name, value in fields.items()
    ]
    namespace.kubectl("patch", "dq", "app", "--type=json", "-p", json.dumps(patch))


def replicas(namespace):
    return namespace.get("deployment", namespace.pool())["spec"]["replicas"]


def scaling_events(namespace):
    return namespace.told("Scaled")


def occupy_pods(namespace, count):
    """Start a job that runs until it is released on each of so many pods. Returns its start by pod."""
    held = namespace.call("schedule", count, job="hold", seconds=0.2)

    def all_started():
        starts = {event["pod"]: event for event in namespace.call("events") if event["job"] in held}
        return len(starts) == count and starts

    return eventually(all_started)


def history(namespace, job):
    return [event["event"] for event in namespace.call("events", job)]


def shrink_around_a_long_job(namespace):
    """Take a QUICK_POOL from 4 pods to 1 while a job runs for 7 grace periods. Returns that job's history."""
    starts = occupy_pods(namespace, 4)
    began = time.monotonic()
    # Left to itself, Kubernetes would sooner delete a pod that became ready late.
    pod = max(starts, key=lambda name: starts[name]["time"])
    long_job = starts.pop(pod)["job"]
    namespace.call("release", *(start["job"] for start in starts.values()))
    eventually(lambda: len(worker_names(namespace)) <= 1)
    assert worker_names(namespace) == {pod}
    time.sleep(max(GRACE_SECONDS, began + LONG_JOB_SECONDS - time.monotonic()))  # The job's length.
    namespace.call("release", long_job)
    eventually(lambda: "end" in history(namespace, long_job))
    return history(namespace, long_job)
