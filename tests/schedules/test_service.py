"""Stored schedules under real timers and workers, and on the command line."""

import json
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from rq_delayed import DelayedQueue
from schedules.stage import DAY, MINUTE, SECOND, due_of
from support import jobs
from support.timers import metrics
from support.waiting import wait_for


@pytest.mark.slow
def test_two_timers_fire_each_due_time_once_though_one_is_killed_and_the_app_keeps_setting_it(rig, queue):
    def has_runs(count):
        queue.set_schedule("tick", jobs.note, every=1)
        return queue.count >= count

    timers = [rig.timer() for _ in range(2)]
    wait_for(lambda: has_runs(2), interval=0.1)
    timers[0].kill()
    wait_for(lambda: has_runs(4), interval=0.1)
    queue.suspend_schedule("tick")

    dues, found = list(map(due_of, queue.jobs)), queue.get_schedule("tick")
    assert all((b - a) % SECOND == 0 * SECOND and a < b for a, b in pairwise(dues))
    assert (dues[-1] - dues[0]) / SECOND + 1 - len(dues) <= found.missed
    assert all(job.enqueued_at >= due_of(job) for job in queue.jobs)


def test_a_stock_workers_outcome_is_shown_and_kept_at_the_next_run(rig, queue):
    queue.set_schedule("s", "support.jobs.not_there", every=DAY)
    first = queue.run_schedule("s")
    rig.stock("worker", "--burst").wait_for_stock_sign_off()
    assert queue.get_schedule("s").last_outcome == "failed"

    queue.run_schedule("s")
    queue.fetch_job(first).delete()

    assert queue.get_schedule("s").last_outcome == "failed"


def test_a_worker_with_a_timer_runs_one_that_is_set_later_and_keeps_its_outcome(rig, queue, journal):
    rig.worker("--with-timer")
    queue.set_schedule("s", jobs.note, args=["a"], every=DAY, start=datetime.now(UTC), result_ttl=0)
    wait_for(lambda: queue.get_schedule("s").last_outcome == "finished")
    assert journal.names("end") == ["a"]


def test_the_load_counts_coming_runs_and_stays_small_however_many_there_are(rig, queue):
    timer = rig.timer("default", http=True)
    before = len(metrics(timer))
    now = datetime.now(UTC)
    queue.set_schedules(
        queue.prepare_schedule(
            f"s-{n}", "a.b", every=DAY, start=now + (5 + 10 * (n % 3)) * MINUTE, suspend=n < 3
        )
        for n in range(3003)
    )

    reading = timer.get("/load?within=60,600,1200")[1]

    assert reading["queues"]["default"]["dueWithin"] == [0, 1000, 2000]
    assert (reading["schedules"], reading["queues"]["default"]["storedSchedules"]) == ([], 3003)
    assert (len(metrics(timer)), metrics(timer)["stored_schedules", "default"]) == (before, 3003)


def test_a_timer_fires_only_its_queues_and_the_others_show_as_unserved(rig, queue, ask):
    start = datetime.now(UTC)
    for each in (DelayedQueue("typo", connection=rig.redis), queue):
        each.set_schedule(each.name, "a.b", every=DAY, start=start)
    rig.timer("default")

    wait_for(lambda: queue.count)
    assert ask("info")["unserved"] == ["typo"]

    assert [(row["name"], row["runs"], row["problem"]) for row in ask("schedules")["schedules"]] == [
        ("default", 1, None),
        ("typo", 0, "no running timer serves its queue, typo"),
    ]


def test_info_warns_of_schedules_that_are_due_with_no_timer(rig, queue, run):
    queue.set_schedule("s", "a.b", every=DAY, start=datetime.now(UTC) - 2 * SECOND)
    assert "or timer serves the queue 'default': 1 schedule." in run("info")
    rig.timer()
    wait_for(lambda: queue.count)
    assert "timer serves" not in run("info")


def test_the_commands_show_and_change_a_stored_schedule(rig, queue, run, ask):
    queue.set_schedule("report-1", "a.b", args=["hunter2"], cron="0 7 * * MON", time_zone="europe/berlin")
    queue.set_schedules(queue.prepare_schedule(f"poll-{n}", "a.c", every=5400, max_runs=3) for n in range(5))

    listed = run("schedules", "--prefix", "poll", "--limit", 2)
    assert (listed.count("every 1h30m"), "the first 2 of 5" in listed) == (2, True)
    assert "No schedule matches" in run("schedules", "--queue", "other")
    shown = run("schedule", "report-1") + json.dumps(ask("schedules"))
    assert ("0 7 * * MON in Europe/Berlin" in shown, "hunter2" in shown) == (True, False)

    assert "Next:         suspended" in run("schedule", "report-1", "--suspend")
    assert "--ignore-suspend" in run("run", "report-1", code=4)
    assert "can't go together" in run("schedule", "report-1", "--resume", "--delete", code=2)
    run("schedule", "report-1", "--resume")
    assert run("run", "report-1", "--quiet").split() == queue.job_ids
    assert len(ask("schedule", "report-1")["next_runs"]) == 3
    assert "add --yes to delete" in run("schedule", "report-1", "--delete", code=1)
    run("schedule", "report-1", "--delete", "--yes")
    assert "no schedule is named 'report-1'" in run("schedule", "report-1", code=1)


def test_the_app_and_a_timers_file_can_each_have_a_name_and_neither_touches_the_others(rig, queue, run, ask):
    file = rig.folder / "schedules.yaml"
    file.write_text("- {name: report, every: 1000w, func: of.file}")
    queue.set_schedule("report", "of.app", every=DAY)
    rig.timer("--schedules", file).wait_for_log("is next due")
    queue.set_schedule("report", "of.app", every=2 * DAY)

    assert "choose with --schedule-group default or --stored" in run("run", "report", code=1)
    run("run", "report", "--stored")
    run("run", "report", "--schedule-group", "default")
    assert [job.func_name for job in queue.jobs] == ["of.app", "of.file"]
    assert "to suspend it, edit that" in run(
        "schedule", "report", "--schedule-group", "default", "--suspend", code=1
    )
    assert queue.delete_schedule("report")
    assert [(row["group"], row["function"]) for row in ask("schedules")["schedules"]] == [
        ("default", "of.file")
    ]
