"""No one call keeps Redis from its other clients for long. `make bench ARGS=bounds` measures the time."""

import os
import signal
from datetime import timedelta

import pytest
import rq

from places.clocks import recover_dead_workers
from places.monitoring import script_calls
from support import jobs
from support.waiting import wait_for

MOST_COMMANDS = 10_000  # about 20 ms
DAY = timedelta(days=1)


@pytest.mark.newest_rq
def test_dead_ids_in_rqs_rate_limit_are_dropped_in_bounded_steps(rig, queue):
    limit = rq.RateLimit(key="api", concurrency=1)
    first, last = (queue.enqueue(jobs.note, name, rate_limit=limit) for name in ("first", "last"))
    rig.redis.zadd("rq:rl:api:rate_limited", {f"gone-{number}": number for number in range(20_000)})

    with script_calls(rig) as calls:
        rig.worker("--with-timer")
        rig.wait_status("finished", first, last)

    assert max(call.commands for call in calls) < MOST_COMMANDS


@pytest.mark.parametrize("dead", ["process", "worker"])
def test_the_jobs_of_a_dead_process_or_worker_are_recovered_in_bounded_steps(rig, queue, journal, dead):
    count = 1000
    queue.enqueue(jobs.gated, "tells its process")
    running = queue.enqueue_many([queue.prepare_data("asyncio.sleep", [3600], timeout=-1)] * (count - 1))
    worker = rig.worker("--concurrency", count)
    wait_for(lambda: rig.redis.zcard("rq:wip:default") == count)
    (start,) = journal.wait("start")
    queue.pause()

    with script_calls(rig) as calls:
        if dead == "process":
            os.kill(start.pid, signal.SIGKILL)
        else:
            worker.kill()
            recover_dead_workers(rig)
        wait_for(lambda: queue.count == count)

    assert max(call.commands for call in calls) < MOST_COMMANDS
    assert queue.job_ids[1:] == [job.id for job in running]


@pytest.mark.parametrize(
    "how",
    [
        pytest.param("enqueue, unique", marks=pytest.mark.newest_rq),
        pytest.param("enqueue_in, unique", marks=pytest.mark.newest_rq),
        "enqueue_many_at",
    ],
)
def test_a_large_argument_does_not_pass_through_lua(rig, queue, how):
    argument = os.urandom(2_000_000)
    adds = {
        "enqueue, unique": lambda: queue.enqueue(len, argument, job_id="x", unique=True),
        "enqueue_in, unique": lambda: queue.enqueue_in(DAY, len, argument, job_id="x", unique=True),
        "enqueue_many_at": lambda: queue.enqueue_many_at(
            [(DAY, queue.prepare_data(len, [argument], job_id="x"))]
        ),
    }

    with script_calls(rig) as calls:
        adds[how]()

    assert max((call.size for call in calls), default=0) < len(argument) / 10
    assert queue.fetch_job("x").args[0] == argument
