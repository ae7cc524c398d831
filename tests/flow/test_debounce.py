from datetime import timedelta

import pytest
import rq.utils
from rq import RateLimit

from rq_delayed.store.leases.lease import Cause, close_lease
from support.flow import flow_records

SCARCE = RateLimit(key="scarce", concurrency=1)


@pytest.fixture
def call(stage, monkeypatch):
    """Debounces by the stage's clock."""
    epoch = rq.utils.now() - timedelta(seconds=rq.utils.now().timestamp())
    monkeypatch.setattr(rq.utils, "now", lambda: epoch + timedelta(seconds=stage.now))
    return lambda value, queue=stage.queue, **options: queue.debounce(
        "name", 30, "app.work", value, **options
    )


def after(stage, seconds, lease=None):
    """The claims that are due by then, by their argument."""
    stage.wait(seconds)
    stage.tick()
    return {stage.queue.fetch_job(claim.job_id).args[0]: claim for claim in stage.claim(lease=lease)}


def test_many_calls_make_one_run_after_the_last_with_its_arguments(stage, call):
    first = call(1, result_ttl=5)
    assert after(stage, 29) == {}
    assert call(2).id == first.id
    assert after(stage, 29) == {}
    [(value, claim)] = after(stage, 1.1).items()
    assert (value, claim.fields.get(b"result_ttl")) == (2, None)
    stage.end(claim)
    stage.tick()
    assert flow_records(stage.redis) == []


@pytest.mark.parametrize("end", ["finish", "crash"])
def test_a_call_during_a_run_books_another_which_waits_for_it(stage, call, end):
    call(1)
    other = stage.worker()
    [running] = after(stage, 31, other).values()
    assert call(2).id != running.job_id
    assert after(stage, 31) == {}
    call(3)
    assert after(stage, 31) == {}
    if end == "crash":
        close_lease(stage.session, other.id, Cause.CRASHED, "")
        [running] = after(stage, 1, other := stage.worker()).values()
    stage.end(running, lease=other)
    assert list(after(stage, 1)) == [3]


def test_a_steady_stream_runs_after_its_longest_wait(stage, call):
    runs = []
    for second in range(0, 200, 10):
        call(second, max_wait=65)
        claims = after(stage, 10)
        stage.end(*claims.values())
        runs += claims
    assert runs == [60, 130]


@pytest.mark.parametrize("keys", [(None, None), ("a", "a"), ("a", "b"), ("a", None)])
@pytest.mark.parametrize("max_wait", [None, 30])
def test_a_call_replaces_a_job_that_is_due_but_held(stage, call, keys, max_wait):
    first, second = (stage.queue.with_key(key) if key else stage.queue for key in keys)
    stage.queue.pause()
    call(1, first, max_wait=max_wait)
    assert after(stage, 31) == {}
    call(2, second, max_wait=max_wait)
    stage.queue.resume()
    assert [list(after(stage, seconds)) for seconds in (0, 31)] == ([[2], []] if max_wait else [[], [2]])
    assert stage.load().waiting == 0


def test_a_call_is_not_lost_to_a_stock_worker_that_has_just_popped_the_job(stage, call):
    first = call(1, max_wait=30)
    stage.wait(31)
    stage.tick()
    stage.redis.lpop("rq:queue:default")
    assert call(2, max_wait=30).id != first.id


def test_a_call_does_not_replace_another_job_that_has_taken_the_id(stage, call):
    first = call(1)
    first.cancel()
    stage.queue.enqueue("app.work", "other", job_id=first.id)
    call(2)
    assert set(after(stage, 31)) == {"other", 2}


def test_a_job_that_waits_for_the_earlier_run_gives_up_its_place_in_rqs_rate_limiter(stage, call):
    call(1)
    [running] = after(stage, 31).values()
    call(2, rate_limit=SCARCE)
    assert after(stage, 31) == {}
    stage.end(running)
    assert list(after(stage, 1)) == [2]


@pytest.mark.parametrize("max_wait", [None, 30])
@pytest.mark.parametrize("last_limit", [None, SCARCE])
@pytest.mark.parametrize("has_its_place", [False, True])
def test_a_call_replaces_a_job_in_rqs_rate_limiter(stage, call, has_its_place, last_limit, max_wait):
    stage.queue.pause()
    if not has_its_place:
        stage.add("ahead", rate_limit=SCARCE)
    first = call(1, rate_limit=SCARCE, max_wait=max_wait)
    after(stage, 31)
    assert call(2, rate_limit=last_limit, max_wait=max_wait).id == first.id
    stage.queue.resume()
    after_it = stage.queue.enqueue("app.work", rate_limit=SCARCE)
    stage.wait(31)
    stage.tick()
    assert sorted(job for job in stage.run() if job != "ahead") == sorted([first.id, after_it.id])
    assert stage.redis.keys("rq:rl:scarce:*") == []


def test_a_held_job_that_is_replaced_where_it_waits_still_expires(stage, call):
    stage.queue.pause()
    call(1, max_wait=30, ttl=600)
    after(stage, 31)
    assert 0 < stage.redis.ttl(call(2, max_wait=30, ttl=600).key) <= 600


@pytest.mark.parametrize("end", ["cancel", "delete"])
def test_a_job_that_is_ended_by_hand_leaves_nothing_behind(stage, call, end):
    getattr(call(1), end)()
    stage.tick()
    assert (flow_records(stage.redis), after(stage, 31)) == ([], {})


@pytest.mark.parametrize(
    ("delay", "options", "said"),
    [
        (-1, {}, "delay"),
        ("30", {}, "delay"),
        (1, {"max_wait": 0}, "max_wait"),
        (1, {"job_id": "a"}, "job_id"),
    ],
)
def test_a_mistake_is_named_and_stores_nothing(rig, queue, delay, options, said):
    with pytest.raises((TypeError, ValueError), match=said):
        queue.debounce("name", delay, "app.work", **options)
    assert rig.redis.keys() == []


@pytest.mark.parametrize("seconds", [0, 31], ids=["scheduled", "queued"])
@pytest.mark.parametrize("key", [None, "tenant"])
def test_cancel_debounce_takes_the_call_that_waits_and_leaves_a_run(stage, call, seconds, key):
    queue = stage.queue.with_key(key) if key else stage.queue
    call(1, queue)
    [running] = after(stage, 31).values()
    assert queue.cancel_debounce("name") is False

    waiting = call(2, queue)
    stage.wait(seconds)
    stage.tick()
    assert [queue.cancel_debounce(name) for name in ("other", "name", "name")] == [False, True, False]
    stage.end(running)
    assert (after(stage, 31), waiting.get_status(), flow_records(stage.redis)) == ({}, "canceled", [])
    assert call(3, queue).id != waiting.id
    assert list(after(stage, 31)) == [3]
