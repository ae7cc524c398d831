"""--preload, --job-context, and the app's own worker and job classes."""

import sys

import pytest
from rq import Callback

from compat import actions
from support import jobs

THROUGH_RQ = ("--worker-class", "support.apps.WrappingWorker")
WAYS = pytest.mark.parametrize("way", [(), THROUGH_RQ], ids=["directly", "in perform_job"])


def test_the_app_is_loaded_once_for_all_processes(rig, queue, journal):
    for name in "abc":
        queue.enqueue(jobs.note, name)
    rig.burst("--preload", "support.apps:start_up", "--processes", "2")
    (loaded,) = journal.entries("preload")
    assert len({loaded.pid, *(entry.pid for entry in journal.entries("end"))}) == 4


@WAYS
@pytest.mark.parametrize("concurrency", [1, 2])
def test_a_job_context_ends_before_the_outcome_is_recorded_and_sees_the_error(
    rig, queue, journal, way, concurrency
):
    for kind in ("function", "coroutine"):
        for name, action in (("bad", "fail"), ("good", "note"), ("conflict", "note")):
            arguments = (actions.KINDS[kind], f"support.jobs.{action}", name)
            queue.enqueue(*arguments, job_id=f"{name}-{kind}", meta={"conflicts": name == "conflict"})
    rig.burst("--job-context", "support.apps:transaction", "--concurrency", concurrency, *way)

    assert sorted(journal.names("rollback")) == ["bad-coroutine", "bad-function"]
    commits = sorted((entry.name, entry.status) for entry in journal.entries("commit"))
    assert commits == [("good-coroutine", "started"), ("good-function", "started")]
    assert sorted(queue.finished_job_registry.get_job_ids()) == ["good-coroutine", "good-function"]
    assert "could not commit" in queue.fetch_job("conflict-function").latest_result().exc_string
    assert len(journal.names("begin")) == 6


@WAYS
def test_each_callback_and_handler_has_a_job_context_of_its_own(rig, queue, journal, way):
    queue.enqueue(jobs.fail, "bad", job_id="bad", on_failure=Callback(jobs.on_failure))
    queue.enqueue(jobs.note, "good", job_id="good", on_success=Callback(jobs.on_success))
    handler = ("--exception-handler", "support.apps.handle_and_stop")
    rig.burst("--job-context", "support.apps:transaction", *handler, *way)
    assert journal.names("rollback") == ["bad"]
    assert journal.names("commit") == ["bad", "bad", "good", "good"]


def test_a_worker_class_is_built_with_what_rq_worker_gives_it(rig, journal):
    rig.burst("high", "low", "--worker-class", "support.apps.InspectingWorker", "--worker-ttl", "99")
    (built,) = journal.entries("worker")
    assert (built.queues, built.worker_ttl) == (["high", "low"], 99)


@pytest.mark.parametrize("name", ["rq.SimpleWorker", "rq.SpawnWorker"])
def test_rqs_own_worker_classes_need_no_warning(rig, queue, name):
    job = queue.enqueue(jobs.note, "runs")
    assert "WARNING" not in rig.burst("--worker-class", name).log
    assert job.get_status() == "finished"


def test_a_perform_job_that_records_nothing_fails_its_job(rig, queue):
    job = queue.enqueue(jobs.note, "never")
    rig.burst("--worker-class", "support.apps.ForgetfulWorker")
    assert "recorded no outcome" in job.latest_result().exc_string
    assert not rig.leftovers()


def test_a_job_class_may_replace_how_the_function_is_called(rig, queue):
    plain, coroutine = queue.enqueue(jobs.note, "a"), queue.enqueue(jobs.note_async, "b")
    rig.burst("--job-class", "support.apps.ExecutingJob", "--concurrency", "2")
    assert [plain.return_value(), coroutine.return_value()] == [["wrapped", "a"], ["wrapped", "b"]]


def test_rq_job_id_is_set_when_each_job_has_its_own_process(rig, queue):
    both = [queue.enqueue("os.getenv", "RQ_JOB_ID") for _ in range(2)]
    rig.burst()
    assert [job.return_value() for job in both] == [job.id for job in both]


@pytest.mark.parametrize("concurrency", [1, 4])
def test_an_outcome_is_in_redis_when_a_worker_class_returns_from_super(rig, queue, journal, concurrency):
    queue.enqueue(jobs.note, "good", job_id="good")
    queue.enqueue(jobs.fail, "bad", job_id="bad")
    rig.burst("--worker-class", "support.apps.AfterwardsWorker", "--concurrency", concurrency)
    seen = {entry.name: (entry.status, entry.value) for entry in journal.entries("afterwards")}
    assert seen == {"good": ("finished", "good"), "bad": ("failed", None)}


def test_a_job_class_that_overrides_save_writes_only_for_the_attempt_that_owns_the_job(rig, queue, journal):
    finished, failed = (
        queue.enqueue(jobs.identity, b"x" * 100_000, result_ttl=sys.maxsize),
        queue.enqueue(jobs.fail, "b"),
    )
    child = queue.enqueue(jobs.note, "child", depends_on=finished)
    canceled = queue.enqueue(jobs.gated, "canceled")
    worker = rig.worker("--job-class", "support.apps.StampingJob", "--concurrency", 4)
    journal.wait("start", "canceled")
    canceled.cancel()
    journal.open()
    rig.wait_status("finished", child)
    worker.stop()

    stamps = [rig.redis.hmget(job.key, "status", "stamp") for job in (finished, failed, canceled)]
    assert stamps == [[b"finished"] * 2, [b"failed"] * 2, [b"canceled", None]]
    assert (finished.return_value(), rig.redis.ttl(finished.key)) == (b"x" * 100_000, -1)
    assert not rig.leftovers()


def test_the_registries_are_cleaned_before_the_first_job_is_claimed(rig, queue, journal):
    """As under RQ. Beside the jobs, a slow cleaning would remove a rate limit's keys once they had run."""
    job = queue.enqueue(jobs.note, "first")
    rig.worker("--worker-class", "support.apps.SlowlyCleaningWorker", "--concurrency", 4)
    journal.wait("cleaning", "begins")
    rig.wait_for_renewal()
    assert job.get_status() == "queued"
    journal.open()
    rig.wait_status("finished", job)


def test_one_attribute_of_rqs_classes_is_replaced(rig, queue):
    queue.enqueue(jobs.fail, "first", on_failure=Callback(jobs.on_failure))
    job = queue.enqueue("support.apps.replaced_in_rq")
    rig.burst("--preload", "support.apps")
    assert job.return_value() == ["BaseRegistry.death_penalty_class"]
