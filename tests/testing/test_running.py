"""Running jobs in a test, and what is left afterwards."""

import asyncio
import logging
import os
import signal
import sys
import threading
from datetime import timedelta
from unittest.mock import patch

import pytest
import rq
from redis import Connection, ConnectionError, ConnectionPool, Redis
from rq import Callback, Queue, Retry
from rq.registry import BaseRegistry
from rq.serializers import JSONSerializer

from rq_delayed.errors import SetupError
from rq_delayed.testing import AsyncTestWorker, TestWorker
from support.waiting import wait_for
from testing import app

CALLBACKS = {"on_success": Callback(app.on_success), "on_failure": Callback(app.on_failure)}


def test_jobs_run_here_by_priority_with_their_callbacks_handlers_and_dependents(rig, queue, events):
    high, declined = rig.stock_queue("high"), ValueError("declined")
    with (
        patch.object(app, "gateway", side_effect=[declined, "paid"]),
        TestWorker(high, queue, exception_handlers=[app.handler]) as worker,
    ):
        charge = queue.enqueue(app.charge_async, retry=Retry(1), **CALLBACKS)
        child = queue.enqueue(app.place, depends_on=charge)
        large = high.enqueue(app.echo, value=os.urandom(100_000))
        runs = worker.run()

    assert [(run.job_id, run.status, run.result, run.exception) for run in runs] == [
        (large.id, "finished", large.kwargs["value"], None),
        (charge.id, "retried", None, declined),
        (charge.id, "finished", "paid", None),
        (child.id, "finished", (threading.current_thread(), child.id), None),
    ]
    assert (runs[0].queue, runs[0].func_name, runs[0].kwargs) == ("high", "testing.app.echo", large.kwargs)
    assert events == [("failure", declined), ("handler", declined), ("success", "paid")]
    assert (charge.return_value(), large.return_value()) == ("paid", large.kwargs["value"])


def test_every_kind_of_failure_shows_its_exception(rig, queue):
    with TestWorker(queue) as worker:
        jobs = {
            ValueError: queue.enqueue(app.fail, "no"),
            SystemExit: queue.enqueue(sys.exit, 3),
            ModuleNotFoundError: queue.enqueue("faults.broken_app.work"),
            rq.exceptions.DeserializationError: (garbled := queue.enqueue(app.echo)),
            Exception: (unstorable := queue.enqueue(app.echo)),
        }
        rig.redis.hset(garbled.key, "data", "garbage")
        rig.redis.set(f"rq:results:{unstorable.id}", "a string")
        canceled = queue.enqueue(app.cancel_itself)
        assert [run.status for run in worker.run()] == ["failed"] * len(jobs) + ["dropped"]
        for kind, job in jobs.items():
            with pytest.raises(kind):
                worker.result(job)
        assert "can't be stored" in str(worker.runs[-2].exception)
        assert canceled.get_status() == "canceled"

    with TestWorker(queue, raise_failures=True) as worker:
        queue.enqueue(app.fail, "for good", retry=Retry(1, 60))
        assert [run.status for run in worker.run()] == ["retried"]
        with pytest.raises(ValueError, match="for good"):
            worker.advance(minutes=1)


def test_the_apps_classes_serializer_and_context_are_used_even_on_a_decoding_client(rig, events):
    queue = Queue(connection=Redis.from_url(rig.server.url, decode_responses=True), serializer=JSONSerializer)
    with TestWorker(queue, worker_class=app.NotingWorker, job_context=app.context) as worker:
        job = queue.enqueue_in(timedelta(seconds=1), app.echo, (1, 2))
        failing = queue.enqueue_in(timedelta(seconds=2), app.charge_async)
        worker.advance(seconds=2)
    assert worker.result(job) == [1, 2]
    with pytest.raises(NotImplementedError):
        worker.result(failing)
    assert events == ["perform_job", "in", "out"] * 2
    assert rig.stock_queue(serializer=JSONSerializer).fetch_job(job.id).return_value() == [1, 2]


def test_what_ends_a_test_is_raised_in_the_test_from_wherever_the_app_raises_it(queue, events):
    failed = pytest.fail.Exception
    cases = [
        (failed, (app.fail_the_test,), {}),
        (failed, (app.echo,), {"on_success": Callback(app.fail_the_test)}),
        (failed, (app.fail, "no"), {"on_failure": Callback(app.fail_the_test)}),
        (pytest.skip.Exception, ("pytest.skip",), {}),
        (KeyboardInterrupt, (app.signal_itself, signal.SIGINT), {}),
        (KeyboardInterrupt, (app.signal_while_waiting, signal.SIGINT), {}),
        (failed, (app.signal_while_waiting, signal.SIGUSR1), {}),  # as pytest-timeout does it
    ]
    before = signal.signal(signal.SIGUSR1, app.fail_the_test)
    try:
        with TestWorker(queue) as worker:
            for kind, call, options in cases:
                job, behind = queue.enqueue(*call, **options), queue.enqueue(app.echo)
                with pytest.raises(kind):
                    worker.run()
                assert (job.get_status(), behind.get_status()) == ("failed", "queued")
                assert [run.job_id for run in worker.run()] == [behind.id]
            assert events == ["waiting", "finally"] * 2
    finally:
        signal.signal(signal.SIGUSR1, before)


