"""Among short jobs, RQ's records of an execution are written only once it has run for a while."""

import pytest
from rq import Callback
from rq.job import Job

from rq_delayed.store.jobs import changes
from rq_delayed.store.jobs.commits import Answer
from rq_delayed.store.leases.lease import beat_jobs
from support import jobs
from support.waiting import wait_for


def claim(stage, want=1):
    return stage.lease.round_trip(want=want, queues=["default"], defers_records=True).claims


def records(rig):
    return rig.redis.keys("rq:execution*") + rig.redis.keys("rq:worker:*:executions")


def test_a_long_job_among_short_ones_gets_all_of_its_records(rig, queue, journal):
    for number in range(60):
        queue.enqueue(jobs.identity, number)
    long = queue.enqueue(jobs.gated, "long")
    rig.worker("--max-jobs-per-process", 0)
    journal.wait("start", "long")

    [execution] = wait_for(long.get_executions)

    long.refresh()
    assert abs((execution.created_at - long.started_at).total_seconds()) < 0.001
    assert rig.redis.smembers(f"rq:worker:{long.worker_name}:executions") == {
        execution.composite_key.encode()
    }
    journal.open()
    rig.wait_status("finished", long)
    assert records(rig) == []


def test_a_short_job_is_started_with_no_record(rig, stage):
    [job] = stage.add("short")

    claims = claim(stage)

    assert (job.get_status(), stage.queue.started_job_registry.get_job_ids()) == ("started", ["short"])
    assert records(rig) == []
    assert stage.end(*claims) == [Answer.RECORDED]


@pytest.mark.parametrize("is_renewed", [False, True], ids=["at once", "after a renewal"])
@pytest.mark.parametrize("change", ["cancel", "delete", "our cancel"])
def test_one_that_is_withdrawn_as_it_runs_stores_nothing(rig, stage, change, is_renewed):
    stage.add("short")
    claims, job = claim(stage), Job.fetch("short", rig.redis)

    {
        "cancel": job.cancel,
        "delete": job.delete,
        "our cancel": lambda: changes.cancel(stage.session, changes.Chunk("running", "default", ["short"])),
    }[change]()
    if is_renewed:
        beat_jobs(stage.session, stage.lease.id)
        assert rig.redis.zcard("rq:wip:default") == 0

    assert stage.end(*claims) == [Answer.DISOWNED]
    assert (records(rig), rig.redis.keys("rq:wip:*"), rig.redis.keys("rq:finished:*")) == ([], [], [])


@pytest.mark.parametrize("is_renewed", [False, True], ids=["at once", "after a renewal"])
@pytest.mark.parametrize("is_claimed", [False, True], ids=["waits", "runs"])
def test_a_new_job_with_its_id_stands(rig, stage, is_claimed, is_renewed):
    stage.add("reused")
    old = claim(stage)
    rig.stock_queue().enqueue("app.work", job_id="reused")
    new = claim(stage) if is_claimed else []
    if is_renewed:
        beat_jobs(stage.session, stage.lease.id)

    assert stage.end(*old) == [Answer.SUPERSEDED]
    assert stage.end(*(new or claim(stage))) == [Answer.RECORDED]
    assert records(rig) == []


def test_a_job_with_a_callback_has_its_records_at_once(stage):
    [job] = stage.add("calls-back", on_success=Callback(jobs.on_success))

    claim(stage)

    assert len(job.get_executions()) == 1


def test_a_late_save_loses_no_job_whose_id_a_canceled_one_had(rig, stage):
    stage.add("reused")[0].cancel()
    job = rig.stock_queue().enqueue("app.work", job_id="reused")
    claims = claim(stage)
    job.save()

    assert stage.end(*claims) == [Answer.RECORDED]
