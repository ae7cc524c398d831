"""Opens batches all through a chaos run, and checks when each has called back.

Their members have queues of their own, and the callbacks stay on one that no worker serves.
"""

import random
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from redis import RedisError
from rq import Queue, Retry, get_current_job
from rq.job import Job

import rq_delayed
from rq_delayed import DelayedQueue, Snooze

QUEUES = QUEUE, STOCK_QUEUE, CALLBACKS = "members", "members-for-rq", "callbacks"
KEEP_SECONDS = 3
STEPS_PER_STOCK_WORKER = 12
WAYS = (*["finish"] * 12, "retry", "retry", "snooze", "snooze", "add", "add", "stock", "fail")
WITHDRAWALS = ("cancel", "rq cancel", "rq delete", "expire")


def member(way):
    job = get_current_job()
    time.sleep(0.05)  # so that faults meet some
    if way == "fail" or (way == "retry" and job.retries_left):
        raise ValueError(way)
    if way == "snooze" and time.time() - job.created_at.timestamp() < 1:
        raise Snooze(0.5)
    if way == "add" and hasattr(rq_delayed, "current_batch"):  # which the last release lacks
        with suppress(RedisError):
            rq_delayed.current_batch().enqueue(member, "finish", result_ttl=-1)


@dataclass
class Opened:
    id: str
    is_sealed: bool = False
    ways: list = field(default_factory=list)
    last_step_at: float = 0  # it can't end before this


class Batches:
    def __init__(self, rig, seed):
        self._rig, self._random = rig, random.Random(f"{seed} batches")
        self._queue, self._opened = DelayedQueue(QUEUE, connection=rig.redis), []
        self.counts = Counter()

    def step(self):
        """Redis must be up."""
        callbacks = {
            f"on_{name}": self._queue.prepare_data("never.run", [len(self._opened), name])
            for name in ("complete", "success")
        }
        batch = self._queue.batch(**callbacks, callback_queue=CALLBACKS, keep=KEEP_SECONDS)
        self._opened.append(
            opened := Opened(batch.id, ways=self._random.choices(WAYS, k=self._random.randrange(7)))
        )
        withdrawal = self._random.choice([*WITHDRAWALS, *[None] * 6])
        with suppress(KeyError), batch:
            for way in opened.ways:
                target = batch.on(STOCK_QUEUE) if way == "stock" else batch
                target.enqueue(member, way, retry=Retry(1) if way == "retry" else None, result_ttl=-1)
            held = withdrawal and batch.enqueue_in(timedelta(days=1), member, "finish")
            if self._random.random() < 0.05:
                raise KeyError
            opened.is_sealed, opened.last_step_at = True, time.time()
        if held:
            opened.ways.append(withdrawal)
            opened.last_step_at = time.time()
            self._withdraw(held, withdrawal)
        self.counts.update([*opened.ways, "sealed" if opened.is_sealed else "abandoned"])
        if len(self._opened) % STEPS_PER_STOCK_WORKER == 0:
            self.run_stock_worker()

    def run_stock_worker(self):
        if self._rig.redis.llen(f"rq:queue:{STOCK_QUEUE}"):
            flags = ("--burst", "--worker-class", "rq.SimpleWorker")
            self._rig.stock("worker", *flags, STOCK_QUEUE).wait_for_stock_sign_off()

    def unexpired(self):
        return self._rig.redis.zcard("rq:dq:v1:batches")

    def problems(self):
        """Removes their jobs, and leaves what the batches have left."""
        redis, called_back, members = self._rig.redis, defaultdict(list), defaultdict(list)
        for job in (callbacks := Queue(CALLBACKS, connection=redis)).jobs:
            called_back[tuple(job.args)].append(job.enqueued_at.timestamp())
        callbacks.empty()
        for name in (QUEUE, STOCK_QUEUE):
            for state in ("finished", "failed", "canceled", "scheduled"):
                for job in Job.fetch_many(
                    [each.decode() for each in redis.zrange(f"rq:{state}:{name}", 0, -1)], redis
                ):
                    if job:
                        members[redis.hget(job.key, "dq:v1:batch").split()[1].decode()].append(job)
                        job.delete()
                redis.delete(f"rq:{state}:{name}")
        for number, opened in enumerate(self._opened):
            times = {name: called_back[number, name] for name in ("complete", "success")}
            self.counts.update({f"on_{name}": len(each) for name, each in times.items()})
            yield from (
                (kind, f"batch {number} of {opened.ways}")
                for kind in _judge(opened, times, members[opened.id])
            )

    def _withdraw(self, job, way):
        if way == "expire":
            self._rig.redis.pexpire(job.key, 200)
        else:
            {"cancel": lambda: self._queue.cancel(job), "rq cancel": job.cancel, "rq delete": job.delete}[
                way
            ]()


def _judge(opened, times, members):
    has_succeeded = not set(opened.ways) & set(WITHDRAWALS) and all(
        job._status == "finished" for job in members
    )
    if [len(times["complete"]), len(times["success"])] != [
        opened.is_sealed,
        opened.is_sealed and has_succeeded,
    ]:
        yield "called back too seldom or too often"
    last_end = max([opened.last_step_at, *(job.ended_at.timestamp() for job in members if job.ended_at)])
    # A worker reckons Redis's clock from its last reply.
    if any(each < last_end - 0.02 for each in times["complete"] + times["success"]):
        yield "called back early"
    if sum(bool(job.ended_at) for job in members) < sum(way in WAYS for way in opened.ways):
        yield "member lost"
