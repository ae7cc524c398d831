"""Measures the autoscaler on a real cluster, with the harness and the image of the cluster tests."""

import json
import math
import os
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from scaling.ours import Operator
from scaling.simulation import Result, Simulation, p99
from scaling.traces import replay_trace
from scaling.watching import watching
from support import scaling as scenarios
from support.cluster import OPERATOR_NAMESPACE, Namespace, eventually, temporary_namespace

# Runs in a pod. Each job's lateness is taken from what the job itself recorded when it started.
PLAY = """
import datetime, json, time, jobs, rq_delayed
queue, due = rq_delayed.DelayedQueue(connection=jobs.connection()), {{}}
for at, seconds, scheduled in sorted({trace}, key=lambda job: (not job[2], job[0])):
    if scheduled:
        job = queue.enqueue_at(datetime.datetime.fromtimestamp(at, datetime.UTC), "jobs.sleep", seconds)
    else:
        time.sleep(max(0, at - time.time()))
        job = queue.enqueue("jobs.sleep", seconds)
    due[job.id] = at
print(json.dumps(due))
"""


@contextmanager
def idle_pool(pool: dict[str, Any]) -> Iterator[Namespace]:
    with temporary_namespace() as namespace:
        # With no delay at first, so that the pod of the start-up goes at once.
        namespace.deploy(workers=[pool | {"autoscaling": pool["autoscaling"] | {"scaleDownDelaySeconds": 0}}])
        wait_for_no_pods(namespace)
        namespace.deploy(workers=[pool])
        yield namespace


def wait_for_no_pods(namespace: Namespace) -> None:
    eventually(
        lambda: not namespace.list("pods", "app.kubernetes.io/component=worker"), timeout=180, interval=1
    )


def play(namespace: Namespace, trace: list[tuple[float, float, bool]]) -> dict[str, float]:
    """Enqueues jobs, each given as its due time, its seconds and whether it is scheduled ahead."""
    due: dict[str, float] = json.loads(namespace.python(PLAY.format(trace=trace)))
    return due


def starts(namespace: Namespace) -> list[dict[str, Any]]:
    return [event for event in namespace.call("events") if event["event"] == "start"]


def report(text: str) -> None:
    click.echo(f"{text} (load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores)")


@click.group(chain=True)
def main() -> None:
    """Each command makes its own namespace. Several may be given."""
    Namespace(OPERATOR_NAMESPACE).create().install_chart()


@main.command()
def lateness() -> None:
    """From zero pods, 1,000 jobs that fall due over 5 s. All else is at its default."""
    with idle_pool({"autoscaling": {"minReplicas": 0}}) as namespace:
        first = time.time() + 70
        due = play(namespace, [(first + n / 200, 0, True) for n in range(1000)])
        assert scenarios.replicas(namespace) == 0
        time.sleep(first + 10 - time.time())
        started = sorted(starts(namespace), key=lambda event: due[event["job"]])
        late = [1000 * (event["time"] - due[event["job"]]) for event in started]
        assert len(late) == len(due)
        report(
            f"lateness: min {min(late):.0f} ms, p50 {statistics.median(late):.0f} ms, p99 {p99(late):.0f} ms"
        )
        click.echo(
            f"  worst of each 100 jobs: {[round(max(late[n : n + 100])) for n in range(0, 1000, 100)]} ms"
        )
        wait_for_no_pods(namespace)
        report(f"back at zero pods {time.time() - first - 5:.0f} s after the last job")
        click.echo("\n".join(scenarios.scaling_events(namespace)))


@main.command()
@click.option("--repeat", default=10, show_default=True)
def reaction(repeat: int) -> None:
    """The time from the first job of an unannounced backlog to the change of the Deployment's replicas."""
    pool = {"autoscaling": {"minReplicas": 0, "maxReplicas": 1, "scaleDownDelaySeconds": 0}}
    delays = []
    with idle_pool(pool) as namespace, watching(namespace, "deployments", ".spec.replicas") as changes:
        for attempt in range(repeat):
            at = math.ceil(time.time()) + 3 + attempt / repeat  # At each phase of the readings.
            play(namespace, [(at, 0, False)] * 50)
            raised = eventually(
                lambda at=at: [when for when, *_, value in changes if when > at and value != "0"]
            )
            delays.append(raised[0] - at)
            wait_for_no_pods(namespace)
    report(
        f"reaction in {repeat} runs: median {statistics.median(delays):.2f} s, slowest {max(delays):.2f} s"
    )


@main.command()
@click.option("--repeat", default=10, show_default=True)
def shrink(repeat: int) -> None:
    """From 4 pods to 1 around a job of seven grace periods."""
    with idle_pool(scenarios.QUICK_POOL) as namespace:
        histories = [scenarios.shrink_around_a_long_job(namespace) for _ in range(repeat)]
    once = histories.count(["start", "end"])
    report(f"shrink: the long job ran exactly once in {once} of {repeat} runs")
    if once < repeat:
        raise SystemExit(1)


@main.command()
@click.option("--seed", default=1, show_default=True)
def replay(seed: int) -> None:
    """One trace on the cluster, and in the simulator with the pods' measured start-up time."""
    trace = replay_trace(seed)
    with idle_pool(trace.pool) as namespace, watching(namespace, "pods", ".status.phase") as changes:
        earlier = len(scenarios.scaling_events(namespace))
        began = time.time()
        due = play(namespace, [(began + at, seconds, ahead) for at, seconds, ahead in trace.jobs])
        time.sleep(began + trace.seconds - time.time())
        wait_for_no_pods(namespace)
        started, events = starts(namespace), scenarios.scaling_events(namespace)[earlier:]

    added, deleted = (
        {pod: at for at, type_, pod, _ in changes if type_ == each} for each in ("ADDED", "DELETED")
    )
    real = Result(
        p99([event["time"] - due[event["job"]] for event in started]),
        sum(deleted[pod] - added[pod] for pod in added),
        len(started) - len(due),
        len(events),
    )
    # The pods of the unannounced burst find jobs waiting, so their first job marks the end of their start-up.
    burst = began + min(job.due for job in trace.jobs if not job.scheduled)
    first_job = {event["pod"]: event["time"] for event in reversed(started)}
    pod_start = statistics.mean(first_job[pod] - at for pod, at in added.items() if at > burst)
    simulation = Simulation(trace, pod_start_seconds=pod_start)
    report(f"replay: pods started in {pod_start:.1f} s")
    click.echo(f"  cluster:   {real}\n  simulator: {simulation.run(Operator(simulation))}")
    click.echo("\n".join(events))


if __name__ == "__main__":
    main()
