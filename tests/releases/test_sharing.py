"""The last release and today's code at work on one Redis, as in a rollout."""

from datetime import datetime, timedelta
from itertools import pairwise

import pytest
from rq import RateLimit, Repeat, Retry
from rq.job import Dependency

from releases.steps import CALLBACKS, OURS, json_of, load, output, schedules_file, with_queue
from support import jobs
from support.releases import LAST, TODAY
from support.timers import RUN_OPTIONS
from support.waiting import wait_for

pytestmark = pytest.mark.slow


def test_a_timer_recovers_the_other_versions_dead_workers_and_spares_its_live_ones(
    rig, queue, journal, versions
):
    of_workers, of_timer = versions
    timer = of_timer.timer(rig, "default", "payments", "live", http=True)
    lost = [queue.enqueue(jobs.gated, name, **CALLBACKS) for name in ("a", "b")]
    behind = queue.enqueue(jobs.note, "behind")
    payment = rig.stock_queue("payments").enqueue(jobs.gated, "payment", **CALLBACKS)
    live = rig.stock_queue("live").enqueue(jobs.gated, "live")
    survivor = of_workers.worker(rig, "live", "--name", "survivor")
    doomed = [
        of_workers.worker(rig, "--concurrency", 2),
        of_workers.worker(rig, "payments", "--on-interrupt", "fail"),
    ]
    journal.wait("start", count=4)
    assert sorted((each["slots"], each["running"]) for each in load(timer)["workers"]) == [
        (1, 1),
        (1, 1),
        (2, 2),
    ]

    for worker in doomed:
        worker.kill()
    rig.outlast_a_lease()

    wait_for(lambda: [each["name"] for each in load(timer)["workers"]] == ["survivor"])
    wait_for(lambda: queue.job_ids == [job.id for job in (*lost, behind)])
    assert [each["name"] for each in json_of(rig, of_timer, "info")["workers"]] == ["survivor"]
    journal.open()
    output(of_workers.command(rig, "worker", "--burst", "default", "payments"))
    survivor.stop()
    assert {job.get_status() for job in (*lost, behind, live)} == {"finished"}
    assert "JobInterruptedError" in payment.latest_result().exc_string
    assert journal.names("failure callback") == [payment.id]
    assert sorted(journal.names("start")) == ["a", "a", "b", "b", "behind", "live", "payment"]
    assert rig.leftovers() == []


def test_dependents_are_released_across_versions(rig, journal, versions):
    here, there = rig.stock_queue("here"), rig.stock_queue("there")
    parent = here.enqueue(jobs.note, "parent", **CALLBACKS)
    child = there.enqueue(jobs.note, "child", depends_on=parent)
    grandchild = here.enqueue(jobs.note, "grandchild", depends_on=child)
    failing = here.enqueue(jobs.fail, "failing")
    tolerant = there.enqueue(jobs.note, "tolerant", depends_on=Dependency([failing], allow_failure=True))
    strict = there.enqueue(jobs.note, "strict", depends_on=failing)
    slow = there.enqueue(jobs.gated, "slow")
    joined = here.enqueue(jobs.note, "joined", depends_on=[parent, slow])
    workers = [
        version.worker(rig, name, "--concurrency", 2)
        for version, name in zip(versions, ("here", "there"), strict=True)
    ]

    rig.wait_status("finished", grandchild, tolerant)
    assert joined.get_status() == "deferred"
    journal.open()
    rig.wait_status("finished", joined)

    for worker in workers:
        worker.stop()
    ran = ["child", "failing", "grandchild", "joined", "parent", "slow", "tolerant"]
    assert sorted(journal.names("start")) == ran
    assert [each.deferred_job_registry.get_job_ids() for each in (here, there)] == [[], [strict.id]]
    assert rig.leftovers() == []


def test_retries_and_repeats_that_one_version_began_are_counted_on_by_the_other(
    rig, queue, journal, versions
):
    first, second = versions
    retried = queue.enqueue(jobs.fail, "retried", retry=Retry(2, interval=1))
    repeated = queue.enqueue(jobs.note, "repeated", repeat=Repeat(2, interval=1))
    output(first.command(rig, "worker", "--burst"))
    assert {retried.get_status(), repeated.get_status()} == {"scheduled"}

    worker = second.worker(rig, "--with-timer")

    journal.wait("start", count=6)
    rig.wait_status("failed", retried)
    rig.wait_status("finished", repeated)
    worker.stop()
    assert sorted(journal.names("start")) == ["repeated"] * 3 + ["retried"] * 3
    assert queue.count == queue.scheduled_job_registry.count == 0


