"""A worker class's `execute_job`, `main_work_horse` and their kin run around the job, in its process."""

import pytest
from rq import Callback, Worker
from rq.command import send_stop_job_command

from apps import worker_classes
from rq_delayed import testing
from rq_delayed.errors import SetupError
from rq_delayed.rq_adapter.methods import LoopMethods
from support import jobs

FORKING, SIMPLE = (("--worker-class", f"apps.worker_classes.{name}") for name in ("Forking", "Simple"))
KINDS = pytest.mark.parametrize(
    "kind", [FORKING, (*FORKING, "--concurrency", 3), SIMPLE], ids=["own process", "threads", "SimpleWorker"]
)


def statuses_after_super(journal):
    return {entry.name: entry.status for entry in journal.entries("after")}


@KINDS
def test_a_job_ends_once_whatever_an_override_does(rig, queue, journal, kind):
    # By id: the job's status, how often it has run, and a part of its error.
    expected = {
        "plain": ("finished", 1, None),
        "twice": ("finished", 1, None),
        "requeues": ("finished", 1, None),
        "skips": ("failed", 0, "recorded no outcome"),
        "before-raises": ("failed", 0, "the override is broken"),
        "after-raises": ("finished", 1, None),
    }
    if kind != SIMPLE:
        expected |= {
            "horse-raises": ("failed", 0, "the override is broken"),
            "horse-exits": ("failed", 0, "it exited with 3"),
            "horse-performs": ("finished", 1, None),
        }
    added = [queue.enqueue(jobs.note, name, job_id=name) for name in expected]
    failing, coroutine = queue.enqueue(jobs.fail, "fails"), queue.enqueue(jobs.note_async, "async")
    log = rig.burst(*kind).log

    for job in added:
        status, runs, error = expected[job.id]
        assert (job.id, job.get_status(), len(journal.entries("start", job.id))) == (job.id, status, runs)
        assert not error or error in job.latest_result().exc_string
    after = statuses_after_super(journal)
    assert [after[name] for name in ("plain", failing.id, coroutine.id)] == ["finished", "failed", "finished"]
    assert len({journal.entries(event, "plain")[0].pid for event in ("before", "start", "after")}) == 1
    assert ("plain" in journal.names("horse")) == (kind != SIMPLE)
    assert not journal.names("unreachable")  # as under RQ, where that `super()` ends the process
    assert "died" not in log
    assert not rig.leftovers()


@pytest.mark.parametrize("kind", [FORKING, SIMPLE], ids=["own process", "lasting"])
def test_an_override_that_hangs_or_exits_costs_no_other_job(rig, queue, journal, kind):
    names = ("before-hangs", "after-hangs", "before-exits", "after-exits", "plain")
    added = [queue.enqueue(jobs.note, name, job_id=name, job_timeout=1) for name in names]
    crashing = queue.enqueue(jobs.hard_exit, "the job's own exit")
    rig.burst(*kind, "--max-crashes", 1)
    assert [job.get_status() for job in added] == ["failed", "finished", "failed", "finished", "finished"]
    assert "JobTimeoutException" in added[0].latest_result().exc_string
    assert "exited with code 3" in added[2].latest_result().exc_string
    assert "exited with code 0" in crashing.latest_result().exc_string
    assert journal.names("start") == ["after-hangs", "after-exits", "plain", "the job's own exit"]
    assert not rig.leftovers()


@pytest.mark.parametrize("kind", [(*FORKING, "--unwind"), SIMPLE], ids=["own process", "lasting"])
def test_the_code_after_super_follows_a_stop_a_cancel_and_an_interruption(rig, queue, journal, kind):
    stopped, canceled, interrupted = (
        queue.enqueue(jobs.gated, name, job_id=name, on_stopped=Callback(jobs.on_stopped)) for name in "abc"
    )
    worker = rig.worker(*kind, "--grace-period", 2)
    journal.wait("start", "a")
    send_stop_job_command(rig.redis, stopped.id)
    journal.wait("start", "b")
    canceled.cancel()
    journal.open("b")
    journal.wait("start", "c")
    worker.stop()
    assert statuses_after_super(journal) == {"a": "stopped", "b": "canceled", "c": "started"}
    assert journal.names("stopped callback") == ["a"]
    assert (interrupted.get_status(), queue.job_ids) == ("queued", ["c"])


