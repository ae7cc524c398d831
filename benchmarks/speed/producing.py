"""What it costs to add jobs."""

import asyncio
import time
from datetime import UTC, datetime, timedelta
from functools import partial

import redis.asyncio
from rq import Queue
from rq.job import Job

from rq_delayed import AsyncDelayedQueue, DelayedQueue
from speed.apps import work
from speed.bench import in_turns

DAY = timedelta(days=1)
TASKS = 200


def producers(bench):
    stock, ours = Queue(connection=bench.redis), DelayedQueue(connection=bench.redis)

    def rate(count, add):
        bench.reset()
        started = time.perf_counter()
        add(range(count))
        return count / (time.perf_counter() - started)

    def one_by_one(queue, numbers):
        for number in numbers:
            queue.enqueue_in(DAY, work.noop, number)

    def in_bulk(numbers):
        due = datetime.now(UTC) + DAY
        ours.enqueue_many_at((due, ours.prepare_data(work.noop, [number])) for number in numbers)

    def build_only(numbers):
        return [Job.create(work.noop, [number], connection=bench.redis).to_dict() for number in numbers]

    def from_tasks(connect, tasks, numbers):
        async def task(enqueue, share):
            for number in share:
                await enqueue(work.noop, number)

        async def main():
            async with redis.asyncio.Redis.from_url(bench.server.url) as client:
                enqueue = connect(client)
                await asyncio.gather(*(task(enqueue, numbers[first::tasks]) for first in range(tasks)))

        asyncio.run(main())

    def awaited(tasks, count):
        clients = {
            "stock `enqueue` in `asyncio.to_thread`": lambda _: partial(asyncio.to_thread, stock.enqueue),
            "`AsyncDelayedQueue`, a plain client": lambda _: (
                AsyncDelayedQueue(connection=bench.redis).enqueue
            ),
            "`AsyncDelayedQueue`, `redis.asyncio`": lambda own: AsyncDelayedQueue(connection=own).enqueue,
        }
        return {
            f"{tasks} task{'s' * (tasks > 1)}: {name}": partial(
                rate, min(count, 4000) if "stock" in name else count, partial(from_tasks, connect, tasks)
            )
            for name, connect in clients.items()
        }

    in_a_loop = {
        "A loop of stock `enqueue_in`": partial(rate, 6000, partial(one_by_one, stock)),
        "A loop of ours": partial(rate, 6000, partial(one_by_one, ours)),
        "`enqueue_many_at`": partial(rate, 25_000, in_bulk),
        "RQ building the jobs, with nothing stored": partial(rate, 25_000, build_only),
    }
    yield ["One producer", "Jobs/s", "Over stock"]
    for figures in map(in_turns, (in_a_loop, awaited(TASKS, 16_000), awaited(1, 3000))):
        baseline = next(iter(figures.values()))
        yield from (
            [name, figure, f"{figure.median / baseline.median:.1f}x"] for name, figure in figures.items()
        )
