"""A job with more parents than are worth watching."""

from datetime import timedelta

import pytest
from rq.job import Dependency

from rq_delayed.model.outcomes import Kind
from rq_delayed.store.dependents import registering
from rq_delayed.store.jobs import additions, changes
from rq_delayed.store.leases.recovery import recover
from support.flow import ids

PARENTS = [f"parent-{number}" for number in range(1000)]


@pytest.fixture
def running(stage):
    stage.queue.enqueue_many([stage.queue.prepare_data("a.b", job_id=each) for each in PARENTS])
    return [claim for _ in range(10) for claim in stage.claim(100)]


def end(stage, claims, **outcome):
    for first in range(0, len(claims), 100):
        stage.end(*claims[first : first + 100], **outcome)
    while recover(stage.session, "timer", ["default"]).has_more:
        pass


def test_it_starts_once_after_its_last_parent_and_watches_none(stage, running):
    stage.redis.config_resetstat()
    child = stage.queue.enqueue("a.b", depends_on=[*PARENTS, "gone"], job_id="child")
    assert "cmdstat_watch" not in stage.redis.info("commandstats")

    end(stage, running[:-1])
    assert (child.get_status(refresh=False), child.get_status(), stage.claim()) == (
        "deferred",
        "deferred",
        [],
    )
    end(stage, running[-1:])

    assert stage.run() == ["child"]
    assert stage.redis.keys("*registering*") == stage.redis.keys("*staged*") == []
    assert stage.redis.ttl("rq:job:gone:dependents") > 0


def test_it_is_queued_at_once_if_all_have_finished_and_keeps_its_due_time(stage, running):
    end(stage, running)
    now, later = (
        stage.queue.enqueue("a.b", depends_on=PARENTS),
        stage.queue.enqueue_in(timedelta(hours=1), "a.b", depends_on=PARENTS),
    )
    assert [job.get_status(refresh=False) for job in (now, later)] == ["queued", "scheduled"]
    assert stage.queue.job_ids == [now.id]


@pytest.mark.parametrize("allows_failure", [False, True])
def test_a_parent_that_has_failed_holds_it_back_until_it_finishes(stage, running, allows_failure):
    end(stage, running[:1], kind=Kind.FAILED)
    stage.queue.enqueue("a.b", depends_on=Dependency(PARENTS, allow_failure=allows_failure), job_id="child")
    end(stage, running[1:])
    assert stage.run() == ["child"] * allows_failure

    changes.requeue(stage.session, changes.Chunk("failed", "default", ids(running[:1])))
    end(stage, stage.claim())

    assert stage.run() == ["child"] * (not allows_failure)


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_parents_may_end_between_any_two_steps_and_a_timer_finishes_for_a_dead_producer(
    stage, running, monkeypatch, steps
):
    def die_after_some_steps(redis, job):
        for _ in range(steps):
            registering.run_script(redis, "dependents.register", {"id": job.id})

    monkeypatch.setattr(additions, "register", die_after_some_steps)
    stage.queue.enqueue("a.b", depends_on=PARENTS, job_id="child")
    for first in range(0, 1000, 100):
        assert stage.queue.job_ids == []
        stage.end(*running[first : first + 100])

    end(stage, [])

    assert (stage.run(), stage.redis.keys("*registering*")) == (["child"], [])


def test_it_hears_of_a_parent_that_comes_later_and_of_one_that_outlasts_its_ttl(stage):
    waiting = stage.add(*PARENTS[:11], ttl=60)
    stage.queue.enqueue("a.b", depends_on=[*waiting, "late"], job_id="child")
    assert stage.redis.ttl(f"rq:job:{PARENTS[0]}:dependents") == -1  # which RQ's worker would not see to
    stage.add("late")
    assert stage.run()[-2:] == ["late", "child"]


def test_at_front_holds_if_all_have_finished(stage, running):
    end(stage, running)
    stage.add("other")
    stage.queue.enqueue("a.b", depends_on=PARENTS, job_id="child", at_front=True)
    assert stage.queue.job_ids == ["child", "other"]


def test_a_stock_worker_releases_it_too(rig, queue):
    parents = [queue.enqueue("os.getpid") for _ in range(20)]
    child = queue.enqueue("os.getpid", depends_on=parents)
    rig.stock("worker", "--burst", "--worker-class", "rq.SimpleWorker").wait_for_stock_sign_off()
    assert child.get_status() == "finished"
