"""`rq-delayed run`, and the function behind it."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from rq.serializers import JSONSerializer

from releases.steps import from_operator, schedules_file
from rq_delayed import RunSkippedError
from rq_delayed.errors import SetupError
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.session import Session
from rq_delayed.timer.schedules.declared import run_from_file
from support.timers import RUN_OPTIONS, firing, source_of
from support.waiting import wait_for

REPORT = {"name": "report", "every": "1000w", "func": "not_installed.report", "args": ["pdf"]}
FORBID = REPORT | {"concurrencyPolicy": "Forbid"}


def timer_turn(rig, *schedules):
    firing(rig, *schedules).run_once(time.time())


def by_hand(rig, *schedules, name="report", group="default"):
    """Returns the job's id."""
    session = Session(rig.redis, Trouble())
    return run_from_file(session, source_of(*schedules), name, group=group, serializer=None)[0]


def state(rig, group="default"):
    stored = rig.redis.hget(f"rq:dq:v1:schedules:{group}", "report")
    return stored and json.loads(stored)


def command(rig, *args, env=None):
    """Returns its exit code and its one line, but for the warning that no worker will run the job."""
    process = rig.command("run", *args, env=env)
    code = process.exit_code()
    [line] = (each for each in process.log.splitlines() if not each.startswith("Warning: no worker"))
    return code, line


def test_in_a_timers_pod_it_needs_only_the_name_and_leaves_the_cursor(rig):
    env = from_operator([FORBID | RUN_OPTIONS])
    env |= {"RQ_DELAYED_RESOURCE": "prod/shop", "RQ_DELAYED_SERIALIZER": "json"}
    rig.timer("default", env=env)
    before = wait_for(lambda: state(rig, "prod/shop"))

    fired, skipped = command(rig, "report", env=env), command(rig, "report", env=env)

    [job] = rig.stock_queue(serializer=JSONSerializer).jobs
    assert fired == (0, f"{job.id} is waiting on default")
    assert (job.args, job.retries_left, job.meta["schedule"]) == (["pdf"], 2, "report")
    assert skipped == (3, f"Error: schedule 'report' forbids overlaps, and its run {job.id} is unfinished")
    after = state(rig, "prod/shop")
    assert after == before | {"lastJob": job.id, "lastDue": after["lastDue"]}


def test_a_suspended_schedule_in_a_file_fires_only_on_request(rig, queue):
    flags = "--schedules", schedules_file(rig, REPORT | {"suspend": True}), "--schedule-group", "shop"
    rig.timer(*flags)
    wait_for(lambda: state(rig, "shop"))

    code, line = command(rig, "report", *flags)
    assert (code, "--ignore-suspend" in line, queue.count) == (4, True, 0)
    assert command(rig, "report", *flags, "--ignore-suspend", "--quiet") == (0, *queue.job_ids)


def test_the_timers_next_run_sees_a_run_by_hand(rig, queue):
    tick = FORBID | {"every": "1s"}
    timer_turn(rig, tick)
    job = by_hand(rig, tick)

    wait_for(lambda: timer_turn(rig, tick) or state(rig)["skipped"])

    assert queue.job_ids == [job]


@pytest.mark.parametrize(("schedule", "runs"), [(FORBID, 1), (REPORT, 8)], ids=["Forbid", "Allow"])
def test_requests_at_one_moment_obey_the_policy(rig, queue, schedule, runs):
    def ask(_):
        with suppress(RunSkippedError):
            return by_hand(rig, schedule)

    timer_turn(rig, schedule)
    with ThreadPoolExecutor(8) as threads:
        fired = list(filter(None, threads.map(ask, range(8))))
    assert (len(fired), sorted(fired)) == (runs, sorted(queue.job_ids))


BAD = {"name": "bad", "cron": "0 0 31 2 *", "func": "a.b"}


@pytest.mark.parametrize(
    ("schedules", "options", "cause"),
    [
        ([REPORT, REPORT | {"name": "poll"}], {"name": "reprot"}, "'reprot': the schedules are report, poll"),
        ([], {}, "there are none"),
        ([REPORT, BAD], {"name": "bad"}, "'bad' is left out: cron"),
        ([REPORT], {"group": "typo"}, "no timer has had the schedule 'report' in the group 'typo'"),
        ([REPORT | {"args": ["csv"]}], {}, "differ from those in force"),
        ([REPORT | {"retry": {"max": 1}}], {}, "differ from those in force"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(rig, schedules, options, cause):
    timer_turn(rig, REPORT)
    before = state(rig)
    with pytest.raises(SetupError, match=cause):
        by_hand(rig, *schedules, **options)
    assert (state(rig), rig.redis.keys("rq:job:*")) == (before, [])


def test_with_no_timer_alive_it_goes_by_what_the_last_one_left(rig, queue):
    timer_turn(rig, REPORT)
    rig.redis.delete("rq:dq:v1:schedules-lead:default")  # as it expires
    with pytest.raises(SetupError, match="differ"):
        by_hand(rig, REPORT | {"args": ["csv"]})
    assert [by_hand(rig, REPORT)] == queue.job_ids
