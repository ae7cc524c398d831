"""`AsyncDelayedQueue`, and waiting for a result."""

import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
import redis.asyncio
from redis import Redis, ResponseError
from rq import Callback, Repeat, Retry
from rq.exceptions import NoSuchJobError
from rq.job import Job

from rq_delayed import AsyncDelayedQueue, DelayedQueue, DuplicateJobError, JobFailedError, TooLateError
from support import jobs
from support.proxy import Cut, Proxy
from support.servers import free_port

DUE = datetime(2031, 5, 6, 7, 8, 9, 123000, UTC)
HOUR = timedelta(hours=1)
LOOP = []


@pytest.fixture(autouse=True)
def loop():
    """One for each test, since an asyncio client keeps to the loop that it has connected on."""
    with asyncio.Runner() as runner:
        LOOP[:] = [runner]
        yield runner


@pytest.fixture(params=[Redis, redis.asyncio.Redis], ids=["threads", "asyncio"])
def connect(request, loop):
    clients = []
    yield lambda url, **options: clients.append(request.param.from_url(url, **options)) or clients[-1]
    for client in clients:
        if closing := client.connection_pool.disconnect():
            run(closing)


@pytest.fixture
def tasks(rig, connect):
    return AsyncDelayedQueue(connection=connect(rig.server.url))


def run(call):
    return LOOP[0].run(call)


def together(*calls):
    async def gather():
        return await asyncio.gather(*calls, return_exceptions=True)

    return run(gather())


def stored(rig):
    """All keys, without what differs by the clock."""

    def value(key):
        kind = rig.redis.type(key)
        if kind == b"hash":
            fields = rig.redis.hgetall(key)
            times = (b"created_at", b"enqueued_at")
            return {
                name: bool(v) if name in times else v.replace(fields.get(times[0], b"?"), b"")
                for name, v in fields.items()
            }
        readers = {b"set": rig.redis.smembers, b"list": lambda key: rig.redis.lrange(key, 0, -1)}
        return readers.get(kind, lambda key: set(rig.redis.zrange(key, 0, -1)))(key)

    return {
        key: (value(key), rig.redis.ttl(key) > 0) for key in rig.redis.scan_iter() if b"receipts" not in key
    }


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ttl": 600, "meta": {"a": b"\xff"}, "retry": Retry(2), "on_success": Callback(jobs.on_success)},
        {"at_front": True},
        {"unique": True},
        {"depends_on": "first"},
        {"depends_on": ["first", *map(str, range(20))]},
        {"value": "x" * 100_000},
    ],
    ids=lambda options: ",".join(options),
)
def test_it_stores_what_the_sync_queue_does(rig, queue, tasks, options):
    def calls(queue):
        yield queue.enqueue(jobs.identity, job_id="first")
        yield queue.enqueue(jobs.identity, job_id="now", **options)
        yield queue.with_key("k").enqueue(jobs.identity, job_id="keyed", **options)
        yield queue.enqueue_at(DUE, jobs.identity, job_id="later", **options)

    list(calls(queue))
    expected = stored(rig)
    rig.redis.flushall()
    for call in calls(tasks):
        run(call)
    assert stored(rig) == expected


def test_tasks_share_round_trips_keep_their_order_and_a_bad_job_fails_no_other(rig, queue, tasks):
    together(tasks.enqueue(jobs.note, job_id="taken"))
    rig.redis.config_resetstat()
    made = together(*(tasks.enqueue(jobs.identity, number) for number in range(600)))
    assert queue.job_ids[1:] == [job.id for job in made]
    assert rig.redis.info("commandstats")["cmdstat_evalsha"]["calls"] <= 4

    rig.redis.set("rq:job:wrong", "type")
    *bad, good = together(
        tasks.enqueue(jobs.identity, threading.Lock()),
        tasks.enqueue(jobs.identity, job_id="wrong"),
        tasks.enqueue(jobs.identity, job_id="taken", unique=True),
        tasks.enqueue_in(5, jobs.identity),
        tasks.enqueue_in(HOUR, jobs.identity),
    )
    assert list(map(type, bad)) == [TypeError, ResponseError, DuplicateJobError, TypeError]
    assert (queue.count, queue.scheduled_job_registry.get_job_ids()) == (601, [good.id])


