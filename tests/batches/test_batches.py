"""Batches, as an app's tests see them."""

import asyncio
import os
from datetime import UTC, datetime, timedelta

import pytest
from rq import Repeat, Retry

from batches import app
from rq_delayed import AsyncDelayedQueue, BatchClosedError, DelayedQueue, NoSuchBatchError
from rq_delayed.api import members
from rq_delayed.rq_adapter.once_queue import OnceQueue
from rq_delayed.testing import TestWorker

NOON, HOUR = datetime(2030, 1, 4, 12, tzinfo=UTC), timedelta(hours=1)
NONE = dict.fromkeys(("total", "pending", "finished", "failed", "canceled", "unknown"), 0)


@pytest.fixture
def worker(queue):
    with TestWorker(queue, "other", start=NOON) as worker:
        yield worker


def open_batch(queue, **options):
    callbacks = {f"on_{name}": queue.prepare_data(app.summary, [name]) for name in ("complete", "success")}
    return queue.batch(**callbacks | options)


def called_back(worker):
    return [run.result for run in worker.runs if run.func_name.endswith("summary")]


def test_it_ends_with_its_last_member_however_that_was_added_and_however_it_went(queue, worker):
    with open_batch(queue, description="Import 7") as batch:
        first = batch.enqueue(app.member, "fail", "snooze", retry=Retry(1, 60))
        batch.enqueue(app.member, depends_on=first, result_ttl=0)
        batch.with_key("a").enqueue_in(HOUR, app.member, repeat=Repeat(1, 3600))
        batch.on("other").enqueue_at(NOON + HOUR, app.member, os.urandom(100_000))
        batch.enqueue_many(queue.prepare_data(app.member) for _ in range(300))
        batch.enqueue_many([queue.prepare_data(app.member, at_front=True)])
        batch.enqueue_many_at([(HOUR, queue.prepare_data(app.member))])
        batch.enqueue(app.split, 2)
        queue.enqueue_in(24 * HOUR, app.member)  # which is no member
        worker.advance(minutes=119)
        assert batch.counts.pending == 1

    assert (worker.run(), called_back(worker), queue.fetch_batch(batch.id).state) == ([], [], "running")
    worker.advance(minutes=1)

    counts = NONE | {"total": 313, "finished": 313}
    assert called_back(worker) == [("complete", "finished", counts), ("success", "finished", counts)]
    status = batch.status()
    assert (status.description, status.ended_at) == ("Import 7", worker.now)
    assert [status.on_complete_job_id, status.on_success_job_id] == [run.job_id for run in worker.runs[-2:]]


def test_success_comes_once_the_failures_are_requeued_and_completion_does_not_come_again(queue, worker):
    with open_batch(queue) as batch:
        batch.enqueue(app.member, "fail", "fail")
        batch.on("other").enqueue(app.member, "fail")
        batch.enqueue(app.member)
    worker.run()
    assert called_back(worker) == [("complete", "failed", NONE | {"total": 3, "finished": 1, "failed": 2})]

    assert (batch.requeue_failed(), batch.state, batch.status().expires_at) == (2, "running", None)
    worker.run()
    assert (len(called_back(worker)), batch.requeue_failed()) == (1, 1)
    worker.run()

    assert called_back(worker)[1:] == [("success", "finished", NONE | {"total": 3, "finished": 3})]


def test_an_empty_one_ends_at_once_and_calls_back_on_the_queue_that_is_named(rig, queue):
    mail = DelayedQueue("mail", connection=rig.redis).with_key(7)
    with open_batch(queue, on_success=queue.prepare_data("a.b", meta={"a": 1}, ttl=60), callback_queue=mail):
        assert mail.count == 0
    complete, success = mail.jobs
    assert (complete.func, success.meta, queue.count) == (app.summary, {"a": 1}, 0)
    assert (rig.redis.ttl(success.key) > 0, rig.redis.hget(success.key, "dq:v1:key")[-2:]) == (True, b" 7")


def test_one_whose_block_raises_runs_its_members_and_never_calls_back(rig, queue, worker):
    batch = open_batch(queue, keep=HOUR)

    def fill():
        with batch:
            batch.enqueue(app.member)
            raise KeyError

    with pytest.raises(KeyError):
        fill()

    assert ([run.status for run in worker.run()], batch.state) == (["finished"], "abandoned")
    worker.advance(HOUR)
    assert (called_back(worker), rig.redis.keys("*batch*")) == ([], [])


def test_nothing_is_left_once_it_has_expired_and_its_members_go_on_as_ordinary_jobs(rig, queue, worker):
    with open_batch(queue) as batch:
        failed = batch.enqueue(app.member, "fail")
        queue.cancel(batch.enqueue(app.member))
        batch.enqueue(app.member).delete()
    worker.advance(days=6)
    assert vars(batch.counts) == NONE | {"total": 3, "failed": 1, "canceled": 1, "unknown": 1}

    worker.advance(days=1)

    assert (rig.redis.keys("*:batch*"), queue.fetch_batch(batch.id)) == ([], None)
    with pytest.raises(NoSuchBatchError, match=batch.id):
        batch.status()
    failed.requeue()
    assert ([run.status for run in worker.run()], rig.redis.keys("*:batch*")) == (["finished"], [])