def test_a_rate_limits_slot_passes_between_versions(rig, journal, versions):
    limit, names = RateLimit("shared", concurrency=1), ("here", "there")
    limited = [
        rig.stock_queue(names[number % 2]).enqueue(jobs.gated, str(number), rate_limit=limit)
        for number in range(4)
    ]
    for version, name in zip(versions, names, strict=True):
        version.worker(rig, name, "--concurrency", 2)

    for number in range(4):
        journal.wait("start", str(number))
        assert len(journal.names("start")) == number + 1
        journal.open(str(number))
    rig.wait_status("finished", *limited)


def test_a_debounced_run_waits_for_the_one_on_the_other_versions_worker(rig, queue, journal, versions):
    first, second = versions
    call = "queue.debounce('n', timedelta(seconds=0.1), 'support.jobs.gated', {!r})"
    first.worker(rig, "--with-timer")
    with_queue(rig, first, call.format("early"))
    journal.wait("start")
    second.worker(rig)
    with_queue(rig, second, call.format("late"))

    due_times = set()

    def has_been_put_off():
        due_times.update(due for _, due in rig.redis.zrange("rq:scheduled:default", 0, -1, withscores=True))
        return len(due_times) > 1

    wait_for(has_been_put_off)
    assert journal.names("start") == ["early"]
    journal.open()
    journal.wait("end", "late")


def test_one_versions_command_line_stops_a_job_on_the_others_worker(rig, queue, journal, versions):
    of_worker, of_command = versions
    job = queue.enqueue(jobs.gated, "a")
    worker = of_worker.worker(rig)
    journal.wait("start")

    output(of_command.command(rig, "cancel", "--stop", job.id))

    wait_for(lambda: not rig.redis.keys(f"{OURS}held:*"))
    worker.stop()
    assert (job.get_status(), journal.names("end")) == ("canceled", [])
    assert rig.leftovers() == []


def test_workers_and_timers_of_both_versions_run_each_job_and_each_tick_once(rig, queue, journal):
    tick = {"name": "tick", "every": "2s", "func": "a.b", "queue": "ticks"} | RUN_OPTIONS
    ticks = rig.stock_queue("ticks")
    both = (LAST, TODAY)
    workers = [version.worker(rig, "--concurrency", 2) for version in both]
    timers = [version.timer(rig, "--schedules", schedules_file(rig, tick), http=True) for version in both]
    # Four jobs fill the four slots, so both versions take part.
    all_jobs = [queue.enqueue(jobs.gated, f"gated {number}") for number in range(4)]
    assert len({entry.pid for entry in journal.wait("start", count=4)}) == 2
    journal.open()
    for number in range(200):
        options = CALLBACKS if number % 2 else {}
        all_jobs.append(queue.enqueue_in(timedelta(seconds=number / 100), jobs.note, str(number), **options))

    rig.wait_status("finished", *all_jobs)
    wait_for(lambda: ticks.count >= 3)

    for worker in workers:
        worker.stop()
    assert sorted(journal.names("start")) == sorted(job.args[0] for job in all_jobs)
    assert len(journal.names("success callback")) == 100
    assert [load(timer)["queues"]["default"]["finished"] for timer in timers] == [len(all_jobs)] * 2
    due_times = [datetime.fromisoformat(job.meta["due"]) for job in ticks.jobs]
    assert all(earlier < later for earlier, later in pairwise(due_times))
    assert not any("Another timer has newer schedules" in timer.log for timer in timers)
    assert rig.leftovers() == []


def test_a_release_finishes_the_jobs_that_a_version_on_trial_cannot_import(rig, queue):
    (folder := rig.folder / "old").mkdir()
    (folder / "dropped.py").write_text("from support.jobs import gated")
    timer = TODAY.timer(rig, "default", http=True)
    LAST.worker(rig, "--path", folder)
    backlog = [queue.enqueue("dropped.gated", str(number)) for number in range(10)]
    TODAY.worker(rig, "--code-version", "v2", "--trial-failures", 3)
    wait_for(lambda: load(timer)["versions"].get("v2", {}).get("missing") == 3)

    rig.journal.open()

    rig.wait_status("finished", *backlog)
    wait_for(lambda: load(timer)["versions"]["v2"]["failed"] == 3)


def test_a_checkpoint_outlives_a_recovery_by_the_last_releases_timer(rig, queue, journal):
    LAST.timer(rig, "default")
    job = queue.enqueue("checkpoints.app.stuck", "a")
    worker = rig.worker()
    journal.wait("start")
    wait_for(lambda: rig.redis.hexists(job.key, "dq:v1:checkpoint"))
    worker.kill()
    rig.wait_status("queued", job)
    journal.open()
    rig.burst()
    assert [entry.value for entry in journal.entries("resumed")] == [None, "halfway"]
