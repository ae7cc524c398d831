"""Where jobs are, by RQ's queues and registries. A job is lost only if it is in none of them."""

import time
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from rq import Queue


class Fates(NamedTuple):
    finished: set[str]
    waiting: set[str]  # scheduled, deferred, queued or running
    failed: set[str]
    lost: set[str]


def read(queues: list[Queue], jobs: set[str], finished: set[str]) -> Fates:
    """`finished` were seen to finish earlier: RQ forgets a finished job after its result_ttl."""
    # One transaction, so that no job is missed as it moves.
    with queues[0].connection.pipeline() as pipeline:
        for queue in queues:
            pipeline.zrange(queue.finished_job_registry.key, 0, -1)
            pipeline.zrange(queue.failed_job_registry.key, 0, -1)
            pipeline.zrange(queue.scheduled_job_registry.key, 0, -1)
            pipeline.zrange(queue.deferred_job_registry.key, 0, -1)
            pipeline.zrange(queue.ready_job_registry.key, 0, -1)
            pipeline.zrange(queue.started_job_registry.key, 0, -1)
            pipeline.lrange(queue.key, 0, -1)
        replies = pipeline.execute()
    places = len(replies) // len(queues)
    # A started job's entry is its id, a colon, and the id of that run.
    done, failed, *pending = (
        jobs & {entry.decode().partition(":")[0] for reply in replies[place::places] for entry in reply}
        for place in range(places)
    )
    finished = finished | done
    waiting = set().union(*pending) - finished
    failed = failed - finished - waiting
    return Fates(finished, waiting, failed, jobs - finished - waiting - failed)


def follow(queues: list[Queue], jobs: set[str], patience: timedelta) -> Iterator[Fates]:
    """Ends when all have finished, or when none has for `patience`. So a slow machine gets its time."""
    finished: set[str] = set()
    last_progress = time.monotonic()
    while True:
        fates = read(queues, jobs, finished)
        yield fates
        if fates.finished != finished:
            finished, last_progress = fates.finished, time.monotonic()
        if finished == jobs or time.monotonic() - last_progress >= patience.total_seconds():
            return
        time.sleep(2)


def print_unfinished(fates: Fates, width: int) -> None:
    hint = ": still in Redis, but the workers are stuck or too slow here" if fates.waiting else ""
    print(f"{'waiting':{width}}{len(fates.waiting)}{hint}")
    print(f"{'failed':{width}}{len(fates.failed)}")
    print(f"{'lost':{width}}{len(fates.lost)}")