def test_a_cancel_takes_all_that_have_not_started_and_no_other_job(queue, worker):
    with open_batch(queue) as batch:
        batch.enqueue(app.member)
        batch.enqueue(app.member, "snooze")
        worker.run()
        stranger = queue.enqueue(app.member)
        waiting = batch.enqueue_many(queue.prepare_data(app.member) for _ in range(250))
        batch.on("other").with_key("a").enqueue(app.member)
        batch.enqueue(app.member, depends_on=waiting[0])

    assert (batch.cancel(), queue.job_ids[0], batch.cancel()) == (253, stranger.id, 0)

    worker.advance(HOUR)
    assert called_back(worker) == [
        ("complete", "canceled", NONE | {"total": 254, "finished": 1, "canceled": 253})
    ]


def test_no_member_keeps_it_waiting_that_can_never_run(queue, worker):
    with open_batch(queue) as stranded:
        parent = stranded.enqueue(app.member)
        stranded.enqueue(app.member, depends_on=stranded.enqueue(app.member, depends_on=parent))
    queue.cancel(parent)
    with open_batch(queue) as unlisted:
        queue.remove(unlisted.enqueue(app.member))
    unlisted.cancel()

    worker.advance(seconds=1)

    assert (stranded.counts.canceled, unlisted.counts.canceled, len(called_back(worker))) == (3, 1, 2)


def test_a_member_with_parents_joins_only_once_it_is_in_a_place(queue, monkeypatch):
    with queue.batch() as batch:
        datas = [queue.prepare_data(app.member, job_id="a"), queue.prepare_data(app.member, depends_on="a")]
        monkeypatch.setattr(OnceQueue, "enqueue_job", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            batch.enqueue_many(datas)
    assert batch.counts.total == 1


def test_a_cancel_leaves_one_that_has_ended_and_a_canceled_one_requeues_nothing(queue, worker):
    with queue.batch() as ended, queue.batch() as canceled:
        ended.enqueue(app.member, "fail")
        canceled.enqueue(app.member, "fail")
        canceled.enqueue_in(HOUR, app.member)
    worker.run()

    assert (ended.cancel(), canceled.cancel(), ended.state, ended.requeue_failed()) == (0, 1, "failed", 1)
    with pytest.raises(BatchClosedError, match="canceled"):
        canceled.requeue_failed()
    with pytest.raises(ValueError, match="on_complete"):
        queue.enqueue(app.member, depends_on=ended.id)


def test_a_member_can_hand_its_batch_to_a_thread(queue, worker):
    with queue.batch() as batch:
        batch.enqueue(app.add_from_a_thread)
    worker.run()
    assert batch.counts.finished == 2


def test_only_its_block_and_its_running_members_can_add_to_it(rig, queue, worker):
    batch = queue.batch(on_complete=queue.prepare_data(app.add_from_a_callback))
    with pytest.raises(BatchClosedError, match="not open yet"):
        batch.enqueue(app.member)
    with batch:
        parent = batch.enqueue_in(HOUR, app.member)
    keys = set(rig.redis.scan_iter("rq:job:*"))

    for add in (
        lambda: batch.enqueue(app.member),
        lambda: batch.enqueue(app.member, depends_on=parent),
        lambda: batch.enqueue_in(HOUR, app.member, os.urandom(100_000)),
        lambda: batch.enqueue_many([queue.prepare_data(app.member)]),
    ):
        with pytest.raises(BatchClosedError, match="is sealed"):
            add()

    assert (set(rig.redis.scan_iter("rq:job:*")), rig.redis.keys("*staged*")) == (keys, [])
    assert isinstance(worker.advance(HOUR)[-1].exception, BatchClosedError)


def test_bad_input_and_what_is_past_a_limit_are_refused_with_the_cause(rig, queue, monkeypatch):
    for options, cause in [
        ({"on_complete": app.summary}, "must be made by queue.prepare_data"),
        ({"on_success": queue.prepare_data("a.b", depends_on="a")}, "takes no depends_on"),
        ({"on_complete": queue.prepare_data("a.b", [os.urandom(100_001)])}, "the limit is 100,000"),
        ({"description": "x" * 1001}, "up to 1,000 characters"),
        ({"description": 7}, "is text"),
        ({"keep": 0}, "at least 1 s"),
        ({"callback_queue": rig.stock_queue()}, "a DelayedQueue or a name"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            queue.batch(**options)
    assert rig.redis.keys() == []

    monkeypatch.setattr(members, "MAX_MEMBERS", 2)
    with queue.batch() as batch:
        batch.enqueue_many([queue.prepare_data(app.member)] * 2)
        with pytest.raises(ValueError, match="at most 2 members"):
            batch.enqueue(app.member)
        with pytest.raises(ValueError, match="no pipeline"):
            batch.enqueue(app.member, pipeline=rig.redis.pipeline())
        with pytest.raises(TypeError, match="comes from prepare_data"):
            batch.enqueue_many([app.member])
    assert queue.count == batch.counts.total == 2


def test_the_async_client_has_every_call(rig, queue):
    async def use():
        tasks = AsyncDelayedQueue(connection=rig.redis)
        async with tasks.batch(on_complete=tasks.prepare_data(app.summary), callback_queue="mail") as batch:
            job = await batch.enqueue(app.member)
            await batch.on("other").enqueue_in(HOUR, app.member)
            await batch.with_key(1).enqueue_at(NOON, app.member)
            await batch.enqueue_many([batch.prepare_data(app.member)])
            await batch.enqueue_many_at([(HOUR, batch.prepare_data(app.member))])
        found = await tasks.fetch_batch(batch.id)
        assert (found.counts, found.counts.pending, await tasks.progress(job)) == (batch.counts, 5, None)
        assert (await found.requeue_failed(), await found.cancel()) == (0, 5)
        return (await found.status()).state, await tasks.fetch_batch("nothing")

    assert asyncio.run(use()) == ("canceled", None)
    assert rig.stock_queue("mail").count == 1
