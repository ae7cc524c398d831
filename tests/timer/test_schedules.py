import json
import time
from datetime import datetime
from itertools import pairwise

import pytest
import yaml
from rq.serializers import JSONSerializer

from releases.steps import json_of
from support.releases import TODAY
from support.timers import RUN_OPTIONS, firing, metrics, source_of
from support.waiting import wait_for

TICK = {"name": "tick", "every": "1s", "func": "support.jobs.note", "args": ["tick"]}
STATES = "rq:dq:v1:schedules:default"


def flags(rig, *schedules):
    file = rig.folder / f"schedules-{len(rig.processes)}.yaml"
    file.write_text(yaml.safe_dump(list(schedules), allow_unicode=True))
    return "--schedules", file


def due_of(job):
    return datetime.fromisoformat(job.meta["due"]).timestamp()


def wait_for_runs(queue, more):
    wanted = queue.count + more
    wait_for(lambda: queue.count >= wanted)


def gaps(queue):
    return {later - earlier for earlier, later in pairwise(map(due_of, queue.jobs))}


def go_back(rig, name, seconds):
    """As if the timers had been away for that long."""
    state = json.loads(rig.redis.hget(STATES, name))
    rig.redis.hset(STATES, name, json.dumps(state | {"cursor": state["cursor"] - 1000 * seconds}))
    rig.redis.delete("rq:dq:v1:schedules-lead:default")


@pytest.mark.slow
def test_two_timers_fire_each_tick_once_though_one_is_killed(rig, queue):
    timers = [rig.timer(*flags(rig, TICK | {"every": "2s"})) for _ in range(2)]
    wait_for_runs(queue, 2)
    timers[0].kill()
    wait_for_runs(queue, 2)

    assert gaps(queue) == {2}
    for job in queue.jobs:
        assert due_of(job) % 2 == 0
        assert job.enqueued_at.timestamp() >= due_of(job)


@pytest.mark.slow
def test_an_edit_rolls_out_with_no_double_or_missed_run_and_a_removal_leaves_nothing(rig, queue):
    every_two = TICK | {"every": "2s"}
    old = rig.timer(*flags(rig, every_two, TICK | {"name": "gone", "queue": "other"}))
    wait_for_runs(queue, 1)
    new = rig.timer(*flags(rig, every_two | {"args": ["edited"]}))
    old.wait_for_log("Another timer has newer schedules")
    wait_for_runs(queue, 1)
    old.stop()
    wait_for_runs(queue, 1)

    assert gaps(queue) == {2}
    arguments = [job.args[0] for job in queue.jobs]
    assert (arguments[0], arguments[-2:]) == ("tick", ["edited"] * 2)
    assert rig.redis.hkeys(STATES) == [b"tick"]

    new.stop()
    (rig.folder / "schedules-1.yaml").write_text("[]")
    with_none = rig.timer("--schedules", rig.folder / "schedules-1.yaml")
    wait_for(lambda: not rig.redis.exists(STATES))
    with_none.stop()
    wait_for(lambda: rig.redis.keys("*schedules*") == [])


@pytest.mark.parametrize("serializer", ["pickle", "json"])
def test_a_run_is_an_ordinary_job_whose_arguments_arrive_as_written(rig, serializer):
    value = {
        "text": "\"q\" 'q' $(X) $$ {b} %s \\n\n日本語 🙂",
        "nested": [None, 1.5, {"no": True}, [], 2**70],
    }
    schedule = TICK | {"func": "support.jobs.identity", "args": [], "kwargs": {"value": value}}
    rig.worker("--with-timer", "--serializer", serializer, *flags(rig, schedule | {"timeoutSeconds": 7}))
    queue = rig.stock_queue(serializer=JSONSerializer if serializer == "json" else None)

    job = queue.fetch_job(wait_for(queue.finished_job_registry.get_job_ids)[0])

    assert (job.return_value(), job.timeout, job.meta["schedule"]) == (value, 7, "tick")


def test_a_timer_that_sets_only_an_option_takes_over_and_its_runs_carry_it(rig, queue, caplog):
    daily = TICK | {"every": "1d", "startingDeadlineSeconds": 10**6}
    old = firing(rig, daily, generation=1)
    old.run_once(time.time())
    go_back(rig, "tick", 86400)

    firing(rig, daily | RUN_OPTIONS, generation=2).run_once(time.time())

    [job] = queue.jobs
    assert (job.retries_left, job.retry_intervals) == (2, [60, 600])
    assert (job.result_ttl, job.failure_ttl, job.description) == (86400, 604800, RUN_OPTIONS["description"])
    assert job.meta == RUN_OPTIONS["meta"] | {"schedule": "tick", "due": job.meta["due"]}
    callbacks = rig.redis.hmget(job.key, [f"{on}_callback_name" for on in ("success", "failure", "stopped")])
    assert callbacks == [b"not_installed.cheer", b"not_installed.alert", b"not_installed.tidy"]
    old.run_once(time.time() + 1)
    assert "Another timer has newer schedules" in caplog.text


def test_a_new_schedule_fires_nothing_for_the_past(rig, queue):
    started = time.time()
    firing(rig, TICK | {"every": "1w", "startingDeadlineSeconds": 10**7}).run_once(started)
    assert [job for job in queue.jobs if due_of(job) < started] == []