def test_the_loop_goes_on_while_redis_hangs_and_a_cancelled_call_strands_no_other(rig, queue, tasks):
    async def main():
        rig.redis.client_pause(60_000, all=False)
        sent = asyncio.create_task(tasks.enqueue(jobs.note, job_id="sent"))
        while not rig.redis.info("clients")["blocked_clients"]:
            await asyncio.sleep(0.01)
        unsent, kept = (
            asyncio.create_task(tasks.enqueue(jobs.note, job_id=name)) for name in ("unsent", "kept")
        )
        await asyncio.sleep(0)
        sent.cancel()
        unsent.cancel()
        rig.redis.client_unpause()
        await kept

    run(main())
    assert queue.job_ids in (["sent", "kept"], ["kept"])


def test_an_outage_reaches_every_caller(connect):
    tasks = AsyncDelayedQueue(connection=connect(f"redis://127.0.0.1:{free_port()}"))
    errors = together(tasks.enqueue(jobs.note), tasks.enqueue(jobs.note), tasks.result("a"))
    assert set(map(type, errors)) == {redis.ConnectionError}


def test_an_asyncio_client_serves_every_method_with_no_thread_and_within_its_pool(rig, queue):
    client = redis.asyncio.Redis.from_url(rig.server.url, max_connections=4)
    tasks, threads = AsyncDelayedQueue(connection=client), set()

    class Refusing(ThreadPoolExecutor):
        def submit(self, function, *args):
            threads.add(function)
            return super().submit(function, *args)

    async def main():
        asyncio.get_running_loop().set_default_executor(Refusing())
        unique = await asyncio.gather(
            *(tasks.enqueue(jobs.note, job_id=f"u{n}", unique=True) for n in range(50))
        )
        await asyncio.gather(*(tasks.enqueue(jobs.note, depends_on=job) for job in unique))
        [later] = await tasks.enqueue_many_at([(HOUR, tasks.prepare_data(jobs.note))])
        await tasks.reschedule(later, DUE)
        await tasks.cancel(later)
        assert await tasks.call(later.get_status) == "canceled"
        with pytest.raises(RuntimeError, match=r"await queue\.call\(job\.get_status\)"):
            later.get_status()
        await tasks.set_schedules(tasks.prepare_schedule(f"s{n}", jobs.note, every=HOUR) for n in range(200))
        await tasks.delete_schedule("s0")
        assert len([each async for each in tasks.list_schedules()]) == 199
        assert (await tasks.fetch_job(await tasks.run_schedule("s1"))).func is jobs.note
        await tasks.debounce("d", HOUR, jobs.note)
        assert [await tasks.cancel_debounce("d") for _ in range(2)] == [True, False]
        async with tasks.batch(on_complete=tasks.prepare_data(jobs.note)) as batch:
            await batch.enqueue_many(tasks.prepare_data(jobs.note) for _ in range(300))
        assert (batch.state, batch.counts.total, await batch.cancel()) == ("running", 300, 300)
        await client.connection_pool.disconnect()

    run(main())
    assert (threads, queue.deferred_job_registry.count) == (set(), 50)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning")
def test_an_asyncio_client_goes_on_to_the_next_loop_once_the_first_has_closed(rig, queue):
    tasks = AsyncDelayedQueue(connection=redis.asyncio.Redis.from_url(rig.server.url))
    made = [asyncio.run(tasks.enqueue(jobs.note)) for _ in range(3)]
    assert queue.job_ids == [job.id for job in made]


def test_other_tasks_run_while_many_jobs_are_made_on_the_loop(rig):
    client, made, seen = redis.asyncio.Redis.from_url(rig.server.url), [], set()

    class Counted(Job):
        @classmethod
        def create(cls, *args, **options):
            made.append(None)
            return super().create(*args, **options)

    async def main():
        tasks = AsyncDelayedQueue(connection=client, job_class=Counted)
        adding = asyncio.create_task(tasks.enqueue_many([tasks.prepare_data(jobs.note)] * 2000))
        while not adding.done():
            seen.add(len(made))
            await asyncio.sleep(0)
        await client.connection_pool.disconnect()

    run(main())
    assert len(seen - {0, 1, 2000}) > 1
    with pytest.raises(ValueError, match="is_async=False"):
        AsyncDelayedQueue(connection=client, is_async=False)


