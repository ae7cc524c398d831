"""A worker with a free slot waits for the next due time itself, and promotes and claims in one turn."""

import math
from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from rq_delayed.model import keys
from rq_delayed.store.leases.round_trips import Next
from rq_delayed.timer.loop import Timer
from support import jobs
from support.flow import ids
from support.waiting import wait_for


def schedule(stage, job_id, seconds):
    due = datetime.fromtimestamp(stage.now + seconds, UTC)
    return stage.queue.enqueue_at(due, "app.work", job_id=job_id)


def turn(stage, want=5, lease=None):
    return (lease or stage.lease).round_trip(want=want, queues=["default"], due="now")


def test_the_watcher_is_told_when_the_next_job_is_due_and_gets_it_then_and_not_before(stage):
    stage.tick()
    schedule(stage, "soon", 0.5)
    schedule(stage, "later", 30)
    first = turn(stage)
    assert (first.next, first.claims, first.due_in) == (Next.WATCH, [], pytest.approx(0.5, abs=0.002))
    stage.wait(first.due_in - 0.00001)
    assert turn(stage).claims == []
    stage.wait(0.00002)
    last = turn(stage)
    assert (ids(last.claims), last.due_in) == (["soon"], math.inf)
    assert stage.queue.scheduled_job_registry.get_job_ids() == ["later"]


def test_of_several_idle_processes_only_the_watcher_waits_for_it(stage):
    stage.tick()
    schedule(stage, "soon", 0.5)
    assert [turn(stage, lease=each).due_in < 1 for each in (stage.lease, stage.worker())] == [True, False]


def test_a_watcher_that_fills_its_last_slot_has_the_next_one_ask_for_the_due_time(stage):
    stage.tick()
    schedule(stage, "first", 0.1)
    schedule(stage, "second", 0.2)
    turn(stage)
    stage.wait(0.11)
    claimed = stage.lease.round_trip(want=1, queues=["default"], was_waiting=True, due="now")
    assert ids(claimed.claims) == ["first"]
    assert stage.redis.lrange(keys.worker_wakeups(stage.lease.terms.queue_set), 0, -1) == [b"look"]


@pytest.mark.parametrize(
    ("holder", "seconds"),
    [(None, 0), ("a stock scheduler", 5), ("rq-delayed:taking-over", 5), ("rq-delayed", 61)],
    ids=["nobody", "stock", "taking over", "prolonged by rq 2.10"],
)
def test_it_neither_promotes_nor_waits_unless_a_timer_of_ours_has_the_lock(stage, holder, seconds):
    if holder:
        stage.redis.set("rq:scheduler-lock:default", holder, ex=seconds)
    schedule(stage, "due", -1)
    schedule(stage, "soon", 0.5)
    taken = turn(stage)
    assert (taken.claims, taken.due_in) == ([], math.inf)
    assert stage.queue.scheduled_job_registry.get_job_ids() == ["due", "soon"]


def test_due_jobs_keep_their_order_and_go_behind_those_that_wait(stage):
    stage.tick()
    stage.add("waiting")
    for name, seconds in (("third", -1), ("first", -3), ("second", -2)):
        schedule(stage, name, seconds)
    assert ids(turn(stage, want=2).claims) == ["waiting", "first"]
    stage.tick()
    assert stage.run() == ["second", "third"]


def test_a_pause_holds_them_back(stage):
    stage.tick()
    stage.queue.pause()
    schedule(stage, "due", -1)
    schedule(stage, "soon", 0.5)
    taken = turn(stage)
    assert (taken.claims, taken.due_in) == ([], math.inf)
    stage.queue.resume()
    assert stage.run() == ["due"]


def test_a_due_id_with_no_job_is_reported_once(stage):
    stage.tick()
    stage.redis.delete(schedule(stage, "gone", -1).key)
    assert [turn(stage).missing for _ in range(2)] == [["gone"], []]


@pytest.mark.parametrize(
    ("worker_is_first", "gap", "pause"), [(True, 0.02, 0.03), (False, 0.02, 0.02), (True, 0.1, 0.1)]
)
def test_the_timer_gives_a_head_start_only_in_a_steady_stream_that_a_worker_keeps_up_with(
    stage, worker_is_first, gap, pause
):
    stage.wait(1.1 - stage.now % 1)
    schedule(stage, "first", 0.01)
    schedule(stage, "second", 0.01 + gap)
    timer = Timer(stage.session, ["default"])
    with freeze_time():  # so that a step takes no time off its pause
        timer.run_once()
        stage.wait(0.0101)
        if worker_is_first:
            turn(stage)
        assert timer.run_once() == pytest.approx(pause, abs=0.001)


def test_a_real_worker_needs_no_step_of_the_timer_and_starts_nothing_early(rig, journal):
    rig.worker()

    def has_run_some():
        rig.redis.set("rq:scheduler-lock:default", "rq-delayed", ex=5)
        due = datetime.now(UTC) + timedelta(seconds=0.5)
        rig.queue.enqueue_at(due, jobs.note, str(due.timestamp()))
        return len(journal.entries("start")) >= 10

    wait_for(has_run_some, interval=0.05)
    assert [entry.name for entry in journal.entries("start") if entry.time < float(entry.name)] == []