@pytest.mark.parametrize("how", ["raises StopRequested", "sets _stop_requested", "calls request_stop"])
def test_execute_job_can_stop_its_worker(rig, queue, how):
    last, left = queue.enqueue(jobs.note, "a", job_id="after", meta={"how": how}), queue.enqueue(len, "")
    assert rig.command("worker", *FORKING).exit_code() == 0
    assert (last.get_status(), left.get_status()) == ("finished", "queued")


@pytest.mark.parametrize("concurrency", [1, 2])
def test_a_monitor_runs_beside_its_job_and_kills_only_that(rig, queue, journal, concurrency):
    doomed, spared = (queue.enqueue(jobs.gated, name, job_id=name) for name in ("doomed", "spared"))
    flags = ("--job-monitoring-interval", 1, "--concurrency", concurrency)
    rig.worker("--worker-class", "apps.worker_classes.Monitoring", *flags)
    rig.wait_status("failed", doomed)
    journal.wait("monitored", "spared")
    queue.started_job_registry.cleanup(timestamp=doomed.created_at.timestamp() + 86400)
    journal.open()
    rig.wait_status("finished", spared)
    assert "Work-horse terminated unexpectedly" in doomed.latest_result().exc_string
    assert (sorted(journal.names("start")), journal.names("killed")) == (["doomed", "spared"], ["doomed"])


def test_the_handler_of_a_killed_horse_hears_of_a_crash(rig, queue, journal):
    (rig.folder / "run.py").write_text(
        "import os, redis, rq\n"
        "from support.journal import Journal\n"
        "tell = lambda job, *details: Journal().write('killed', job.id) or 1 / 0\n"
        "client = redis.from_url(os.environ['RQ_REDIS_URL'])\n"
        "rq.Worker('default', connection=client, work_horse_killed_handler=tell).work()"
    )
    job = queue.enqueue(jobs.hard_exit, "a")
    rig.burst("--app", "run.py", "--max-crashes", 1)
    assert journal.names("killed") == [job.id]
    assert "JobCrashedError" in job.latest_result().exc_string


@pytest.mark.parametrize("name", ["Forking", "Simple", "ByName", "Restored"])
def test_a_test_worker_calls_them_too(rig, queue, journal, monkeypatch, name):
    monkeypatch.setenv("JOURNAL", str(rig.folder))
    LoopMethods(getattr(worker_classes, name)).check(None, has_process_per_job=True)
    with testing.TestWorker(queue, worker_class=getattr(worker_classes, name)) as worker:
        job = queue.enqueue(jobs.note, "a")
        worker.run()
    assert (journal.names("start"), statuses_after_super(journal)) == (["a"], {job.id: "finished"})


def passes(self, *args):
    pass


@pytest.mark.parametrize(
    ("name", "method", "message"),
    [
        ("dequeue_job_and_maintain_ttl", passes, "Move code for each job to execute_job"),
        ("reorder_queues", passes, "Use --dequeue-strategy"),
        ("check_for_suspension", passes, "Use `rq suspend`"),
        ("handle_payload", passes, "on a thread that register_birth starts"),
        ("kill_horse", passes, "with --unwind"),
        ("wait_for_horse", passes, "Act after"),
        ("work", passes, "--app 'rq worker"),
        ("prepare_execution", passes, "must call `super().prepare_execution()`"),
        ("register_birth", lambda self: Worker.register_birth(self), "must call `super().register_birth()`"),
        ("monitor_work_horse", lambda self, os: os.waitpid(self.horse_pid, 0), "`self.wait_for_horse()`"),
        ("monitor_work_horse", passes, "give --max-jobs-per-process 1"),
    ],
)
def test_an_override_that_cannot_work_is_refused_with_what_to_do(name, method, message):
    with pytest.raises(SetupError) as refusal:
        LoopMethods(type("Own", (Worker,), {name: method})).check(None, has_process_per_job=False)
    assert f"Its {name} " in str(refusal.value)
    assert message in str(refusal.value)


def test_a_patch_that_our_method_would_hide_is_refused(monkeypatch):
    monkeypatch.setattr(Worker, "register_death", passes, raising=False)
    with pytest.raises(SetupError, match="register_death is patched on RQ's own class"):
        LoopMethods(Worker).check(None, has_process_per_job=True)


def test_a_refusal_comes_before_any_job(rig, queue):
    job = queue.enqueue(jobs.note, "never")
    worker = rig.command("worker", "--worker-class", "apps.worker_classes.Unforked")
    assert worker.exit_code() == 1
    assert "Unforked can't be used. Its fork_work_horse must call" in worker.log
    assert job.get_status() == "queued"
