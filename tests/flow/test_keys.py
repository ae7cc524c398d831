"""Keys take turns, turn by turn."""

from datetime import timedelta

import pytest
from rq import RateLimit, Worker

from rq_delayed import DelayedQueue
from rq_delayed.model.outcomes import Kind
from rq_delayed.store.flow import rules as flows
from rq_delayed.store.jobs import changes
from rq_delayed.store.leases.lease import Cause, close_lease
from support.flow import flow_records, ids


def many(stage, count, key):
    with stage.redis.pipeline() as writes:
        for number in range(count):
            queue = stage.queue.with_key(key(number)) if key else stage.queue
            queue.enqueue("app.work", job_id=f"job-{count}-{number}", pipeline=writes)
        writes.execute()


def test_keys_take_turns_and_jobs_with_none_are_one_more_and_nothing_is_left(stage):
    stage.add("a1", "a2", "a3", key="a")
    stage.add("n1", "n2")
    stage.add("b1", key="b")
    assert (stage.queue.count, stage.load().waiting) == (6, 6)
    assert stage.run(1) == ["a1"]
    assert (stage.load().waiting, stage.load().flow.keys) == (5, 3)
    assert stage.load().oldest_wait_seconds >= 0
    assert stage.run() == ["n1", "b1", "a2", "n2", "a3"]
    assert flow_records(stage.redis) == []


@pytest.mark.parametrize("key", [None, lambda _: "large"])
def test_once_the_timer_has_sorted_a_backlog_a_new_key_is_among_the_next_two(stage, key):
    many(stage, 1500, key)
    stage.add("small", key="small")
    stage.tick()
    assert "small" in stage.run(2)


def test_a_claim_takes_as_many_commands_with_many_keys_as_with_ten(stage):
    def cost(keys):
        many(stage, 2 * keys, lambda number: number % keys)
        stage.tick()
        return stage.commands(lambda: stage.claim(5))

    stage.queue.limit(concurrency=1, rate="1/s", per_key=True)
    stage.add("warms-up", key="x")
    stage.run()
    few = cost(10)
    stage.redis.flushall()
    stage.lease = stage.worker()
    stage.queue.limit(concurrency=1, rate="1/s", per_key=True)
    assert cost(1000) == few


def test_one_at_a_time_a_keys_jobs_start_in_order_through_a_crash_but_a_retry_goes_last(stage):
    stage.queue.limit(concurrency=1, per_key=True)
    stage.add("a1", "a2", "a3", key="a")
    stage.add("n1", "n2")
    other = stage.worker()
    assert ids(stage.claim(lease=other)) == ["a1", "n1", "n2"]
    assert (stage.claim(), stage.load().flow.held_by) == ([], "keys")
    close_lease(stage.session, other.id, Cause.CRASHED, "")
    first, *keyless = sorted(stage.claim(), key=lambda claim: claim.job_id)
    assert first.job_id == "a1"
    stage.end(*keyless)
    stage.end(first, kind=Kind.RETRIED)
    stage.add("urgent", key="a", at_front=True)
    assert stage.run() == ["urgent", "a2", "a3", "a1"]


def test_a_key_can_have_limits_of_its_own(stage):
    stage.queue.limit(concurrency=1, per_key=True)
    stage.queue.limit(key="large", concurrency=2)
    stage.add("s1", "s2", key="small")
    stage.add("l1", "l2", "l3", "l4", key="large")
    assert sorted(ids(stage.claim())) == ["l1", "l2", "s1"]
    stage.queue.limit(key="large", concurrency=None)
    assert ids(stage.claim()) == ["l3", "l4"]


def test_a_keys_rate_leaves_a_record_only_while_it_holds_the_key_back(stage):
    stage.queue.limit(rate="1/m", per_key=True)
    stage.add("a", key="k")
    stage.run()
    [state] = [name for name in flow_records(stage.redis) if name not in ("flow:default", "flows")]
    assert 0 < stage.redis.ttl(f"rq:dq:v1:{state}") <= 66


