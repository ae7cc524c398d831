"""Cron text that people bring from elsewhere, against croniter, which `rq cron` uses."""

import json
from datetime import UTC, datetime
from itertools import islice

import pytest
from croniter import CroniterError, croniter
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from rq_delayed.timer.schedules.schedule import parse_schedule

START = datetime(2027, 1, 1, tzinfo=UTC)
RUNS = 120


def schedule(cron, **fields):
    return parse_schedule({"name": "s", "func": "shop.tick", "cron": cron, **fields})


def ours(cron, runs=RUNS):
    return list(islice(schedule(cron).recurrence.all_after(int(START.timestamp()) * 1000), runs))


def rqs(cron):
    return [int(due) * 1000 for due in islice(croniter(cron, START).all_next(float), RUNS)]


@pytest.mark.parametrize(
    "cron",
    [
        *("0 22-5 * * *", "0 23-5/2 * * *", "50-10/7 9 * * *", "0 9 28-3 * *", "0 9 1 NOV-FEB *"),
        *("0 9 * * FRI-MON", "0 9 * * 6-0", "0 9 * * 7-2", "0 9 * * wed,sat-mon/2", "0 9 ? * MON"),
        *("0 9 1 * ?", "0 9 * * L5", "0 9 28-L * *", "0 9 * * MON-FRI#2"),
    ],
)
def test_what_rq_cron_takes_fires_at_the_same_times(cron):
    assert ours(cron) == rqs(cron)
    assert schedule(cron).warning is None


def test_a_question_mark_is_a_star_in_any_field_as_in_a_cronjob():
    assert ours("?/20 ? ? ? ?") == ours("*/20 * * * *")


@pytest.mark.parametrize(("typed", "zone"), [("utc", "UTC"), ("europe/BERLIN", "Europe/Berlin")])
def test_a_zone_is_taken_in_any_case(typed, zone):
    lower, proper = (schedule("@daily", timeZone=name).recurrence for name in (typed, zone))
    assert lower.after(0) == proper.after(0)


@pytest.mark.parametrize(
    ("cron", "meaning", "as_in_rq", "difference"),
    [
        ("0 9 */2 * MON", None, "0 9 1-31/2 * MON", "match both */2 and MON"),
        (
            "0 9 * * 1/2",
            "0 9 * * 0,1,3,5",
            "0 9 * * 1-6/2",
            "SUN,MON,WED,FRI, where `rq cron` has MON,WED,FRI",
        ),
        ("0 9-9 * * *", "0 9 * * *", "0 * * * *", "the hour 9-9 is that one alone"),
    ],
)
def test_a_difference_from_rq_cron_stays_and_is_named(cron, meaning, as_in_rq, difference):
    assert difference in schedule(cron).warning
    assert ours(as_in_rq) == rqs(cron) != ours(cron)
    if meaning:
        assert ours(cron) == ours(meaning)
    else:
        days = [datetime.fromtimestamp(due / 1000, UTC) for due in ours(cron)]
        assert {(day.day % 2, day.weekday()) for day in days} == {(1, 0)}


def field(first, last, *words):
    value = st.integers(first, last).map(str) | (st.sampled_from(words) if words else st.nothing())
    span = value | st.just("*") | st.tuples(value, value).map("-".join)
    term = st.tuples(span, st.sampled_from(["", "", "/1", "/2", "/3", "/7"])).map("".join)
    return st.just("*") | st.lists(term, min_size=1, max_size=2).map(",".join)


FIELDS = field(0, 23), field(1, 28), field(1, 12, "JAN", "DEC"), field(0, 7, "SUN", "MON", "SAT")
CRONS = st.tuples(st.just("0"), *FIELDS).map(" ".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(CRONS)
def test_any_text_fires_as_under_rq_cron_or_has_a_warning(cron):
    try:
        theirs = rqs(cron)
    except CroniterError:
        assume(False)
    assert schedule(cron).warning or ours(cron) == theirs


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"cron": "CRON_TZ=Europe/Berlin 0 9 * * *"}, "write timeZone: Europe/Berlin"),
        ({"cron": "TZ=UTC @daily"}, "write timeZone: UTC"),
        ({"cron": "@every 5m"}, "write every: 5m"),
        ({"cron": "*/30 * * * * *"}, "write every: 30s"),
        ({"cron": "5m"}, "write every: "),
        ({"cron": "0 9, 17 * * *"}, "no space beside a comma"),
        ({"cron": "\u201c0 9 * * *\u201d"}, "straight quotes"),
        ({"cron": "0 9 * * Monday-Friday"}, "write MON"),
        ({"cron": "H 9 * * *"}, "write a number"),
        ({"cron": "0 9 15W * *"}, "nearest weekday"),
        ({"cron": "0 24-5 * * *"}, "has a bad hour"),
        ({"cron": "0 22-5/0 * * *"}, "has a bad hour"),
        ({"cron": None, "every": "*/5 * * * *"}, "cron text goes under cron"),
    ],
)
def test_a_refusal_says_what_to_write(fields, advice):
    with pytest.raises(ValueError, match=advice):
        schedule(**fields)


def test_the_timer_logs_and_reports_a_difference(rig):
    entries = [{"name": "odd", "cron": "0 9 */2 * MON", "func": "shop.tick"}]
    (rig.folder / "s.json").write_text(json.dumps(entries))
    timer = rig.timer("--schedules", "s.json", http=True)
    [reported] = timer.get("/load")[1]["schedules"]
    assert "`rq cron`" in reported["warning"]
    assert reported["warning"] in timer.log


def test_the_log_gives_each_next_run_and_names_a_queue_that_the_worker_does_not_serve(rig):
    (rig.folder / "s.yaml").write_text(
        "- {name: here, cron: '@yearly', func: a.b}\n- {name: away, cron: '@yearly', func: a.b, queue: mail}"
    )
    worker = rig.worker("--with-timer", "--schedules", "s.yaml")
    worker.wait_for_log(f"Schedule here is next due at {datetime.now(UTC).year + 1}-01-01T00:00:00Z")
    assert "'away' uses the queue 'mail'" in worker.log
    assert "'here' fires" not in worker.log
