"""One version stops or dies, and another goes on from what it stored."""

import json
from pathlib import Path

import pytest
from rq import Retry
from rq.command import send_stop_job_command

from releases.steps import (
    CALLBACKS,
    OURS,
    SUCCESSIONS,
    enqueue,
    from_operator,
    json_of,
    kill_job_process,
    leave_verdict,
    load,
    narrowed,
    output,
    schedules_file,
)
from support import jobs
from support.releases import INSTALLED, TODAY
from support.timers import RUN_OPTIONS
from support.waiting import wait_for

pytestmark = pytest.mark.slow


def test_each_versions_worker_runs_its_own_code(rig, queue, release):
    def code_of(version):
        job = queue.enqueue("pkgutil.resolve_name", "rq_delayed:__file__")
        output(version.command(rig, "worker", "--burst"))
        return Path(job.return_value())

    assert code_of(release).is_relative_to(INSTALLED / release.commit / "lib")
    assert code_of(TODAY).is_relative_to(TODAY.source / "worker")


def test_jobs_in_every_state_and_their_counters_are_taken_over_whole(rig, queue, journal, release):
    timer = release.timer(rig, "default", http=True)
    done = queue.enqueue(jobs.note, "done")
    failed = queue.enqueue(jobs.fail_once, "failed")
    retried = queue.enqueue(jobs.fail_once, "retried", retry=Retry(1, interval=3600))
    running = queue.enqueue(jobs.gated, "running", retry=Retry(1), **CALLBACKS)
    child = queue.enqueue(jobs.note, "child", depends_on=running)
    worker = release.worker(rig)
    journal.wait("start", "running")
    worker.interrupt()
    worker = release.worker(rig)
    kill_job_process(journal, "running", attempt=2)
    journal.wait("start", "running", count=3)
    waiting = [enqueue(rig, release, "note", name) for name in ("first", "second")]
    later = enqueue(rig, release, "note", "later", "--in", "1h")
    due_times = rig.redis.zrange("rq:scheduled:default", 0, -1, withscores=True)
    counted = load(timer)["queues"]["default"]
    listed = json_of(rig, release, "jobs")
    del counted["oldestWaitSeconds"]
    for job in listed["jobs"]:
        job.pop("running_seconds", None)
    assert [counted[name] for name in ("finished", "failed", "handedBack", "recovered")] == [1, 2, 1, 1]
    assert [counted[name] for name in ("waiting", "scheduled", "running")] == [2, 2, 1]

    # Today's code reads all that as the release does.
    timer.kill()
    timer = TODAY.timer(rig, "default", http=True)
    assert narrowed(load(timer)["queues"]["default"], counted) == counted
    assert narrowed(json_of(rig, TODAY, "jobs"), listed) == listed

    # It closes the dead worker's lease, and promotes what the release scheduled.
    worker.kill()
    rig.wait_status("queued", running)
    soon = enqueue(rig, release, "note", "soon", "--in", "1s")
    rig.wait_status("queued", soon)
    assert queue.job_ids == [running.id, "first", "second", "soon"]
    assert rig.redis.zrange("rq:scheduled:default", 0, -1, withscores=True) == due_times

    # It runs each job once more, and counts on from the release's totals.
    journal.open()
    before = len(journal.names("start"))
    output(TODAY.command(rig, "requeue", failed.id))
    for job in (retried, later):
        output(TODAY.command(rig, "reschedule", job.id, "--in", "1s"))
        rig.wait_status("queued", job)
    worker = TODAY.worker(rig)
    rig.wait_status("finished", done, failed, retried, running, child, *waiting, later, soon)
    worker.stop()

    ran = ["running", "first", "second", "soon", "failed", "retried", "later", "child"]
    assert journal.names("start")[before:] == ran
    assert (journal.names("success callback"), journal.names("failure callback")) == ([running.id], [])
    running.refresh()
    assert (running.retries_left, done.return_value()) == (1, "done")
    totals = load(timer)["queues"]["default"]
    assert [totals[name] for name in ("finished", "failed", "handedBack", "recovered")] == [9, 2, 1, 2]
    for histogram in ("lateness", "duration"):
        then, now = (sum(each[histogram]["buckets"].values()) for each in (counted, totals))
        assert now > max(then, len(ran))  # more than either version counted alone
    assert rig.leftovers() == []


@pytest.mark.parametrize(
    ("verdict", "flags", "status", "error"),
    [
        ("crashed", ["--max-crashes", 1], "failed", "JobCrashedError"),
        ("interrupted", ["--on-interrupt", "fail"], "failed", "JobInterruptedError"),
        ("timeout", ["--stop-timeout", 0.5], "failed", "JobTimeoutException"),
        ("stopped", ["--stop-timeout", 0.5], "stopped", "stopped by user"),
    ],
    ids=["crashed", "interrupted", "timeout", "stopped"],
)
@pytest.mark.parametrize(("first", "second"), SUCCESSIONS, ids=str)
def test_a_verdict_that_one_version_left_is_recorded_by_the_other(
    rig, queue, journal, first, second, verdict, flags, status, error
):
    timeout = 3 if verdict == "timeout" else None
    job = queue.enqueue(jobs.ignore_everything, "a", job_timeout=timeout, **CALLBACKS)
    # A worker that kills a job's own process records that even while it is suspended.
    worker = first.worker(rig, *flags, env={"RQ_DELAYED_LASTING_PROCESSES": "true"})
    journal.wait("start")

    def cause():
        if verdict == "stopped":
            send_stop_job_command(rig.redis, job.id)
        elif verdict != "timeout":
            kill_job_process(journal, "a")

    leave_verdict(rig, worker, "default", cause)
    assert job.results() == journal.names("failure callback") == journal.names("stopped callback") == []

    output(second.command(rig, "worker", "--burst"))

    (result,) = job.results()
    assert (job.get_status(), journal.names("start")) == (status, ["a"])
    assert error in result.exc_string
    assert job in queue.failed_job_registry
    callbacks = journal.names("failure callback"), journal.names("stopped callback")
    assert callbacks == (([], [job.id]) if verdict == "stopped" else ([job.id], []))
    assert rig.leftovers() == []