def test_a_call_that_is_cancelled_while_it_watches_gives_its_connection_back(rig, queue):
    client = redis.asyncio.Redis.from_url(rig.server.url, max_connections=2)
    tasks, parent = AsyncDelayedQueue(connection=client), queue.enqueue(jobs.note)

    async def main():
        for turns in range(40):
            call = asyncio.create_task(tasks.enqueue(jobs.note, depends_on=parent))
            for _ in range(turns):
                await asyncio.sleep(0)
            call.cancel()
            await asyncio.wait([call])
        assert (await tasks.enqueue(jobs.note, depends_on=parent))._status == "deferred"
        await client.connection_pool.disconnect()

    run(main())


def test_a_job_class_that_saves_in_its_own_way_still_does(rig, connect):
    class Marked(Job):
        def save(self, pipeline=None, **options):
            super().save(pipeline=pipeline, **options)
            pipeline.sadd("saved", self.id)

    tasks = AsyncDelayedQueue(connection=connect(rig.server.url), job_class=Marked)
    together(tasks.enqueue(jobs.note), tasks.enqueue_in(HOUR, jobs.note))
    assert rig.redis.scard("saved") == 2


def test_a_result_is_awaited_through_retries_and_every_other_end_raises(rig, queue, tasks):
    queue.enqueue(jobs.identity, "an earlier job's", job_id="reused")
    rig.burst()
    made = [
        queue.enqueue_in(timedelta(seconds=0.2), jobs.identity, ValueError("a value"), job_id="reused"),
        queue.enqueue(jobs.fail_once, "retried", retry=Retry(1)),
        queue.enqueue(jobs.identity, "repeated", repeat=Repeat(5, interval=3600)),
        queue.enqueue(jobs.fail, "for good"),
        queue.enqueue(jobs.identity, 1, result_ttl=0),
        queue.enqueue_in(HOUR, jobs.note),
    ]
    queue.cancel(made[-1])
    rig.command("worker", "--with-timer")

    async def wrapped(job):
        return [await tasks.result(job, timeout=60)]

    [value], retried, repeated, failed, dropped, canceled = together(*map(wrapped, made))
    assert (str(value), retried, repeated, type(dropped)) == (
        "a value",
        ["retried"],
        ["repeated"],
        NoSuchJobError,
    )
    assert ("ValueError: for good" in str(failed), canceled.status) == (True, "canceled")
    assert queue.result(made[1].id) == "retried"
    with pytest.raises(JobFailedError, match="has failed"):
        queue.result(made[3])


def test_a_wait_times_out_and_only_a_job_that_has_not_started_is_canceled(rig, queue, tasks, journal):
    running = queue.enqueue(jobs.gated, "running")
    rig.worker()
    journal.wait("start")
    waiting = [queue.enqueue(jobs.note), queue.enqueue(jobs.note, depends_on=running)]
    waiting += together(tasks.debounce("name", HOUR, jobs.note))
    with pytest.raises(TimeoutError, match="has not ended after 0 s"):
        queue.result(running, timeout=0)
    ends = together(tasks.result(running, 0.01), *map(tasks.cancel, [running, "nobody", *waiting, *waiting]))
    assert list(map(type, ends)) == [TimeoutError, TooLateError, NoSuchJobError, *[type(None)] * 6]
    assert (queue.count, {queue.fetch_job(job.id).get_status() for job in waiting}) == (0, {"canceled"})


class Exhausted:
    def __reduce__(self):
        raise StopIteration