WAYS = {
    "later": lambda queue: queue.enqueue_in(timedelta(0), "app.work", job_id="job"),
    "many": lambda queue: queue.enqueue_many([queue.prepare_data("app.work", job_id="job")]),
    "many later": lambda queue: queue.enqueue_many_at(
        [(timedelta(0), queue.prepare_data("app.work", job_id="job"))]
    ),
    "unique": lambda queue: queue.enqueue("app.work", job_id="job", unique=True),
    "dependent": lambda queue: queue.enqueue("app.work", job_id="job", depends_on="parent"),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_job_has_its_key_however_it_was_made_and_keeps_it_through_a_requeue(stage, way):
    stage.add("parent")
    [parent] = stage.claim()
    WAYS[way](stage.queue.with_key(42))
    stage.queue.limit(key=42, rate="1/h")
    stage.end(parent)
    stage.wait(5)
    stage.tick()
    stage.end(*stage.claim(), kind=Kind.FAILED)
    assert changes.requeue(stage.session, changes.Chunk("failed", "default", ["job"])) == 1
    assert stage.run() == []
    stage.wait(3601)
    assert stage.run() == ["job"]


def test_a_keyed_job_that_stock_rq_has_queued_is_noticed_and_an_id_used_again_has_no_key(stage):
    [job] = stage.add("job", key="k")
    stage.end(*stage.claim(), kind=Kind.FAILED)
    stage.claim()
    assert flow_records(stage.redis) == []
    stock = DelayedQueue(connection=stage.redis)
    stock.failed_job_registry.requeue(job.id)
    stage.add("other")
    assert stage.run(1) == ["job"]
    assert stage.load().flow.keys == 1

    stage.queue.limit(key="k", concurrency=1)
    stage.add("blocks", key="k")
    stage.add("job")
    assert sorted(ids(stage.claim())) == ["blocks", "job", "other"]


@pytest.mark.parametrize("end", ["cancel", "delete", "expire"])
def test_a_held_job_that_is_ended_by_rq_leaves_nothing_behind(stage, end):
    jobs = [stage.add(f"job-{number}", key=number % 3)[0] for number in range(50)]
    stage.tick()
    for job in jobs:
        stage.redis.delete(job.key) if end == "expire" else getattr(job, end)()
    stage.tick()
    assert (flow_records(stage.redis), stage.load().waiting) == ([], 0)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_held_job_that_is_canceled_and_enqueued_again_runs_once_and_not_early(stage, is_sorted):
    now, later, moved = stage.add("now", "later", "moved", key="k")
    stage.tick()
    now.cancel()
    later.cancel()
    many(stage, 0 if is_sorted else 300, None)
    stage.add("now", key="other")
    stage.queue.enqueue_in(timedelta(hours=1), "app.work", job_id="later")
    stage.queue.reschedule(moved, timedelta(hours=1))
    assert [job for job in stage.run() if not job.startswith("job-")] == ["now"]


def cancel_in_its_lane(stage):
    """RQ leaves the entry there."""
    [job] = stage.add("job", key="k")
    stage.tick()
    job.cancel()


def test_an_old_entry_does_not_take_a_new_job_past_rqs_rate_limiter(stage):
    limit = RateLimit(key="scarce", concurrency=1)
    stage.add("first", rate_limit=limit)
    stage.claim()
    cancel_in_its_lane(stage)
    stage.add("job", rate_limit=limit)
    assert stage.claim() == []


def test_an_old_entry_does_not_run_a_new_job_whose_producers_clock_is_behind(stage):
    cancel_in_its_lane(stage)
    other = DelayedQueue("other", connection=stage.redis)
    job = other.enqueue("app.work", job_id="job")
    stage.redis.hset(job.key, "enqueued_at", "2020-01-01T00:00:00.000000Z")
    assert stage.claim() == []


def test_an_old_entry_does_not_run_a_new_job_that_waits_as_a_suspect(stage):
    cancel_in_its_lane(stage)
    job = DelayedQueue("other", connection=stage.redis).enqueue("app.work", job_id="job")
    stage.redis.hset(job.key, "dq:v1:crashes", 2)
    assert stage.worker(takes_suspects=False).round_trip(want=1, queues=["other"]).suspects_wait
    assert stage.claim() == []


def test_an_old_entry_does_not_keep_a_rescheduled_job_on_rqs_list(stage):
    cancel_in_its_lane(stage)
    stage.add("job", key="k")
    stage.queue.reschedule("job", timedelta(hours=1))
    assert stage.redis.llen(stage.queue.key) == 0


def test_a_running_job_that_is_enqueued_again_and_sorted_is_not_ended_by_the_earlier_run(stage):
    [job] = stage.add("job", key="k")
    [running] = stage.claim()
    stage.queue.enqueue_job(job)
    stage.tick()
    assert stage.end(running) == ["superseded"]
    assert stage.run() == ["job"]


def test_a_job_that_has_waited_for_its_code_is_queued_while_its_key_holds_it(stage):
    stage.queue.limit(concurrency=1, per_key=True)
    lacked, _ = stage.add("lacked", "next", key="k")
    old = stage.worker(supervisor="old code", wait_for_code=600)
    stage.end(*stage.claim(lease=old), kind=Kind.MISSING_CODE, lacks_code=True, lease=old)
    assert ids(stage.claim(lease=old)) == ["next"]
    assert (stage.claim(), lacked.get_status()) == ([], "queued")


def test_a_snooze_holds_the_jobs_with_no_key_through_a_release(stage):
    stage.add("snoozes", "next")
    stage.end(*stage.claim(1), kind=Kind.SNOOZED, delay=60, hold="key")
    list(flows.release(stage.redis, "default"))
    assert stage.claim() == []


def test_a_producers_stale_save_loses_no_held_job(stage):
    job = stage.queue.with_key("k").enqueue_in(timedelta(0), "app.work")
    stage.wait(5)
    stage.tick()
    job.save()
    assert stage.run() == [job.id]


@pytest.mark.parametrize("name", ["flow:default", "turns:default", "lane:7:default:k"])
def test_a_key_of_the_wrong_type_stalls_its_queue_and_loses_no_job(stage, name):
    stage.add("a", "b", key="k")
    stage.redis.set(f"rq:dq:v1:{name}", "x")
    stage.tick()
    assert (stage.claim(), stage.turn.stalled) == ([], ["default"])
    stage.redis.delete(f"rq:dq:v1:{name}")
    assert stage.run() == ["a", "b"]


def test_release_puts_every_job_on_rqs_list_with_each_keys_in_order(stage):
    many(stage, 900, lambda number: number % 2)
    stage.tick()
    assert stage.redis.llen(stage.queue.key) == 0
    assert sum(flows.release(stage.redis, "default")) == 900
    numbers = [int(job.rpartition("-")[2]) for job in stage.queue.job_ids]
    assert [[n for n in numbers if n % 2 == key] for key in (0, 1)] == [
        [*range(key, 900, 2)] for key in (0, 1)
    ]
    assert flow_records(stage.redis) == []


def test_the_timer_keeps_jobs_on_rqs_list_while_only_stock_workers_serve_it(stage):
    stage.add("a", key="k")
    stage.tick()
    close_lease(stage.session, stage.lease.id, Cause.UNSTARTED, "")
    Worker(["default"], connection=stage.redis).register_birth()
    stage.add("b", key="k")
    stage.tick()
    assert stage.queue.job_ids == ["a", "b"]


@pytest.mark.parametrize(("keys", "slots"), [(1, 2), (8, 16), (400, 400)])
@pytest.mark.parametrize("where", ["unsorted", "sorted", "scheduled"])
def test_a_reading_estimates_the_slots_that_the_keys_can_fill(stage, keys, slots, where):
    stage.queue.limit(concurrency=2, per_key=True)
    for number in range(400):
        queue = stage.queue.with_key(number * keys // 400 if where == "scheduled" else number % keys)
        queue.enqueue_in(timedelta(seconds=30), "app.work") if where == "scheduled" else queue.enqueue(
            "app.work"
        )
    if where == "sorted":
        stage.tick()
    assert stage.load(60).flow.key_slots == pytest.approx(slots, rel=0.3)


@pytest.mark.parametrize("key", [None, "", "a\nb", "x" * 257, 1.5, b"a", True])
def test_a_key_that_is_no_short_text_is_refused(queue, key):
    with pytest.raises((TypeError, ValueError), match="a key"):
        queue.with_key(key)


def test_a_reading_counts_the_slots_of_keys_with_nothing_waiting(stage):
    stage.queue.limit(concurrency=1, per_key=True)
    for number in range(40):
        stage.add(f"job-{number}", key=number)
    stage.claim(30)
    assert stage.load(60).flow.key_slots == pytest.approx(40)


def test_one_free_key_among_many_that_are_held_gets_a_slot(stage):
    stage.queue.limit(rate="1/h", per_key=True)
    for number in range(300):
        stage.add(f"first-{number}", key=number)
    stage.run()
    for number in range(301):
        stage.add(f"second-{number}", key=number)
    stage.tick()
    assert stage.load(60).flow.key_slots > 0
    assert (stage.run(), stage.load(60).flow.key_slots) == (["second-300"], 0)


def test_a_job_that_jumped_the_line_is_retried_last(stage):
    stage.add("first", key="a")
    stage.add("urgent", key="a", at_front=True)
    stage.end(*stage.claim(1), kind=Kind.RETRIED)
    assert stage.run() == ["first", "urgent"]


def test_a_queue_with_a_key_limits_that_key_and_pauses_nothing(stage):
    tenant = stage.queue.with_key("a")
    tenant.limit(concurrency=1)
    flow = stage.load().flow
    assert (flow.concurrency, flow.keys_with_own_limits) == (None, 1)
    with pytest.raises(ValueError, match="only a whole queue"):
        tenant.pause()
    stage.queue.limit(rate="1/s")
    tenant.clear_limits()
    flow = stage.load().flow
    assert (flow.rate, flow.keys_with_own_limits) == ("1/s", 0)
