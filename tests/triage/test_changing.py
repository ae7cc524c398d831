"""Changes of many jobs at once."""

import os
import pty
import random
import subprocess
import sys
from datetime import timedelta

import pytest
from rq import Worker

from rq_delayed.admin.changes import Action, Selection
from rq_delayed.admin.filters import JobFilter
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.search import Search
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.session import Session
from support import jobs
from support.flow import flow_records
from support.waiting import wait_for
from triage import app

HOUR = timedelta(hours=1)


@pytest.fixture
def failed(rig, queue):
    made = [queue.enqueue(function, order) for function in (app.charge, app.ship) for order in range(4)]
    rig.burst()
    return made


def search(rig, **wanted):
    return Search(Inspector(Session(rig.redis, Trouble())), JobFilter(**wanted))


def selected(rig, **wanted):
    selection = Selection()
    sum(selection.gather(search(rig, **wanted)))
    return selection


def changed(rig, selection, action):
    return sum(count for _, count in selection.change(Session(rig.redis, Trouble()), action))


@pytest.mark.parametrize(
    ("filters", "places"),
    [
        (["--func", "charge"], [0, 1, 2, 3]),
        (["--func", "harge"], []),
        (["--error", "timeouterror"], [5, 7]),
        (["--func", "app.ship", "--error", "address 2"], [6]),
        (["--since", "1h", "--queue", "default"], range(8)),
        (["--since", "1ms"], []),
    ],
)
def test_jobs_and_requeue_take_the_same_filters(queue, failed, ask, filters, places):
    wanted = {failed[place].id for place in places}
    assert {job["id"] for job in ask("jobs", *filters)["jobs"]} == wanted
    assert (ask("requeue", *filters, "--dry-run")["matched"], queue.count) == (len(wanted), 0)
    assert ask("requeue", *filters, "--yes")["changed"] == len(wanted)
    assert set(queue.job_ids) == wanted
    assert sum(group["count"] for group in ask("errors")["groups"]) == 8 - len(wanted)


@pytest.mark.parametrize("args", [[], ["--func", ""], ["--error", " "], ["--queue", ""], ["--version", ""]])
def test_an_empty_filter_is_an_error_and_never_everything(rig, queue, run, args):
    job = queue.enqueue(jobs.note)
    for command in ("requeue", "cancel", "delete"):
        assert rig.command(command, *args).exit_code() != 0
    assert queue.job_ids == [job.id]


@pytest.mark.parametrize(("answer", "left"), [("n", 8), ("y", 4)])
def test_on_a_terminal_it_asks_first(rig, queue, failed, answer, left):
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    command = [sys.executable, "-m", "rq_delayed", "delete", "--func", "charge"]
    ended = subprocess.run(command, stdin=theirs, env=os.environ | rig.env, capture_output=True, text=True)
    for end in (ours, theirs):
        os.close(end)
    assert ("Delete 4 jobs?" in ended.stderr, queue.failed_job_registry.count) == (True, left)


@pytest.mark.parametrize(
    ("line", "step"),
    [
        ("delete --state waiting --all", "delete 2 jobs"),
        ("delete --func charge --json", "delete 1 job"),
        ("cancel --all", "cancel 2 jobs"),
        ("empty default", "delete 2 jobs"),
    ],
)
def test_with_no_terminal_a_change_by_filter_needs_yes(rig, queue, run, line, step):
    made = [queue.enqueue(app.charge, 1)]
    rig.burst()
    made += [queue.enqueue(jobs.note) for _ in range(2)]
    assert run(*line.split(), code=1).endswith(f"add --yes to {step}\n")
    assert [job.get_status() for job in made] == ["failed", "queued", "queued"]
    run(*line.split(), "--yes")
    assert (queue.count, queue.failed_job_registry.count) != (2, 1)


def test_with_no_terminal_a_requeue_needs_no_yes(rig, queue, run):
    queue.enqueue(app.charge, 1)
    rig.burst()
    assert "Requeued 1 job" in run("requeue", "--all")


def test_with_no_terminal_ids_and_a_filter_that_matches_nothing_need_no_yes(queue, run):
    assert "Deleted 1 job" in run("delete", queue.enqueue(jobs.note).id)
    assert "Deleted 0 jobs" in run("empty", "default")


def test_a_change_touches_only_what_matched_and_is_still_so(rig, queue, failed):
    selection = selected(rig, states=["failed"], function="charge")
    failed[0].requeue()  # It fails anew, and a person has not seen that failure.
    failed[1].delete()
    later = queue.enqueue(app.charge, 9)
    rig.burst()
    assert changed(rig, selection, Action.DELETE) == 2
    assert set(queue.failed_job_registry.get_job_ids()) == {job.id for job in (failed[0], later, *failed[4:])}
    assert changed(rig, selection, Action.DELETE) == 0


