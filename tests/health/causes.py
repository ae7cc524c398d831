"""Each concern's real cause. A function yields its subject and words that it must have, and then mends it."""

import signal
from datetime import UTC, datetime, timedelta

from rq import Retry, Worker
from rq.registry import StartedJobRegistry

from rq_delayed import DelayedQueue
from support import jobs
from support.waiting import wait_for

DAY = timedelta(days=1)


def killed_worker(rig):
    job = rig.queue.enqueue(jobs.gated, "held")
    worker = rig.worker(env={"RQ_DELAYED_POD": "shop-worker-1"})
    rig.journal.wait("start")
    worker.kill()
    yield "shop-worker-1", job.id
    rig.journal.open()
    rig.worker()


def crashing(rig):
    rig.queue.enqueue(jobs.hard_exit, "again and again")
    rig.burst()
    yield "default", "3 times"
    rig.redis.zunionstore("rq:dq:v1:deaths", {"rq:dq:v1:deaths": 0.999})  # days ago
    assert rig.command("delete", "--state", "failed", "--all", "--yes").exit_code() == 0


def no_timer(rig):
    DelayedQueue("later", connection=rig.redis).enqueue_in(DAY, jobs.current_id)
    Worker(["later"], connection=rig.redis).register_birth()
    yield "later", "1 scheduled job"
    rig.timer("later")


def no_worker(rig):
    rig.queue.enqueue(jobs.current_id)
    yield "default", "1 job waiting"
    rig.burst()


def unserved(rig):
    rig.redis.sadd("rq:queues", *(f"rq:queue:idle-{number}" for number in range(55)))
    rig.stock_queue("注文 <b>").enqueue(jobs.current_id)
    yield "注文 <b>", "1 job waiting"
    rig.burst("注文 <b>")


def failures(rig, work=lambda rig: rig.burst("mail", "--concurrency", 8)):
    for number in range(40):
        rig.stock_queue("mail").enqueue(jobs.fail_once if number < 30 else jobs.identity, f"job {number}")
    work(rig)
    yield "mail", "30 of 40 jobs failed"
    assert rig.command("requeue", "--all", "--yes").exit_code() == 0
    work(rig)


def stock_failures(rig):
    return failures(
        rig, lambda rig: rig.stock("worker", "mail", "--burst", "-w", "rq.SimpleWorker").exit_code()
    )


def retried_failures(rig):
    wait_for(lambda: rig.redis.exists("rq:dq:v1:history-read:default"))
    for _ in range(10):
        rig.queue.enqueue(jobs.fail, "for now", retry=Retry(1, interval=3600))
    rig.burst("--concurrency", 8)
    yield "default", "10 of 10 attempts failed"
    rig.queue.enqueue_many([rig.queue.prepare_data(jobs.current_id)] * 10)
    rig.burst("--concurrency", 8)


def long_wait(rig):
    Worker(["default"], connection=rig.redis).register_birth()
    job = rig.queue.enqueue(jobs.current_id)
    rig.redis.hset(
        job.key, "enqueued_at", f"{datetime.now(UTC) - timedelta(minutes=6):%Y-%m-%dT%H:%M:%S.%fZ}"
    )
    yield "default", "one for 6 min"
    rig.burst()


def abandoned(rig):
    registry = StartedJobRegistry(queue=rig.stock_queue("old"))
    rig.redis.sadd("rq:queues", "rq:queue:old")
    rig.redis.zadd(registry.key, {"job:execution": 1})
    yield "old", "1 job"
    registry.cleanup()


def stranded(rig):
    parent = rig.queue.enqueue_in(DAY, jobs.current_id)
    rig.queue.enqueue(jobs.current_id, depends_on=parent)
    rig.queue.cancel(parent)
    yield "default", "1 job"
    assert rig.command("cancel", "--stranded", "--queue", "default", "--yes").exit_code() == 0


def missed_run(rig):
    [timer, *_] = rig.processes
    timer.signal(signal.SIGSTOP)
    start = datetime.now(UTC) + timedelta(seconds=0.2)
    rig.queue.set_schedule(
        "nightly", jobs.current_id, every=DAY, start=start, starting_deadline=timedelta(seconds=1)
    )
    wait_for(lambda: datetime.now(UTC) > start + timedelta(seconds=1.2))
    timer.signal(signal.SIGCONT)
    yield "nightly", "1 run missed"
    assert rig.command("run", "nightly").exit_code() == 0
    rig.burst()


def ignored_rules(rig):
    rig.queue.limit(rate="1/s")
    (stock := Worker(["default"], connection=rig.redis)).register_birth()
    yield "default", "1 worker"
    stock.register_death()


def full_redis(rig):
    rig.redis.config_set("maxmemory", 1)
    yield "", "maxmemory"
    rig.redis.config_set("maxmemory", 0)


def suspension(rig):
    assert rig.stock("suspend").exit_code() == 0
    yield "", "rq resume"
    assert rig.stock("resume").exit_code() == 0


CAUSES = {
    killed_worker: "WorkerLost",
    crashing: "WorkersCrashing",
    no_timer: "NoTimer",
    no_worker: "NoWorker",
    unserved: "UnservedQueue",
    failures: "JobsFailing",
    stock_failures: "JobsFailing",
    retried_failures: "JobsFailing",
    long_wait: "JobsWaiting",
    abandoned: "JobsAbandoned",
    stranded: "JobsStranded",
    missed_run: "RunsMissed",
    ignored_rules: "RulesIgnored",
    full_redis: "RedisFull",
    suspension: "Suspended",
}
