"""What RQ's own calls and late saves leave behind starts no job twice or early, and loses none."""

from datetime import timedelta

import pytest
import rq

from rq_delayed import DelayedQueue
from rq_delayed.model.outcomes import Kind, Outcome
from rq_delayed.store.jobs import changes
from rq_delayed.store.jobs.commits import Answer, commit_request
from rq_delayed.store.leases.recovery import recover
from support.flow import ids


def test_a_deferred_id_that_rq_has_used_again_does_not_run_twice(rig, stage):
    stage.add("child", depends_on=stage.add("parent"))
    parent = stage.claim()
    rig.stock_queue().enqueue("app.work", job_id="child")
    assert stage.run() == ["child"]

    stage.end(*parent)

    assert stage.run() == []


def test_a_deferred_id_that_rq_has_scheduled_anew_waits_for_its_time(rig, stage):
    stage.add("child", depends_on=stage.add("parent"))
    parent = stage.claim()
    rig.stock_queue().enqueue_in(timedelta(hours=5), "app.work", job_id="child")

    stage.end(*parent)

    assert (stage.run(), rig.redis.zcard("rq:scheduled:default")) == ([], 1)


def test_a_ready_job_is_queued_whatever_status_a_late_save_has_left(rig, stage):
    [child] = stage.add("child", depends_on=stage.add("parent"))
    stage.claim()
    rig.redis.zrem("rq:deferred:default", "child")
    rig.redis.zadd("rq:ready:default", {"child": stage.now - 10})
    child.save()

    recover(stage.session, "timer", ["default"])

    assert stage.run() == ["child"]


def test_what_a_late_save_meta_leaves_of_an_expired_job_is_not_run(rig, stage):
    [job] = stage.add("expired")
    rig.redis.delete(job.key)
    job.save_meta()

    assert stage.run() == []


def test_a_later_queue_waits_for_a_keyed_job_that_rq_has_requeued(rig, stage):
    stage.add("urgent", key="tenant")
    stage.end(*stage.claim(), kind=Kind.FAILED)
    stage.tick()
    rig.stock_queue().failed_job_registry.requeue("urgent")
    DelayedQueue("low", connection=rig.redis).enqueue("app.work", job_id="low")

    replies = [stage.lease.round_trip(want=1, queues=["default", "low"]) for _ in range(3)]

    assert ids([claim for reply in replies for claim in reply.claims]) == ["urgent", "low"]


@pytest.mark.newest_rq
@pytest.mark.parametrize("deletes", [False, True], ids=["cancel", "delete"])
def test_a_canceled_job_keeps_its_rate_limits_slot_while_it_runs(stage, deletes):
    stage.add("first", "second", rate_limit=rq.RateLimit(key="api", concurrency=1))
    first = stage.claim()

    stage.session.run(
        "jobs.remove", queue="default", state="running", ids=["first"], stops=True, deletes=deletes
    )

    assert stage.claim() == []
    stage.end(*first)
    assert stage.run() == ["second"]


@pytest.mark.newest_rq
def test_a_rate_limited_job_that_waits_for_code_can_be_run_at_once(stage):
    stage.add("first", "second", rate_limit=rq.RateLimit(key="api", concurrency=1))
    old = stage.worker(wait_for_code=100, supervisor="old")
    stage.end(*stage.claim(lease=old), kind=Kind.MISSING_CODE, lacks_code=True, lease=old)

    changes.run_now(stage.session, changes.Chunk("scheduled", "default", ["first"]))

    assert stage.run() == ["first", "second"]


def test_a_suspect_is_not_starved_by_the_other_jobs_of_its_key(rig, stage):
    stage.queue.limit(concurrency=1, per_key=True)
    stage.add("suspect", "next", key="tenant")
    rig.redis.hset("rq:job:suspect", "dq:v1:crashes", 2)

    assert stage.claim(4, stage.worker(takes_suspects=False)) == []

    assert ids(stage.claim(1, stage.worker(solo=True))) == ["suspect"]


def test_a_commit_stops_once_it_has_searched_a_long_queue_for_its_jobs(rig, stage):
    saved_late, claims = stage.add(*"abcde"), stage.claim()
    rig.redis.rpush("rq:queue:default", *range(60_000))
    for job in saved_late:
        job.save()
    ended = Outcome(kind=Kind.FINISHED, ended=stage.now, keep=500)

    reply = stage.lease.round_trip(requests=[commit_request(claim, ended) for claim in claims])

    assert reply.answers == [Answer.RECORDED] * 2


def test_a_worker_sends_again_what_a_commit_has_left(rig, queue, journal):
    saved_late = [queue.enqueue("support.jobs.gated", "gate") for _ in range(5)]
    rig.worker("--concurrency", 5)
    journal.wait("start", count=5)
    queue.pause()
    rig.redis.rpush("rq:queue:default", *range(120_000))
    for job in saved_late:
        job.save()

    journal.open("gate")

    rig.wait_status("finished", *saved_late)


@pytest.mark.newest_rq
@pytest.mark.parametrize("concurrency", [1, 5])
def test_a_job_that_holds_its_key_keeps_its_turn_in_rqs_rate_limit_too(stage, concurrency):
    stage.add(*"abc", key="tenant", rate_limit=rq.RateLimit(key="api", concurrency=concurrency))
    stage.end(*stage.claim(1), kind=Kind.SNOOZED, delay=2, hold="key")

    stage.wait(3)
    stage.tick()

    assert stage.run() == ["a", "b", "c"]


def test_deleting_what_waits_spares_a_deferred_job_whose_id_an_expired_one_left_on_the_queue(rig, stage):
    [expired] = stage.add("reused")
    rig.redis.delete(expired.key)
    parent = stage.queue.enqueue_in(timedelta(hours=1), "app.work")
    [deferred] = stage.add("reused", depends_on=parent)

    changes.delete(stage.session, changes.Chunk("waiting", "default", ["reused"]))

    assert deferred.get_status() == "deferred"