@pytest.mark.parametrize(("first", "second"), SUCCESSIONS, ids=str)
def test_suspects_that_one_version_left_run_alone_and_keep_their_crash_counts(
    rig, queue, journal, first, second
):
    flags = ("--concurrency", 4, "--max-crashes", 2)
    all_jobs = {name: queue.enqueue(jobs.gated, name, job_id=name) for name in "abcd"}
    worker = first.worker(rig, *flags)
    journal.wait("start", count=4)
    kill_job_process(journal, "a")
    held = journal.wait("start", count=5)[-1].name
    wait_for(lambda: rig.redis.llen(f"{OURS}suspects:default") == 3)
    worker.kill()
    guilty, *innocent = [name.decode() for name in rig.redis.lrange(f"{OURS}suspects:default", 0, -1)]

    worker = second.worker(rig, *flags)
    kill_job_process(journal, guilty, attempt=2)

    # It takes both to fail now: a count that includes the first crash, and no neighbour to share the blame.
    rig.wait_status("failed", all_jobs[guilty])
    assert "JobCrashedError" in all_jobs[guilty].latest_result().exc_string
    journal.open()
    rig.wait_status("finished", *(all_jobs[name] for name in innocent))
    # The suspect that was running died with the first worker, which was its second crash too.
    second.timer(rig)
    rig.wait_status("failed", all_jobs[held])
    worker.stop()
    assert sorted(journal.names("start")) == sorted("abcd" * 2)
    assert rig.leftovers() == []


YEARLY = {"func": "support.jobs.note", "args": ["a"], "startingDeadlineSeconds": 10**8}
SCHEDULES = [
    YEARLY | {"name": "every", "every": "52w"},
    YEARLY | {"name": "cron", "cron": "30 2 1 1 *", "timeZone": "Asia/Tokyo", "timeoutSeconds": 7},
    YEARLY | {"name": "keywords", "every": "52w", "args": [], "kwargs": {"name": {"é": [1.5, None]}}},
    {"name": "forbid", "every": "1s", "func": "a.b", "queue": "other", "concurrencyPolicy": "Forbid"},
]


@pytest.mark.parametrize("source", ["file", "operator"])
@pytest.mark.parametrize(("first", "second"), SUCCESSIONS, ids=str)
def test_schedules_go_on_from_the_other_versions_cursors(rig, queue, first, second, source):
    def start(version):
        if source == "file":
            return version.timer(rig, "--schedules", schedules_file(rig, *SCHEDULES), http=True)
        return version.timer(rig, "--resource", "shop/jobs", env=from_operator(SCHEDULES), http=True)

    timer = start(first)
    wait_for(lambda: load(timer)["schedules"][-1]["skipped"])
    timer.kill()
    wait_for(lambda: not rig.redis.keys(f"{OURS}schedules-lead:*"))
    (key,) = rig.redis.keys(f"{OURS}schedules:*")
    states = {name.decode(): json.loads(state) for name, state in rig.redis.hgetall(key).items()}
    forbid = states.pop("forbid")
    # As if no timer had run for years. Only a timer that accepts these cursors fires the missed runs.
    for name, state in states.items():
        rig.redis.hset(key, name, json.dumps(state | {"cursor": state["cursor"] - 10**11}))
    assert queue.count == 0

    timer = start(second)

    wait_for(lambda: json.loads(rig.redis.hget(key, "forbid"))["skipped"] > forbid["skipped"] + 1)
    assert sorted(job.meta["schedule"] for job in queue.jobs) == ["cron", "every", "keywords"]
    assert rig.stock_queue("other").job_ids == [forbid["lastJob"]]
    assert load(timer)["schedules"][-1]["lastJobId"] == forbid["lastJob"]


def test_setting_options_with_the_upgrade_loses_no_run_that_is_due(rig, queue, release):
    yearly, states = SCHEDULES[0], f"{OURS}schedules:default"
    timer = release.timer(rig, env=from_operator([yearly]))
    state = json.loads(wait_for(lambda: rig.redis.hget(states, "every")))
    timer.kill()
    rig.redis.hset(states, "every", json.dumps(state | {"cursor": state["cursor"] - 10**11}))

    TODAY.timer(rig, env=from_operator([yearly | RUN_OPTIONS]) | {"RQ_DELAYED_SCHEDULES_GENERATION": "2"})

    [job] = wait_for(lambda: queue.jobs)
    assert job.retries_left == 2