def test_no_kind_of_bad_job_fails_or_strands_its_neighbours(queue, tasks):
    async def main():
        bad = [{"description": uuid4()}, {"description": "\ud83d"}, {"args": [Exhausted()]}]
        calls = [tasks.enqueue(jobs.note, **options) for options in ({}, *bad, {})]
        return await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 30)

    first, *errors, last = run(main())
    assert [isinstance(error, Exception) for error in errors] == [True] * 3
    assert queue.job_ids == [first.id, last.id]


def test_a_call_that_the_executor_drops_raises_and_the_next_one_works(rig):
    tasks = AsyncDelayedQueue(connection=rig.redis)

    async def main():
        loop, busy = asyncio.get_running_loop(), threading.Event()
        loop.set_default_executor(executor := ThreadPoolExecutor(1))
        executor.submit(busy.wait)
        dropped = asyncio.create_task(tasks.enqueue(jobs.note))
        while executor._work_queue.empty() or not tasks._writes._waiting:
            await asyncio.sleep(0)
        await asyncio.sleep(0)
        executor.shutdown(wait=False, cancel_futures=True)
        busy.set()
        loop.set_default_executor(ThreadPoolExecutor(1))
        with pytest.raises(RuntimeError, match="shut down"):
            await asyncio.wait_for(dropped, 30)
        await asyncio.wait_for(tasks.enqueue(jobs.note), 30)

    run(main())


def test_large_jobs_keep_their_place_and_no_script_gets_much(rig, queue, tasks):
    rig.redis.config_set("slowlog-log-slower-than", 0)
    rig.redis.config_set("slowlog-max-len", 10_000)
    sizes = [0, 100_000, 0, *[20_000] * 40, 100_000]
    made = together(*(tasks.enqueue(jobs.note, meta={"blob": "x" * size}) for size in sizes))
    assert queue.job_ids == [job.id for job in made]
    queue.enqueue_many_at((HOUR, queue.prepare_data(jobs.note, meta={"blob": "x" * size})) for size in sizes)
    scripts = [entry["command"] for entry in rig.redis.slowlog_get(10_000) if b"EVALSHA" in entry["command"]]
    left_out = [int(size) for each in scripts for size in re.findall(rb"\((\d+) more bytes", each)]
    assert 20_000 < max(left_out) < 400_000


def test_a_job_that_another_queue_gets_meanwhile_goes_to_that_queue(rig):
    audit = DelayedQueue("audit", connection=rig.redis)

    class Audited(Job):
        @classmethod
        def create(cls, *args, **options):
            audit.enqueue_in(HOUR, jobs.note)
            return super().create(*args, **options)

    together(AsyncDelayedQueue(connection=rig.redis, job_class=Audited).enqueue(jobs.note))
    assert audit.scheduled_job_registry.count == 1


def test_a_job_class_with_its_own_prefix_is_stored_there(rig):
    class Elsewhere(Job):
        redis_job_namespace_prefix = "app:job:"

    together(AsyncDelayedQueue(connection=rig.redis, job_class=Elsewhere).enqueue(jobs.note, job_id="a"))
    assert rig.redis.exists("app:job:a")


def test_a_jobs_result_is_read_with_its_own_serializer(rig, queue, tasks):
    job = DelayedQueue(connection=rig.redis, serializer="json").enqueue(jobs.identity, [1])
    rig.burst("--serializer", "json")
    assert (queue.result(job), together(tasks.result(job))) == ([1], [[1]])


def test_a_batch_that_the_client_sends_again_is_queued_once(rig, queue, connect):
    def lose_one_reply(reply):
        if queue.count and not lost:
            lost.append(reply)
            raise Cut

    lost = []
    with Proxy(rig.server.port, on_reply=lose_one_reply) as proxy:
        client = connect(proxy.url, retry_on_error=[redis.ConnectionError])
        tasks = AsyncDelayedQueue(connection=client)
        made = together(tasks.enqueue(jobs.note), tasks.enqueue(jobs.note))
    assert (len(lost), queue.job_ids) == (1, [job.id for job in made])


def test_of_debounces_that_are_called_together_the_last_one_counts(queue, tasks):
    for round_ in range(20):
        *_, last = together(*(tasks.debounce(round_, HOUR, jobs.identity, number) for number in range(10)))
        assert queue.fetch_job(last.id).args == (9,)
