"""A pool's choice of process reaches its workers. The tests without a cluster show what each choice means."""

import pytest

from support.cluster import becomes, eventually, temporary_namespace
from support.scaling import history

POOLS = {"default": {}, "lasting": {"maxJobsPerProcess": 0}, "unwinding": {"unwind": True}}


@pytest.fixture(scope="module")
def app():
    """Each pool has one slot, and a queue of its own name."""
    workers = [
        {"name": name, "queues": [name], "autoscaling": {"maxReplicas": 1}, **pool}
        for name, pool in POOLS.items()
    ]
    with temporary_namespace() as namespace:
        namespace.deploy(timer={"replicas": 1}, workers=workers)
        yield namespace


def run(app, queue, function):
    """Returns the job, once it has started."""
    [job] = app.call("schedule", job=function, seconds=0.2, queue=queue)
    eventually(lambda: history(app, job))
    return job


@pytest.mark.parametrize(("queue", "number"), [("default", 1), ("lasting", 2)])
def test_a_job_has_its_own_process_unless_the_pool_sets_no_limit(app, queue, number):
    run(app, queue, "count_in_a_global")
    assert history(app, run(app, queue, "count_in_a_global")) == [f"job {number} of its process"]


@pytest.mark.parametrize(("queue", "events"), [("default", ["start"]), ("unwinding", ["start", "finally"])])
def test_a_stopped_job_is_killed_unless_the_pool_unwinds(app, queue, events):
    job = run(app, queue, "hold_and_tidy_up")
    app.call("stop", job)
    run(app, queue, "sleep")  # It needs the slot, so the stopped job has ended.
    becomes(lambda: history(app, job), events)