def test_emptying_spares_a_job_that_was_scheduled_or_that_a_stock_worker_took_meanwhile(rig, queue):
    taken, moved, _ = (queue.enqueue(jobs.note) for _ in range(3))
    selection = selected(rig, states=["waiting"])
    queue.reschedule(moved, HOUR)
    Worker([queue], connection=rig.redis).register_birth()
    queue.pop_job_id()
    assert changed(rig, selection, Action.DELETE) == 1
    assert (taken.get_status(), moved.get_status(), queue.count) == ("queued", "scheduled", 0)


def test_an_index_that_is_stale_at_the_right_size_is_not_trusted(rig, queue, failed, ask):
    failed[0].delete()
    unindexed = queue.enqueue("math.log", 0)
    rig.stock("worker", "--burst").wait_for_stock_sign_off()
    assert sorted(group["count"] for group in ask("errors")["groups"]) == [1, 2, 2, 3]
    assert [job["id"] for job in ask("jobs", "--func", "log")["jobs"]] == [unindexed.id]


def test_with_no_timer_workers_drop_expired_jobs_from_the_index(rig, queue):
    for _ in range(2):
        made = [queue.enqueue(app.charge, order) for order in range(100)]
        rig.burst()
        rig.redis.delete(*(job.key for job in made))
    assert rig.redis.hlen("rq:dq:v1:failures:default") < 160


def test_a_requeue_ends_though_its_jobs_fail_again_at_once(rig, queue, ask):
    queue.enqueue_many([queue.prepare_data(app.charge, (order,)) for order in range(1200)])
    rig.command("worker", "--log-level", "CRITICAL", "--max-jobs-per-process", 0)
    wait_for(lambda: queue.failed_job_registry.count == 1200)
    assert ask("requeue", "--func", "charge", "--yes")["changed"] == 1200
    wait_for(lambda: rig.redis.hget("rq:dq:v1:stats:default", "failed") == b"2400")
    assert [group["count"] for group in ask("errors")["groups"]] == [1200]


def test_deleting_and_emptying_leave_nothing_behind(rig, queue, failed, run):
    later = queue.enqueue_in(HOUR, jobs.note)
    for number in range(1100):
        (queue.with_key(number % 3) if number < 30 else queue).enqueue(jobs.note)
    timer = rig.timer()
    wait_for(lambda: queue.connection.llen(queue.key) == 0)
    timer.stop()
    rig.stock_queue().enqueue(jobs.note)
    assert "Deleted 1,101 jobs" in run("empty", "default", "--yes")
    assert "Deleted 8 jobs" in run("delete", "--all", "-y")
    kinds = ("job:", "results:", "queue:", "failed:", "dq:v1:failures", "dq:v1:failure-g")
    assert [key for kind in kinds for key in rig.redis.keys(f"rq:{kind}*")] == [later.key.encode()]
    assert flow_records(rig.redis) == []


def test_cancel_by_filter_spares_running_jobs(rig, queue, journal, ask):
    running = queue.enqueue(jobs.gated, "running")
    rig.worker()
    journal.wait("start")
    others = [queue.enqueue(jobs.gated, "waiting"), queue.enqueue_in(HOUR, jobs.gated)]
    others.append(queue.enqueue(jobs.gated, depends_on=running))
    spared = queue.enqueue(jobs.note, "spared")
    assert ask("cancel", "--func", "gated", "--yes")["changed"] == 3
    journal.open()
    rig.wait_status("finished", running, spared)
    assert ({job.get_status() for job in others}, journal.names("start")) == (
        {"canceled"},
        ["running", "spared"],
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_walk_finds_each_job_that_stays_while_others_come_and_go(rig, queue, seed):
    chance, key = random.Random(seed), queue.scheduled_job_registry.key
    present = {f"job-{number}" for number in range(3000)}
    rig.redis.zadd(key, {name: chance.randrange(20) for name in sorted(present)})
    seen = []
    for step, ids in enumerate(
        Inspector(Session(rig.redis, Trouble())).listing("scheduled", "default").walk()
    ):
        seen += ids
        gone = chance.sample(sorted(present), len(present) // 5)
        present -= set(gone)
        rig.redis.zrem(key, *gone)
        rig.redis.zadd(key, {f"new-{step}-{number}": chance.randrange(20) for number in range(100)})
    assert (len(seen), present <= set(seen)) == (len(set(seen)), True)


def test_a_search_that_runs_out_of_time_says_how_far_it_got_and_goes_on_from_there(rig, queue):
    made = queue.enqueue_many([queue.prepare_data(app.ship if n % 70 else app.charge) for n in range(700)])
    pages = [search(rig, states=["waiting"], function="charge").page(0, 50, seconds=0)]
    while not pages[-1].is_last:
        pages.append(
            search(rig, states=["waiting"], function="charge").page(pages[-1].searched, 2, seconds=0)
        )
    found = [row.id for page in pages for row in page.rows]
    assert (pages[0].searched < 700, found) == (True, [job.id for job in made[::70]])
