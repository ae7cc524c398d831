"""Pauses, rates and limits on concurrency, turn by turn."""

import math
import random
from datetime import timedelta

import pytest

from rq_delayed import DelayedQueue
from rq_delayed.model.outcomes import Kind
from rq_delayed.store.flow.rules import ResourceRules
from rq_delayed.store.leases.lease import Cause, close_lease
from rq_delayed_protocol.rules import KeyRules, QueueRules, Rate
from support.flow import flow_records, ids, most_in_a_window


def backlog(stage, count, **options):
    queue = stage.queue.with_key(options["key"]) if options else stage.queue
    queue.enqueue_many([DelayedQueue.prepare_data("app.work") for _ in range(count)])


@pytest.mark.parametrize("key", [None, "tenant"])
@pytest.mark.parametrize(("text", "jobs"), [("10/s", 60), ("1000/s", 2500), ("6/m", 30), ("50/15m", 120)])
def test_no_window_has_a_start_too_many_and_a_backlog_runs_close_to_the_rate(stage, text, jobs, key):
    rate, chance, starts = Rate.parse(text), random.Random(1), []
    stage.queue.limit(rate=text, per_key=bool(key))
    backlog(stage, jobs, **({"key": key} if key else {}))
    stage.wait(86400)  # which earns no burst
    while len(starts) < jobs:
        starts += [claim.started for claim in stage.claim()]
        if len(starts) < jobs:
            stage.wait(stage.turn.look_in + chance.uniform(0, 0.02))
    assert most_in_a_window(starts, rate.seconds) <= rate.starts
    assert most_in_a_window(starts, 0) <= 1 + rate.starts / 40
    assert (jobs - 1) / (starts[-1] - starts[0]) >= 0.95 * rate.starts / rate.seconds


def test_a_retry_counts_towards_the_rate_and_a_new_rate_holds_at_once(stage):
    stage.queue.limit(rate="1/h")
    stage.add("a")
    stage.end(*stage.claim(), kind=Kind.RETRIED)
    assert stage.claim() == []
    assert 3590 < stage.turn.look_in < 3601
    stage.wait(1)
    stage.queue.limit(rate="2/s")
    assert stage.run() == ["a"]


def test_a_pause_holds_one_queue_for_its_time_and_leaves_its_jobs_where_rq_sees_them(stage):
    stage.add("a")
    DelayedQueue("other", connection=stage.redis).enqueue("app.work", job_id="b")
    stage.queue.pause(timedelta(minutes=10))
    turn = stage.lease.round_trip(want=9, queues=["default", "other"])
    assert (ids(turn.claims), turn.closed, turn.look_in) == (["b"], ["default"], 600)
    assert stage.queue.job_ids == ["a"]
    assert (stage.load().flow.held_by, stage.load().flow.opens_in) == ("paused", 600)
    stage.wait(600)
    assert stage.run() == ["a"]
    assert flow_records(stage.redis) == []


def test_a_pause_also_holds_the_jobs_that_wait_aside(stage):
    stage.add("suspect")
    stage.redis.lmove("rq:queue:default", "rq:dq:v1:suspects:default")
    stage.queue.pause()
    assert (stage.claim(), stage.turn.look_in) == ([], math.inf)
    assert stage.queue.resume()
    assert stage.run() == ["suspect"]


def test_a_slot_is_one_attempts_and_comes_back_once_however_that_ends(stage):
    stage.add(*"abcdefg")
    [before] = stage.claim(1)
    stage.queue.limit(concurrency=2)
    other = stage.worker()
    assert ids(stage.claim(lease=other)) == ["b"]
    assert stage.load().flow.held_by == "concurrency"

    stage.end(before)
    stage.end(before)  # as when a reply is lost
    [canceled] = stage.claim()
    stage.queue.fetch_job(canceled.job_id).cancel()
    assert stage.claim() == []  # it still runs
    stage.end(canceled)
    close_lease(stage.session, other.id, Cause.CRASHED, "")
    running = stage.claim()
    assert ids(running) == ["b", "d"]
    stage.end(*running)
    stage.queue.clear_limits()
    assert (stage.run(), flow_records(stage.redis)) == ([*"efg"], [])


def test_a_timer_frees_the_slots_of_a_lease_whose_keys_are_lost(stage):
    stage.queue.limit(concurrency=1, per_key=True)
    stage.add("a", "b", key="k")
    other = stage.worker()
    stage.claim(lease=other)
    stage.tick()
    assert stage.claim() == []
    stage.redis.delete(f"rq:dq:v1:held:{other.id}")
    stage.tick()
    assert stage.run() == ["b"]


