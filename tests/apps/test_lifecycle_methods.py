"""A worker class's `heartbeat`, `register_birth` and their kin run in a process that holds no job."""

import signal

import pytest
from rq import Worker

from support import jobs
from support.waiting import wait_for

LASTING = ("--worker-class", "apps.worker_classes.Lasting")
OFTEN = (*LASTING, "--job-monitoring-interval", 1, "--maintenance-interval", 1)


@pytest.mark.parametrize("concurrency", [1, 2])
def test_a_burst_calls_them_in_rqs_order_for_each_worker(rig, queue, journal, concurrency):
    queue.enqueue(jobs.note, "a")
    rig.burst(*LASTING, "--concurrency", concurrency, "--name", "till")
    _, *calls = journal.entries("call")
    assert journal.names("call") == [
        *("bootstrap", "register_birth", "run_maintenance_tasks", "heartbeat", "register_death")
    ]
    assert [(each.worker, each.is_listed) for each in calls] == [*[("till", True)] * 3, ("till", False)]
    [start] = journal.entries("start")
    assert calls[2].time < start.time < calls[3].time
    assert len({each.pid for each in calls} - {start.pid}) == 1
    assert not rig.leftovers()


def test_they_go_on_through_a_crash_and_a_drain(rig, queue, journal):
    worker = rig.worker(*OFTEN, "--processes", 2, "--max-crashes", 1)
    rig.wait_status("failed", queue.enqueue(jobs.segfault, "crash"))
    job = queue.enqueue(jobs.gated, "long")
    journal.wait("start", "long")
    names = {each.name for each in Worker.all(rig.redis)}
    journal.open("thread")
    wait_for(lambda: names <= set(journal.names("thread")))
    journal.wait(
        "call", "run_maintenance_tasks", count=len(journal.entries("call", "run_maintenance_tasks")) + 1
    )

    worker.signal(signal.SIGTERM)
    journal.wait("call", "handle_warm_shutdown_request")
    journal.wait("call", "heartbeat", count=len(journal.entries("call", "heartbeat")) + 1)
    journal.open()
    assert worker.exit_code() == 0
    assert (job.get_status(), len(journal.entries("start", "long"))) == ("finished", 1)
    births, deaths = (
        sorted(each.worker for each in journal.entries("call", f"register_{what}"))
        for what in ("birth", "death")
    )
    assert births == deaths == sorted(set(births))


def start(rig, journal, method, how, *flags):
    """Returns the worker and its running job, once the method has misbehaved."""
    job = rig.queue.enqueue(jobs.gated, "job")
    worker = rig.worker(*OFTEN, *flags, env={"METHOD": method, "HOW": how})
    journal.wait("start")
    journal.open(method)
    journal.wait("misbehaves")
    return worker, job


def test_one_that_raises_is_logged_and_called_again(rig, journal):
    worker, job = start(rig, journal, "run_maintenance_tasks", "raises")
    journal.wait("misbehaves", count=2)
    journal.open()
    rig.wait_status("finished", job)
    worker.stop()
    assert "run_maintenance_tasks raised" in worker.log


def test_one_that_hangs_holds_up_no_lease_no_job_and_no_drain(rig, queue, journal):
    worker, job = start(rig, journal, "heartbeat", "hangs", "--grace-period", 1)
    rig.wait_for_renewal()
    journal.open("job")
    rig.wait_status("finished", job, queue.enqueue(jobs.note, "next"))
    worker.stop()
    assert "heartbeat has not returned, and is killed" in worker.log
    assert not rig.leftovers()


@pytest.mark.parametrize(
    ("how", "code"),
    [("exits", 1), ("calls sys.exit", 1), ("raises StopRequested", 0), ("signals itself", 0)],
    ids=str,
)
def test_one_that_ends_its_worker_lets_the_jobs_finish(rig, journal, how, code):
    worker, job = start(rig, journal, "heartbeat", how)
    wait_for(
        lambda: any(rig.redis.hget(key, "draining") for key in rig.redis.keys("rq:dq:v1:lease:*")) or code
    )
    journal.open("job")
    assert worker.exit_code() == code
    assert job.get_status() == "finished"
    assert ("heartbeat, its process exited with code 3" in worker.log) == bool(code)


def test_one_that_kills_the_horse_fails_its_job(rig, journal):
    _, job = start(rig, journal, "heartbeat", "kills")
    rig.wait_status("failed", job)
    assert "Work-horse terminated unexpectedly" in job.latest_result().exc_string


@pytest.mark.parametrize("how", ["raises", "exits", "hangs"])
def test_no_job_is_claimed_unless_register_birth_returns(rig, queue, journal, how):
    job = queue.enqueue(jobs.note, "never")
    journal.open("register_birth")
    worker = rig.command(
        "worker", *LASTING, "--grace-period", 1, env={"METHOD": "register_birth", "HOW": how}
    )
    if how == "hangs":
        journal.wait("misbehaves")
        rig.wait_for_renewal()
        worker.stop()
    else:
        assert worker.exit_code() == 1
        assert "register_birth" in worker.log.splitlines()[-1]
    assert "Worker ready" not in worker.log
    assert job.get_status() == "queued"
    assert not rig.leftovers()


def test_a_deleted_registration_is_put_back(rig):
    rig.worker("high", "low", "--name", "till")
    key = "rq:worker:till"

    def is_whole():
        is_listed = all(rig.redis.sismember(f"rq:workers{name}", key) for name in ("", ":high", ":low"))
        return is_listed and rig.redis.hmget(key, "queues", "death") == [b"high,low", None]

    for damage in (
        lambda: rig.redis.delete(key),
        lambda: rig.redis.delete("rq:workers", "rq:workers:low"),
        lambda: Worker.find_by_key(key, rig.redis).register_death(),
    ):
        damage()
        wait_for(is_whole)