@pytest.mark.parametrize("options", [{}, {"worker_class": app.NotingWorker}])
def test_an_async_test_lends_its_loop_to_coroutines_and_can_be_cancelled(queue, events, options):
    async def test():
        async with AsyncTestWorker(queue, **options) as worker:
            coroutine = queue.enqueue_in(timedelta(hours=1), app.place_async)
            plain = queue.enqueue(app.with_own_loop)
            await worker.advance(hours=1)
            here = threading.current_thread(), coroutine.id, asyncio.get_running_loop()
            assert (worker.result(coroutine), worker.result(plain)) == (here, "own loop")

            queue.enqueue(app.fail_the_test)
            with pytest.raises(pytest.fail.Exception):
                await worker.run()

            stuck, behind = queue.enqueue(app.wait_for_ever), queue.enqueue(app.echo)
            running = asyncio.create_task(worker.run())
            await asyncio.to_thread(wait_for, lambda: "waiting" in events)
            running.cancel()
            with pytest.raises(asyncio.CancelledError):
                await running
            assert (events[-1], stuck.get_status(), behind.get_status()) == ("finally", "failed", "queued")
            assert len(await worker.run()) == 1

        with TestWorker(queue, **options) as worker:  # which blocks this loop
            plain, coroutine = queue.enqueue(app.place), queue.enqueue(app.place_async)
            worker.run()
            assert worker.result(plain) == (threading.current_thread(), plain.id)
            assert worker.result(coroutine)[1] == coroutine.id

    asyncio.run(test())


def process_state():
    loggers = [logging.root, *map(logging.getLogger, ("rq", "rq.worker", "rq_delayed"))]
    return (
        {name: dict(vars(sys.modules[name])) for name in ("rq.job", "rq.queue", "rq.utils")},
        BaseRegistry.death_penalty_class,
        [signal.getsignal(signum) for signum in signal.valid_signals()],
        dict(os.environ),
        [(logger.level, list(logger.handlers), logger.propagate) for logger in loggers],
        threading.enumerate(),
    )


def test_nothing_stays_changed_and_the_next_worker_starts_from_the_real_time(rig, queue):
    schedules = [{"name": "poll", "every": "10m", "func": "testing.app.echo"}]
    before = process_state()
    for _ in range(2):
        with pytest.raises(ZeroDivisionError), TestWorker(queue, schedules=schedules) as worker:  # noqa: PT012
            coroutines = [queue.enqueue(app.place_async) for _ in range(2)]
            assert len(worker.advance(hours=1)) == 8
            assert worker.result(coroutines[0]) == (
                threading.current_thread(),
                coroutines[0].id,
                loop := worker.result(coroutines[1])[2],
            )
            assert rq.get_current_job() is None
            raise ZeroDivisionError
        assert loop.is_closed()
        assert process_state() == before
        kinds = {key.split(b":")[1] for key in rig.redis.keys()}  # noqa: SIM118
        assert kinds == {b"job", b"results", b"finished", b"queues"}
        assert len(rig.redis.client_list()) == 1

    job = queue.enqueue(app.place)
    assert job.perform() == (threading.current_thread(), job.id)


def test_time_moves_for_the_test_alone(rig, queue):
    with TestWorker(queue) as worker:
        job = rig.stock_queue("other").enqueue_in(timedelta(minutes=1), app.echo)
        worker.advance(days=1)
        ask = "from rq_delayed.store.scripts import run_script; import os, redis, time"
        ask += "; redis = redis.Redis.from_url(os.environ['RQ_REDIS_URL'])"
        ask += "; reply = run_script(redis, 'jobs.promote', {'queues': ['other'], 'limit': 9})"
        ask += "; assert reply[reply.index(b'promoted') + 1] == 0"
        assert rig.python("-c", ask).exit_code() == 0
        with pytest.raises(LookupError, match="the queue 'other', which this worker doesn't serve"):
            worker.result(job)


def test_what_cannot_work_is_refused_with_its_cause(rig, queue):
    def refused(message, *queues, **options):
        with pytest.raises(SetupError, match=message), TestWorker(*queues, **options):
            pass

    named_alike = type("FakeConnection", (Connection,), {"__module__": "fakeredis._connection"})
    refused("fakeredis can't", connection=Redis(connection_pool=ConnectionPool(named_alike, port=1)))
    refused("is_async=False", rig.stock_queue(is_async=False))
    refused("schedule 'a': func is missing", queue, schedules=[{"name": "a", "every": "1s"}])
    with TestWorker(queue) as worker:
        refused("another test worker is in use", queue)
        rig.redis.flushdb()
        with pytest.raises(RuntimeError, match="flush Redis before or after"):
            worker.run()
    with pytest.raises(RuntimeError, match="inside `with TestWorker"):
        worker.run()

    real = rq.Worker([queue], name="real")
    real.register_birth()
    refused("the worker 'real' uses this Redis database", queue)
    real.register_death()

    before = process_state()
    queue.enqueue(app.charge)
    with (
        patch.object(app, "gateway", rig.server.kill),
        pytest.raises(ConnectionError),
        TestWorker(queue) as worker,
    ):
        worker.run()
    assert process_state() == before