@pytest.mark.parametrize(
    ("change", "fires"),
    [({}, True), ({"args": ["edited"], "func": "a.b"}, True), ({"every": "2d"}, False), (RUN_OPTIONS, True)],
    ids=["unchanged", "new call", "new interval", "new options"],
)
def test_after_an_outage_the_latest_run_fires_unless_it_was_retimed_and_the_rest_count_as_missed(
    rig, queue, change, fires
):
    daily, now = TICK | {"every": "1d", "startingDeadlineSeconds": 10**6}, time.time()
    firing(rig, daily).run_once(now)
    go_back(rig, "tick", 10 * 86400)

    for _ in range(2):
        firing(rig, daily | change).run_once(now)

    assert [due_of(job) for job in queue.jobs] == ([now - now % 86400] if fires else [])
    assert [job.args for job in queue.jobs] == [(daily | change)["args"]] * fires
    assert json.loads(rig.redis.hget(STATES, "tick"))["missed"] == 10 - fires


def test_runs_that_are_past_their_deadline_are_counted_logged_and_shown(rig, queue):
    rare = TICK | {"every": "1000w", "startingDeadlineSeconds": 60}  # last due in 1989 and 2008
    firing(rig, rare).run_once(time.time())
    go_back(rig, "tick", int(time.time()) - 1)

    timer = rig.timer("default", *flags(rig, rare), http=True)

    timer.wait_for_log("Schedule tick missed 2 runs")
    wait_for(lambda: timer.get("/load")[1]["schedules"][0]["missed"] == 2)
    assert [
        metrics(timer)[each] for each in (("schedule_missed_total", "tick"), ("runs_missed_total", "default"))
    ] == [2, 2]
    assert json_of(rig, TODAY, "schedules")["schedules"][0]["missed"] == 2
    assert queue.count == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "other",
    [TICK | {"name": "tock", "args": ["other"]}, TICK | {"func": "a.b", "args": ["other"]}],
    ids=["of one function", "of one name"],
)
def test_two_apps_with_their_own_files_both_fire_and_each_finds_its_cursors_again(rig, other):
    def runs(argument):
        return [job for job in rig.queue.jobs if job.args == [argument]]

    timers = [rig.timer(*flags(rig, each)) for each in (TICK, other)]
    wait_for(lambda: len(runs("tick")) > 2 and len(runs("other")) > 2)
    for timer in timers:
        timer.stop()
        assert "Another timer" not in timer.log
    groups = {key: json.loads(*rig.redis.hvals(key)) for key in rig.redis.keys("rq:dq:v1:schedules:*")}
    before = len(runs("tick")), len(runs("other"))

    for each in (other, TICK):
        rig.timer(*flags(rig, each))

    wait_for(lambda: len(runs("tick")) > before[0] and len(runs("other")) > before[1])
    assert set(rig.redis.keys("rq:dq:v1:schedules:*")) == set(groups)
    for key, then in groups.items():
        now = json.loads(*rig.redis.hvals(key))
        assert (now["func"], now["runs"] > then["runs"]) == (then["func"], True)


def test_a_resume_makes_up_nothing_though_a_release_that_keeps_no_rule_suspended_it(rig, queue):
    daily = TICK | {"every": "1d", "startingDeadlineSeconds": 10**6}
    firing(rig, daily).run_once(time.time())
    state = json.loads(rig.redis.hget(STATES, "tick"))
    [suspended] = source_of(daily | {"suspend": True}).schedules
    rig.redis.hset(STATES, "tick", json.dumps(state | {"digest": suspended.cursor_digest}))
    go_back(rig, "tick", 10 * 86400)

    firing(rig, daily).run_once(time.time())

    assert (queue.count, json.loads(rig.redis.hget(STATES, "tick")).get("missed")) == (0, None)


def test_an_older_generation_fires_again_only_once_the_newer_is_gone(rig, queue):
    old, new = firing(rig, TICK, generation=1), firing(rig, TICK | {"args": ["new"]}, generation=2)

    def turn(*timers):
        for timer in timers:
            timer.run_once(time.time())
        return [job.args[0] for job in queue.jobs]

    assert set(wait_for(lambda: len(runs := turn(new, old)) > 1 and runs)) == {"new"}
    wait_for(lambda: "tick" in turn(old))


def test_forbid_skips_and_counts_while_the_last_run_is_unfinished(rig, journal):
    schedule = TICK | {"func": "support.jobs.gated", "concurrencyPolicy": "Forbid"}
    worker = rig.worker("--with-timer", "--concurrency", 3, *flags(rig, schedule), http=True)

    wait_for(lambda: journal.entries("start") and worker.get("/load")[1]["schedules"][0]["skipped"] >= 2)
    assert len(journal.entries("start")) == 1
    journal.open()
    journal.wait("end", count=2)


def test_load_reports_each_schedule_and_counts_its_firings_and_a_bad_one_stops_no_other(rig, queue):
    schedules = [
        TICK,
        {"name": "minutely", "cron": "* * * * *", "func": "a.b", "queue": "other"},
        TICK | {"name": "paused", "queue": "other", "suspend": True},
        {"name": "bad", "cron": "0 0 31 2 *", "func": "a.b"},
    ]
    env = {"RQ_DELAYED_SCHEDULES_JSON": json.dumps(schedules), "RQ_DELAYED_SCHEDULES_GENERATION": "4"}
    timer = rig.timer("default", "other", env=env, http=True)
    wait_for(lambda: timer.get("/load")[1]["schedules"][0]["lastRun"])

    reading = timer.get("/load?within=60,600")[1]

    tick, _, paused, bad = reading["schedules"]
    assert tick["lastJobId"] in queue.job_ids
    assert tick["lastRun"] < tick["nextRun"]
    assert (paused["lastRun"], paused["nextRun"]) == (None, None)
    assert bad == {"name": "bad", "problem": "cron: '0 0 31 2 *' names a date that never comes"}
    assert [reading["queues"][name]["dueWithin"] for name in ("default", "other")] == [[60, 600], [1, 10]]
