"""Pods that start through a wrapper, and pods that are deleted while they start."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import PATIENCE, TIMEOUT, CommandError, delayed_queue, eventually, temporary_namespace

TEXT = "$(RQ_REDIS_URL) $$ 'a b'"
# Like any shell, it has no handler for SIGTERM.
WRAPPER = ["sh", "-c", 'sleep 2; export INJECTED="$0"; exec "$@"', TEXT]


def pool(name, **pod):
    return {"name": name, "suspend": True, "concurrency": 5, "podTemplate": {"spec": pod}}


SPEC = {
    "command": WRAPPER,
    "timer": {"replicas": 1},
    "workers": [
        pool("wrapped"),
        pool("bare", containers=[{"name": "worker", "command": ["rq-delayed"]}]),
        pool("shared", shareProcessNamespace=True),
    ],
}


@pytest.fixture(scope="module")
def app():
    with temporary_namespace() as namespace:
        namespace.deploy(**SPEC)
        yield namespace


def test_the_wrapper_gets_its_words_as_they_were_written(app):
    environments = app.in_timer("sh", "-c", "cat /proc/*/environ; true")
    assert f"INJECTED={TEXT}" in environments.split("\0")


def test_thirty_pods_deleted_while_they_start_all_stop_and_strand_no_job(app):
    deployments = ["app-timer", *(app.pool(each["name"]) for each in SPEC["workers"])]
    templates = [app.get("deployment", name)["spec"]["template"] for name in deployments]
    jobs = app.call("schedule", 1000, seconds=0.5)
    chance = random.Random(1)
    # Seconds after the pod was made. The last go when their container runs, however long that takes here.
    moments = [chance.uniform(0, 5) for _ in range(24)] + [None] * 6

    def start_and_delete(number, seconds):
        # The Deployment's pod without its labels, so that no other replaces it.
        name, spec = f"pod-{number}", templates[number % len(templates)]["spec"]
        spec = spec | {"terminationGracePeriodSeconds": 2 * PATIENCE}  # A lost SIGTERM outlasts the wait.
        app.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
        if seconds is None:
            eventually(lambda: app.get("pods", name)["status"]["phase"] == "Running", interval=0.05)
        else:
            time.sleep(seconds)
        app.kubectl("delete", "pod", name, TIMEOUT)

    with ThreadPoolExecutor(5) as threads:
        list(threads.map(start_and_delete, range(30), moments))

    counts, events = app.call("counts"), app.call("events")
    ran = {event["job"] for event in events}
    waiting = len(jobs) - len(ran)
    assert counts == {"scheduled": 0, "waiting": waiting, "running": 0, "finished": len(ran), "failed": 0}
    assert set(Counter((event["job"], event["event"]) for event in events).values()) <= {1}
    assert app.call("load")["queues"]["default"]["recovered"] == 0

    def started():
        return {each["involvedObject"]["name"] for each in app.list("events") if each["reason"] == "Started"}

    # Else the moments have all missed the start.
    workers = {f"pod-{number}" for number in range(30) if number % len(templates)}
    eventually(lambda: started() & workers - {event["pod"] for event in events})


@pytest.mark.parametrize(
    ("command", "said"),
    [(["doppler", "run", "--"], "lacks doppler"), (["env", "PATH=/"], "lacks rq-delayed")],
)
def test_the_status_names_the_program_that_is_missing(app, command, said):
    app.apply(delayed_queue(**SPEC | {"command": command}))
    app.wait_saying(said)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["", "run"], "must start with a program"),
        (["ddtrace-run", "rq-delayed"], "the operator adds it"),
        (["rq-delayed", "worker"], "the operator adds it"),
        (["ddtrace-run", "rq-delayed", "worker", "high"], "the operator adds it"),
        (["sh", "-c", 'exec "$@"'], "add a word after the script"),
        (["env"] * 33, "at most 32 items"),
        (["env", "a\0b"], "spec.command"),
    ],
)
def test_a_command_that_cannot_work_is_refused_at_apply(app, command, message):
    with pytest.raises(CommandError, match=message):
        app.apply(delayed_queue("new", command=command))
