"""What a checkpoint may hold, and when it is kept or dropped."""

import asyncio
from datetime import timedelta

import pytest
from freezegun import freeze_time
from rq import Repeat, Retry

from checkpoints import app
from rq_delayed import checkpoint, draining, last_checkpoint
from rq_delayed.store.checkpoints.saving import MOST_LISTED, read_handed_back
from rq_delayed.store.leases.lease import Cause, Lease, Terms, close_lease
from rq_delayed.testing import AsyncTestWorker, TestWorker, TooManyRunsError
from rq_delayed.testing.database import open_session
from support import apps

CLASSES = pytest.mark.parametrize(
    "classes",
    [{}, {"worker_class": apps.WrappingWorker}, {"job_class": apps.StampingJob}],
    ids=["plain", "hosted", "fenced"],
)


@pytest.fixture(autouse=True)
def journal_here(rig, monkeypatch):
    monkeypatch.setenv("JOURNAL", str(rig.folder))


def hand_back_at_row_two(queue, **options):
    """Leaves a job of three rows waiting."""
    job = queue.enqueue(app.rows, 3, **options)
    with TestWorker(queue, drain_after=1) as worker:
        assert worker._simulation.slot.run_next().status == "handed_back"
    return job


def run(queue):
    with TestWorker(queue) as worker:
        return [each.result for each in worker.advance(hours=1)]


@CLASSES
def test_a_test_can_hand_a_job_back(queue, classes):
    with TestWorker(queue, drain_after=2, **classes) as worker:
        queue.enqueue(app.rows, 7)
        runs = [(each.status, each.result, each.exception) for each in worker.run()]
    assert runs == [("handed_back", None, None)] * 2 + [("finished", [6], None)]


def test_an_async_test_can_too(queue):
    async def test():
        async with AsyncTestWorker(queue, drain_after=0) as worker:
            jobs = queue.enqueue(app.rows_async, 2), queue.enqueue(draining)
            assert len(await worker.run()) == 4
            return list(map(worker.result, jobs))

    assert asyncio.run(test()) == [[], True]


@CLASSES
@pytest.mark.parametrize("interval", [0, 60])
def test_a_retry_resumes_and_a_repeat_and_a_requeue_start_afresh(queue, classes, interval):
    with TestWorker(queue, **classes) as worker:
        queue.enqueue(app.rows, 4, fail_at=1, retry=Retry(1, interval), repeat=Repeat(1, interval))
        runs = [(each.status, each.result) for each in worker.advance(hours=1)]
        assert runs == [("retried", None), ("repeated", [2, 3]), ("failed", None)]
        queue.failed_job_registry.requeue(worker.runs[0].job_id)
        assert [each.exception.args for each in worker.run()] == [(1,)]


def test_a_job_that_keeps_no_result_leaves_nothing(rig, queue):
    job = hand_back_at_row_two(queue, result_ttl=0)
    assert run(queue) == [[2]]
    assert not rig.redis.exists(job.key)


def test_a_waiting_job_keeps_it_when_it_is_moved_or_saved(queue):
    job = hand_back_at_row_two(queue)
    job.save()
    queue.reschedule(job.id, timedelta(minutes=5))
    assert run(queue) == [[2]]


@pytest.mark.parametrize("how", ["canceled", "deleted", "enqueued anew", "repeated by RQ", "ended by RQ"])
def test_it_is_gone_whoever_ends_the_job(rig, queue, how):
    job = hand_back_at_row_two(queue, repeat=Repeat(1, 60) if how == "repeated by RQ" else None)
    match how:
        case "canceled":
            job.cancel()
            queue.canceled_job_registry.requeue(job)
        case "deleted":
            job.delete()
            queue.enqueue_job(job)
        case "enqueued anew":
            queue.remove(job)
            queue.enqueue_in(timedelta(minutes=1), app.rows, 3, job_id=job.id)
        case _:
            rig.stock("worker", "--burst").wait_for_stock_sign_off()
            assert job.return_value() == [0, 1, 2]
            if how == "ended by RQ":
                queue.enqueue_job(queue.fetch_job(job.id))
    assert run(queue) == [[0, 1, 2]]
    assert not rig.redis.hexists(job.key, "dq:v1:hand_backs")


def test_in_a_plain_call_a_job_runs_from_the_start(queue):
    hand_back_at_row_two(queue)
    assert (app.rows(2), app.rows(2), last_checkpoint(), draining()) == ([0, 1], [0, 1], None, False)


def test_a_value_comes_back_equal(queue):
    values = [None, False, 0, 0.1, -(2**70), "", "é\0\udce9😀", [], {"a": [1, {"b": None}]}, "x" * 32_766]
    with TestWorker(queue, drain_after=0) as worker:
        for value in values:
            queue.enqueue(app.carry, value)
        results = [each.result for each in worker.run() if each.status == "finished"]
    assert repr(results) == repr(values)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"at": timedelta()}, "must be JSON: Object of type timedelta"),
        (float("nan"), "must be JSON: Out of range"),
        ((1, 2), "lists in place of tuples"),
        ({1: 2}, "only strings as keys"),
        ("x" * 32_767, "too large: 32,769 bytes"),
    ],
    ids=range(5),
)
def test_or_is_refused_at_the_call(value, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        checkpoint(value)


def test_a_frozen_clock_loses_no_checkpoint(queue):
    with (
        freeze_time("2030-01-04", ignore=["kubernetes"]) as frozen,
        TestWorker(queue, clock=frozen, drain_after=2, max_runs=5) as worker,
    ):
        queue.enqueue(app.rows, 4)
        assert [each.result for each in worker.run()] == [None, [3]]


def test_getting_to_the_same_checkpoint_again_is_no_progress(rig, queue):
    job = queue.enqueue(app.never_resume)
    with TestWorker(queue, drain_after=1, max_runs=3) as worker, pytest.raises(TooManyRunsError):
        worker.run()
    assert rig.redis.zrange("rq:dq:v1:handed-back:default", 0, -1, withscores=True) == [(job.id.encode(), 3)]


def test_the_report_is_bounded_and_has_the_worst_first(rig, queue):
    worst, *_ = [queue.enqueue(app.rows, 1) for _ in range(MOST_LISTED + 5)]
    with open_session(rig.redis) as session:
        for want, cause in [*[(100, Cause.INTERRUPTED)] * 3, (1, Cause.INTERRUPTED), (100, Cause.UNSTARTED)]:
            lease = Lease(session, "lease", Terms(name="worker", queues=["default"]))
            lease.open()
            lease.round_trip(want=want, queues=["default"])
            close_lease(session, lease.id, cause, "")
        totals, listed = read_handed_back(session, ["default"])
    assert vars(listed[0]) == {"id": worst.id, "queue": "default", "count": 4}
    assert [job.count for job in listed[1:]] == [3] * (MOST_LISTED - 1)
    assert totals == {"default": MOST_LISTED + 5}
