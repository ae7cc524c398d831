"""`python -m shop.rush`: schedule 5,000 jobs, follow them, and report. Exits 1 if one was lost."""

import os
import statistics
import sys
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from redis import Redis
from rq import Queue

from shop import ledger
from shop.orders import place_order

ORDERS = 1250  # four jobs each
HEAD_START = timedelta(seconds=15)  # to schedule them all in, so that lateness isn't the producer's
RUSH = timedelta(seconds=40)
PATIENCE = timedelta(minutes=2)  # after the last due time


class Progress(NamedTuple):
    scheduled: int
    waiting: int
    running: int
    finished: int


def read_progress(redis: Redis, queues: list[Queue]) -> Progress:
    # One transaction, so that no job is counted twice or missed as it moves.
    with redis.pipeline() as pipeline:
        for queue in queues:
            pipeline.zcard(queue.scheduled_job_registry.key)
            pipeline.llen(queue.key)
            pipeline.zcard(queue.started_job_registry.key)
            pipeline.zcard(queue.finished_job_registry.key)
        counts = pipeline.execute()
    return Progress(*(sum(counts[state::4]) for state in range(4)))


def follow(redis: Redis, queues: list[Queue], deadline: datetime) -> None:
    while datetime.now(UTC) < deadline:
        progress = read_progress(redis, queues)
        print(*progress)
        if not (progress.scheduled or progress.waiting or progress.running):
            return
        time.sleep(2)


def report(due: dict[str, datetime], finished: set[str], starts: list[ledger.Start]) -> int:
    """Print what became of the jobs, and return how many were lost."""
    starts = [start for start in starts if start.job in due]
    runs = Counter(start.job for start in starts)
    lost = len(due.keys() - (finished & runs.keys()))
    print(f"finished   {len(due) - lost} of {len(due)}, on {len({start.pod for start in starts})} pods")
    print(f"lost       {lost}")
    print(f"run twice  {sum(count > 1 for count in runs.values())}")
    first_starts = {start.job: start.time for start in reversed(starts)}
    late = [1000 * (started - due[job].timestamp()) for job, started in first_starts.items()]
    if len(late) > 1:
        p99 = statistics.quantiles(late, n=100, method="inclusive")[-1]
        print(
            f"lateness   least {min(late):.0f} ms, median {statistics.median(late):.0f} ms, "
            f"99th percentile {p99:.0f} ms, most {max(late):.0f} ms"
        )
    return lost


def main() -> int:
    redis = Redis.from_url(os.environ["RQ_REDIS_URL"])
    queues = [Queue(name, connection=redis) for name in ("high", "default", "low")]
    opening = datetime.now(UTC) + HEAD_START
    due: dict[str, datetime] = {}
    for order in range(ORDERS):
        due |= place_order(redis, order, cents=999 + order, at=opening + RUSH * order / ORDERS)
    follow(redis, queues, deadline=max(due.values()) + PATIENCE)
    finished = {job for queue in queues for job in queue.finished_job_registry.get_job_ids()}
    return 1 if report(due, finished, ledger.starts(redis)) else 0


if __name__ == "__main__":
    sys.exit(main())
