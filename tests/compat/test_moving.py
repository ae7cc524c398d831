"""The steps of docs/how-to/move-from-rq.md, on a queue that is in use."""

import signal
import time
from collections import Counter
from datetime import timedelta

import pytest
from rq import Repeat, Retry, Worker

from support import jobs
from support.waiting import wait_for


def populate(rig, era):
    """Leaves a job in every state. Returns each with the number of times that it must start in the end."""
    queue, journal = rig.stock_queue(), rig.journal

    def add(function, state, delay=None, **options):
        name = f"{era}-{state}"
        if delay:
            return queue.enqueue_in(timedelta(seconds=delay), function, name, job_id=name, **options)
        return queue.enqueue(function, name, job_id=name, **options)

    finished, failed = add(jobs.note, "finished"), add(jobs.fail_once, "failed")
    retrying = add(jobs.fail_once, "retrying", retry=Retry(1, interval=3600))
    repeating = add(jobs.note, "repeating", repeat=Repeat(1, interval=3600))
    started = add(jobs.gated, "started")
    journal.wait("start", started.id)
    scheduled, queued = add(jobs.note, "scheduled", 3600), add(jobs.note, "queued")
    deferred, canceled = add(jobs.note, "deferred", depends_on=scheduled), add(jobs.note, "canceled")
    canceled.cancel()
    once = (finished, started, scheduled, queued, deferred)
    for job in (*once, failed, canceled):
        assert job.id == f"{era}-{job.get_status().value}"
    rig.wait_status("scheduled", retrying, repeating)
    return dict.fromkeys(once, 1) | dict.fromkeys((failed, retrying, repeating), 2) | {canceled: 0}


def stream(rig, era):
    """Jobs that fall due all through a hand-over."""
    queue = rig.stock_queue("stream")
    names = [f"{era}-{number}" for number in range(30)]
    return {
        queue.enqueue_in(timedelta(seconds=number / 6), jobs.note, name, job_id=name): 1
        for number, name in enumerate(names)
    }


def finish(rig, era, expected):
    """Has whoever serves the queue now take what the others left."""
    rig.journal.open(f"{era}-started")
    rig.stock_queue().fetch_job(f"{era}-failed").requeue()
    waiting = rig.redis.zrange("rq:scheduled:default", 0, -1)
    assert len(waiting) == 3
    rig.redis.zadd("rq:scheduled:default", dict.fromkeys(waiting, int(time.time())), xx=True)
    rig.wait_status("finished", *(job for job, runs in expected.items() if runs))


def test_a_live_queue_moves_to_us_and_back_and_no_job_is_lost_or_repeated(rig, journal):
    queues = ("default", "stream")
    stock = rig.stock("worker", "--with-scheduler", *queues)
    there = populate(rig, "there") | stream(rig, "there")
    timer, ours = rig.timer(*queues), rig.worker(*queues)
    stock.signal(signal.SIGTERM)
    finish(rig, "there", there)
    stock.wait_for_stock_sign_off()

    back = populate(rig, "back") | stream(rig, "back")
    timer.stop()
    stock = rig.stock("worker", "--with-scheduler", *queues)
    ours.signal(signal.SIGTERM)
    ours.wait_for_log("Draining")
    finish(rig, "back", back)
    assert ours.exit_code() == 0
    stock.signal(signal.SIGTERM)
    stock.wait_for_stock_sign_off()

    assert Counter(journal.names("start")) == {job.id: runs for job, runs in (there | back).items() if runs}
    assert not rig.leftovers()
    for state in ("scheduled", "deferred", "failed", "retrying", "repeating"):
        runners = [rig.queue.fetch_job(f"{era}-{state}").worker_name for era in ("there", "back")]
        assert ["-" in name for name in runners] == [True, False]  # RQ's names are plain hex


@pytest.mark.parametrize("first", ["stock", "timer"])
def test_stock_workers_and_ours_share_a_queue_and_a_leftover_scheduler_repeats_nothing(rig, journal, first):
    if first == "timer":
        rig.timer("stream")
    rig.stock("worker", "--with-scheduler", "stream")
    rig.worker("stream")
    wait_for(lambda: Worker.count(rig.redis) == 2 and rig.redis.exists("rq:scheduler-lock:stream"))
    held = [rig.stock_queue("stream").enqueue(jobs.gated, name, job_id=name) for name in "ab"]
    assert len({entry.pid for entry in journal.wait("start", count=2)}) == 2
    journal.open()

    expected = [*held, *stream(rig, "due")]
    if first == "stock":
        rig.timer("stream")
    rig.wait_status("finished", *expected)
    assert sorted(journal.names("start")) == sorted(job.id for job in expected)


def test_the_timer_tells_the_operator_of_rq_schedulers_jobs(rig):
    rig.redis.zadd("rq:scheduler:scheduled_jobs", {"theirs": 1})
    timer = rig.timer(http=True)
    (warning,) = wait_for(lambda: timer.get("/load")[1]["warnings"])
    assert warning["reason"] == "RqSchedulerJobs"