def resource_says(stage, *rules, generation=1, group="shop"):
    return ResourceRules(rules, group=group, generation=generation).sync(
        stage.session, ["default"], is_thorough=True
    )


def test_a_limit_by_hand_wins_until_it_is_cleared_and_either_side_can_pause(stage):
    stated = QueueRules(
        name="default", paused=True, rate="10/s", concurrency=5, per_key=KeyRules(rate="6/min")
    )
    resource_says(stage, stated)
    stage.queue.limit(rate=None, concurrency=2)
    stage.queue.pause()
    flow = stage.load().flow
    assert (flow.rate, flow.concurrency, flow.key_rate) == (None, 2, "6/m")
    assert (flow.by_hand, flow.paused_by) == (["rate", "concurrency"], ["resource", "hand"])

    stage.add("a")
    stage.queue.clear_limits()
    assert (stage.queue.resume(), stage.claim()) == (False, [])
    flow = stage.load().flow
    assert (flow.rate, flow.concurrency, flow.by_hand, flow.paused_by) == ("10/s", 5, [], ["resource"])
    resource_says(stage, generation=2)
    assert (stage.run(), flow_records(stage.redis)) == (["a"], [])


def test_neither_an_older_timer_nor_another_resource_undoes_the_rules(stage):
    resource_says(stage, QueueRules(name="default", concurrency=1), generation=2)
    resource_says(stage, generation=1)
    resource_says(stage, group="other")
    assert resource_says(stage, QueueRules(name="default", concurrency=9), group="third") == ["default"]
    assert stage.load().flow.concurrency == 1

    stage.redis.delete("rq:dq:v1:rules-lead:shop")  # its last timer has gone
    stage.redis.hset("rq:dq:v1:state", "steady_since", stage.now)
    resource_says(stage, group="other")
    assert stage.load().flow.concurrency == 1
    stage.wait(10)
    resource_says(stage, group="other")
    assert stage.load().flow is None


@pytest.mark.parametrize(
    ("text", "shown"), [(" 10 / sec ", "10/s"), ("100/Minutes", "100/m"), ("50/900s", "50/15m")]
)
def test_a_rate_is_read_as_people_write_it(text, shown):
    assert str(Rate.parse(text)) == shown


@pytest.mark.parametrize(
    ("limits", "said"),
    [
        *(
            ({"rate": text}, "not a rate")
            for text in ("10", 10, "0/s", "0.5/s", "1/ms", "1/MS", "5/M", "10/0s", "")
        ),
        ({"rate": "10001/s"}, "10,000/s"),
        ({"concurrency": 0}, "pause it"),
        ({"concurrency": "5"}, "whole number"),
        ({"concurrency": 1, "key": "a", "per_key": True}, "either"),
        ({"concurrency": 1, "key": ""}, "1 to 256"),
        ({}, "give a rate"),
    ],
)
def test_a_limit_that_makes_no_sense_is_refused_and_changes_nothing(stage, limits, said):
    with pytest.raises(ValueError, match=said):
        stage.queue.limit(**limits)
    assert flow_records(stage.redis) == []


def test_a_person_can_end_the_rules_of_a_resource_that_is_gone(stage):
    resource_says(stage, QueueRules(name="default", paused=True, rate="10/s"))
    stage.redis.delete("rq:dq:v1:rules-lead:shop")
    assert (stage.queue.resume(), stage.load().flow.rate) == (True, "10/s")
    stage.queue.clear_limits()
    assert flow_records(stage.redis) == []


def test_the_rules_of_a_dropped_queue_hold_until_its_outgoing_workers_have_left(stage):
    def rules_after_sync():
        ResourceRules([], group="shop", generation=2).sync(stage.session, ["other"], is_thorough=True)
        return stage.load().flow

    resource_says(stage, QueueRules(name="default", paused=True))
    outgoing = stage.worker(resource="shop")
    assert rules_after_sync().paused_by == ["resource"]
    close_lease(stage.session, outgoing.id, Cause.UNSTARTED, "")
    assert rules_after_sync() is None


def test_a_pause_ends_when_it_was_set_to_whatever_the_rate(stage):
    stage.queue.limit(rate="1/h")
    stage.add("a")
    stage.run()
    stage.queue.pause(60)
    assert stage.load().flow.resumes_in == 60
