"""`python -m shop.rush`: schedule 5,000 jobs, follow them, and report. Exits 1 if anything is missing."""

import os
import sys
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from redis import Redis
from rq import Queue

from shop import ledger
from shop.fates import follow
from shop.orders import QUEUES, place_order
from shop.report import job_ids, report

ORDERS = 1250  # four jobs each
HEAD_START = timedelta(seconds=15)  # to schedule them all in, so that lateness isn't the producer's
RUSH = timedelta(seconds=40)
PATIENCE = timedelta(minutes=2)  # with no job finishing


class Progress(NamedTuple):
    scheduled: int
    deferred: int
    waiting: int
    running: int
    finished: int


def read_progress(redis: Redis, queues: list[Queue]) -> Progress:
    # One transaction, so that no job is counted twice as it moves.
    with redis.pipeline() as pipeline:
        for queue in queues:
            pipeline.zcard(queue.scheduled_job_registry.key)
            pipeline.zcard(queue.deferred_job_registry.key)
            pipeline.llen(queue.key)
            pipeline.zcard(queue.started_job_registry.key)
            pipeline.zcard(queue.finished_job_registry.key)
        counts = pipeline.execute()
    states = len(Progress._fields)
    return Progress(*(sum(counts[state::states]) for state in range(states)))


def main() -> int:
    redis = Redis.from_url(os.environ["RQ_REDIS_URL"])
    opening = datetime.now(UTC) + HEAD_START
    orders = [
        place_order(redis, number, cents=999 + number, at=opening + RUSH * number / ORDERS)
        for number in range(ORDERS)
    ]
    queues = [Queue(name, connection=redis) for name in QUEUES]
    for fates in follow(queues, job_ids(orders), PATIENCE):  # noqa: B007 (the report takes the last)
        print(*read_progress(redis, queues))
    return 0 if report(orders, fates, ledger.entries(redis)) else 1


if __name__ == "__main__":
    sys.exit(main())
