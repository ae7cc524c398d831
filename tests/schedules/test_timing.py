"""When a stored schedule fires, and what moves that."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from rq_delayed import NoSuchScheduleError, RunSkippedError, ScheduleSuspendedError
from rq_delayed.timer.schedules.firing import Firing
from schedules.stage import DAY, HOUR, MINUTE, NOON, QUEUES, SECOND
from support.jobs import note

STATES = "rq:dq:v1:stored-schedules"
TENTH = timedelta(milliseconds=100)


def test_an_interval_counts_from_the_first_call_and_never_fires_early(stage):
    stage.wait(1234 * timedelta(milliseconds=1))
    began = stage.now
    assert stage.queue.set_schedule("poll", note, every=5 * MINUTE).next_run == began + 5 * MINUTE

    assert (
        stage.pass_time(5 * MINUTE - timedelta(milliseconds=1), 5 * MINUTE - timedelta(milliseconds=1)) == []
    )
    stage.wait(timedelta(milliseconds=1))
    stage.fire()
    stage.pass_time(10 * MINUTE, MINUTE)

    assert stage.dues() == [began + n * 5 * MINUTE for n in (1, 2, 3)]


@pytest.mark.parametrize(
    "timing",
    [{"every": 2}, {"every": "2s", "start": NOON}, {"cron": "* * * * *", "time_zone": "Asia/Kolkata"}],
)
def test_setting_it_again_every_100_ms_moves_no_run(stage, timing):
    stage.wait(57 * SECOND)
    for name in ("once", "again"):
        (stage.other if name == "once" else stage.queue).set_schedule(name, note, **timing)
    for _ in range(80):
        stage.wait(TENTH)
        stage.queue.set_schedule("again", note, **timing)  # also while a run is due
        stage.fire()

    assert stage.dues() == stage.dues("other") != []
    assert stage.queue.get_schedule("again").missed == 0


def test_setting_it_again_unchanged_writes_nothing(stage):
    for end in (None, NOON - DAY):
        stage.queue.set_schedule("poll", note, args=[{"a": 1.5}], every=60, end=end)
        changes = stage.redis.info("persistence")["rdb_changes_since_last_save"]
        stage.queue.set_schedule("poll", note, args=[{"a": 1.5}], every=60, end=end)
        assert stage.redis.info("persistence")["rdb_changes_since_last_save"] == changes


@pytest.mark.parametrize(
    "change",
    [{"args": ["new"]}, {"timeout": 7}, {"end": NOON + DAY}, {"max_runs": 9}, {"starting_deadline": 900}],
)
def test_a_change_of_anything_but_its_timing_keeps_a_run_that_is_due(stage, change):
    stage.queue.set_schedule("poll", note, args=["old"], every=HOUR)
    stage.wait(HOUR + MINUTE)

    stage.other.set_schedule("poll", note, **{"args": ["old"], "every": HOUR} | change)

    stage.pass_time(HOUR, MINUTE)
    assert (stage.dues(), stage.dues("other")) == ([], [NOON + HOUR, NOON + 2 * HOUR])
    assert [list(job.args) for job in stage.other.jobs] == [change.get("args", ["old"])] * 2
    assert list(stage.queue.list_schedules()) == []


def test_a_new_timing_starts_from_now_and_counts_what_the_old_one_owed(stage):
    stage.queue.set_schedule("poll", note, every=MINUTE)
    stage.wait(3 * MINUTE + SECOND)

    changed = stage.queue.set_schedule("poll", note, every=HOUR)

    assert (changed.missed, changed.next_run) == (3, stage.now + HOUR)
    assert stage.pass_time(HOUR, MINUTE) == [changed.next_run]


@pytest.mark.parametrize(
    ("start", "first"),
    [(HOUR, HOUR), (0 * SECOND, 0 * SECOND), (-SECOND, -SECOND), (-MINUTE, 29 * MINUTE)],
    ids=["ahead", "now", "just past", "long past"],
)
def test_the_first_run_is_at_the_start_unless_that_is_long_past(stage, start, first):
    assert stage.queue.set_schedule("s", note, every="30m", start=NOON + start).next_run == NOON + first
    stage.fire()
    stage.pass_time(2 * HOUR, MINUTE)
    assert stage.dues()[:2] == [NOON + first, NOON + first + 30 * MINUTE]


def test_cron_fires_between_its_start_and_its_end_and_goes_on_from_now_if_that_is_put_off(stage):
    times = {"cron": "0 * * * *", "start": NOON + 90 * MINUTE, "end": NOON + 3 * HOUR}
    stage.queue.set_schedule("s", note, **times)
    assert stage.pass_time(5 * HOUR, 30 * MINUTE) == [NOON + 2 * HOUR, NOON + 3 * HOUR]
    assert stage.queue.set_schedule("s", note, **times).next_run is None

    stage.queue.set_schedule("s", note, **times | {"end": None})

    assert stage.pass_time(HOUR, 30 * MINUTE) == [NOON + 6 * HOUR]
    assert stage.queue.get_schedule("s").missed == 0


def test_max_runs_stays_spent_through_any_change_but_a_higher_limit(stage):
    stage.queue.set_schedule("s", note, every=MINUTE, max_runs=2)
    stage.queue.run_schedule("s")
    assert len(stage.pass_time(5 * MINUTE, MINUTE)) == 2

    for timing in ({"every": MINUTE}, {"cron": "* * * * *"}):
        assert stage.queue.set_schedule("s", note, **timing, max_runs=2).next_run is None
        assert stage.pass_time(5 * MINUTE, MINUTE) == []

    stage.queue.set_schedule("s", note, cron="* * * * *", max_runs=3)
    assert stage.pass_time(5 * MINUTE, MINUTE) == [NOON + 16 * MINUTE]
    assert (stage.queue.get_schedule("s").runs, stage.queue.get_schedule("s").missed) == (3, 0)


def test_a_suspension_outlasts_the_apps_restart_and_makes_up_nothing(stage):
    stage.queue.set_schedule("s", note, every=HOUR)
    stage.queue.suspend_schedule("s")

    again = stage.queue.set_schedule("s", note, args=["edited"], every=HOUR)

    assert (again.is_suspended, again.next_run, stage.pass_time(150 * MINUTE, 30 * MINUTE)) == (
        True,
        None,
        [],
    )
    with pytest.raises(ScheduleSuspendedError):
        stage.queue.run_schedule("s")
    stage.queue.resume_schedule("s")
    assert stage.pass_time(HOUR, 30 * MINUTE) == [NOON + 3 * HOUR]
    assert stage.queue.set_schedule("s", note, every=HOUR, suspend=True).is_suspended
    resumed = stage.queue.set_schedule("s", note, every=HOUR, suspend=False)
    assert (resumed.next_run, resumed.missed) == (NOON + 4 * HOUR, 0)


@pytest.mark.parametrize("timing", [{"every": MINUTE}, {"cron": "* * * * *", "time_zone": "Europe/Berlin"}])
@pytest.mark.parametrize(("deadline", "fires"), [(None, True), (10, False)])
def test_after_an_outage_of_a_year_the_latest_run_fires_if_in_time_and_each_other_is_counted(
    stage, caplog, timing, deadline, fires
):
    stage.queue.set_schedule("s", note, **timing, starting_deadline=deadline)
    stage.wait(365 * DAY + 30 * SECOND)

    stage.fire()

    assert stage.dues() == [NOON + 365 * DAY] * fires
    assert stage.queue.get_schedule("s").missed == 365 * 1440 - fires
    assert "Schedule s missed 525," in caplog.text


@pytest.mark.parametrize(
    ("cron", "day", "expected"),
    [
        ("15 2 * * *", (2030, 10, 5), ["02:15+10:30", "02:30+11:00", "02:15+11:00"]),
        ("45 1 * * *", (2030, 4, 6), ["01:45+11:00", "01:45+11:00", "01:45+10:30"]),
        ("*/20 2 6 10 *", (2030, 10, 5), ["02:40+11:00"]),
        ("*/20 1 7 4 *", (2030, 4, 6), ["01:00+11:00", "01:20+11:00", "01:40+11:00", "01:40+10:30"]),
    ],
    ids=["a skipped time of day", "a repeated time of day", "by the clock, forward", "by the clock, back"],
)
def test_both_clock_changes_in_a_zone_that_shifts_by_half_an_hour(stage, cron, day, expected):
    zone = ZoneInfo("Australia/Lord_Howe")
    stage.clock.set(datetime(*day, tzinfo=zone).astimezone(UTC))
    stage.queue.set_schedule("s", note, cron=cron, time_zone=zone)

    dues = stage.pass_time(3 * DAY - HOUR, 10 * MINUTE)

    assert [due.astimezone(zone).isoformat(timespec="minutes")[11:] for due in dues] == expected
    assert stage.queue.get_schedule("s").missed == 0


def test_forbid_skips_and_counts_until_the_last_run_has_ended(stage):
    stage.queue.set_schedule("s", note, every=MINUTE, concurrency_policy="Forbid")
    assert len(stage.pass_time(3 * MINUTE, MINUTE)) == 1
    with pytest.raises(RunSkippedError):
        stage.queue.run_schedule("s")

    stage.queue.cancel(stage.queue.job_ids[0])

    assert stage.pass_time(MINUTE, MINUTE) == [NOON + 4 * MINUTE]
    found = stage.queue.get_schedule("s")
    assert (found.runs, found.skipped, found.missed, found.last_outcome) == (2, 2, 0, "canceled")


def test_a_delete_stops_a_run_that_is_due_and_leaves_nothing(stage):
    for name in ("due", "suspended", "moved"):
        stage.queue.set_schedule(name, note, every=MINUTE, suspend=name == "suspended")
    stage.other.set_schedule("moved", note, every=MINUTE)
    stage.wait(MINUTE)

    assert [stage.queue.delete_schedule(name) for name in ("due", "suspended", "moved", "due")] == [
        1,
        1,
        1,
        0,
    ]

    assert stage.pass_time(MINUTE, MINUTE) == []
    assert stage.redis.keys() == [b"rq:queues"]
    assert stage.queue.get_schedule("due") is None
    for call in (stage.queue.suspend_schedule, stage.queue.resume_schedule, stage.queue.run_schedule):
        with pytest.raises(NoSuchScheduleError, match="no stored schedule is named 'due'"):
            call("due")


def test_more_than_a_batch_fire_once_each_though_no_two_share_a_plan(stage):
    names = [f"s-{number:03}" for number in range(700)]
    stage.queue.set_schedules(
        stage.queue.prepare_schedule(
            name, note, args=["x" * 100 * n], every=HOUR, end=NOON + DAY + n * SECOND
        )
        for n, name in enumerate(names)
    )
    stage.pass_time(HOUR, HOUR)
    assert sorted(job.meta["schedule"] for job in stage.queue.jobs) == names


def test_backlogs_on_two_queues_both_fire(stage):
    stage.queue.set_schedules(
        queue.prepare_schedule(f"{queue.name}-{n}", note, every=60 + n + 500 * (queue is stage.other))
        for queue in (stage.queue, stage.other)
        for n in range(250)
    )
    stage.wait(HOUR)
    firing = Firing(stage.session, None)
    for _ in range(100):
        firing.run_once(QUEUES, stage.now.timestamp(), next_stored=1)
    assert (stage.queue.count, stage.other.count) == (250, 250)


def test_a_change_counts_what_was_owed_while_no_timer_could_follow_the_rule(stage):
    stage.queue.set_schedule("odd", note, cron="* * * * *", time_zone="Asia/Tokyo")
    rename_zone(stage, b"Tokyo", b"Newer")
    stage.pass_time(5 * MINUTE, MINUTE)
    stage.queue.suspend_schedule("odd")  # which can't count them either, and must still return
    stage.queue.resume_schedule("odd")
    stage.pass_time(2 * MINUTE, MINUTE)
    rename_zone(stage, b"Newer", b"Tokyo")

    stage.queue.suspend_schedule("odd")

    assert stage.queue.get_schedule("odd").missed == 2


def test_a_run_that_vanishes_unseen_has_an_unknown_outcome(stage):
    stage.queue.set_schedule("s", note, every=MINUTE)
    stage.pass_time(MINUTE, MINUTE)
    stage.queue.empty()
    assert stage.queue.get_schedule("s").last_outcome == "unknown"
    stage.pass_time(MINUTE, MINUTE)
    assert stage.queue.get_schedule("s").last_outcome == "unknown"


def rename_zone(stage, old, new):
    stage.redis.hset(STATES, "odd", stage.redis.hget(STATES, "odd").replace(old, new))


def test_one_that_a_timer_cannot_follow_stops_no_other_and_loses_no_count(stage, caplog):
    for name in ("odd", "plain", "ruined"):
        stage.queue.set_schedule(name, note, cron="* * * * *", time_zone="Asia/Tokyo")
    rename_zone(stage, b"Tokyo", b"Newer")
    stage.redis.hset(STATES, "ruined", "{")

    assert len(stage.pass_time(3 * MINUTE, MINUTE)) == 3
    assert "Schedule odd can't fire from this timer: timeZone 'Asia/Newer' is unknown" in caplog.text

    rename_zone(stage, b"Newer", b"Tokyo")
    assert len(stage.pass_time(MINUTE, MINUTE)) == 2
    assert (
        stage.queue.get_schedule("odd").missed,
        "problem" in json.loads(stage.redis.hget(STATES, "odd")),
    ) == (3, False)
