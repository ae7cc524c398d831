"""A year of firings in zones with odd changes, against a minute-by-minute walk of the clock."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta
from functools import cache
from itertools import pairwise, takewhile
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rq_delayed.model.recurrence import Cron, Every

# Santiago changes at midnight, and Lord Howe by half an hour.
ZONES = pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"])
SEEDED = settings(derandomize=True, deadline=None, max_examples=25)
MINUTE = 60_000
START = int(datetime(2026, 12, 30, tzinfo=UTC).timestamp()) * 1000
END = START + 369 * 1440 * MINUTE
# Mostly the hours in which clocks change.
HOURS = st.sampled_from([0, 1, 2, 2, 3, 23, 12])


def local(moment, zone):
    return datetime.fromtimestamp(moment / 1000, ZoneInfo(zone))


def a_year_of(text, zone):
    return list(takewhile(lambda due: due <= END, Cron(text, ZoneInfo(zone)).all_after(START)))


cached_year_of = cache(a_year_of)


@cache
def quarter_hours(zone):
    return [(moment, local(moment, zone)) for moment in range(START + 15 * MINUTE, END + 1, 15 * MINUTE)]


@cache
def changes(zone):
    clock = quarter_hours(zone)
    return [b[0] for a, b in pairwise(clock) if a[1].utcoffset() != b[1].utcoffset()]


@ZONES
@SEEDED
@given(hour=HOURS, minute=st.integers(0, 59))
def test_a_time_of_day_fires_once_on_every_day_when_the_clock_first_reaches_it(zone, hour, minute):
    dues = a_year_of(f"{minute} {hour} * * *", zone)

    days = Counter(local(due, zone).date() for due in dues)
    assert {days[date(2027, 1, 1) + timedelta(number)] for number in range(365)} == {1}
    for due in dues:
        wall = local(due, zone).replace(tzinfo=None)
        wanted = wall.replace(hour=hour, minute=minute)
        assert local(due - MINUTE, zone).replace(tzinfo=None) < wanted <= wall
        assert wall.fold == 0


@ZONES
@pytest.mark.parametrize(
    ("text", "minutes", "hours"),
    [
        ("*/30 * * * *", (0, 30), range(24)),
        ("15 */2 * * *", (15,), range(0, 24, 2)),
        ("*/15 1,2 * * *", (0, 15, 30, 45), (1, 2)),
        ("*/15 0,23 * * *", (0, 15, 30, 45), (0, 23)),
    ],
)
def test_a_wildcard_fires_whenever_the_clock_shows_a_match(zone, text, minutes, hours):
    expected = [
        moment for moment, wall in quarter_hours(zone) if wall.minute in minutes and wall.hour in hours
    ]
    assert a_year_of(text, zone) == expected


@ZONES
@settings(SEEDED, max_examples=150)
@given(
    data=st.data(),
    text=st.sampled_from(["30 2 * * *", "45 1 * * *", "30 23 * * *", "0 0 * * *", "*/20 * * * *"]),
)
def test_asking_at_any_moment_around_a_change_gives_the_same_firings(zone, data, text):
    assert len(changes(zone)) == 2
    change = data.draw(st.sampled_from(changes(zone)))
    moment = (
        change + data.draw(st.integers(-120, 120)) * MINUTE + data.draw(st.sampled_from([-1, 0, 1, 30_000]))
    )
    cron, start = Cron(text, ZoneInfo(zone)), change - 3000 * MINUTE
    dues = list(takewhile(lambda due: due < change + 3000 * MINUTE, cron.all_after(start)))

    assert cron.after(moment) == min(due for due in dues if due > moment)
    assert cron.latest(start, moment) == max(due for due in dues if due <= moment)
    assert cron.counts(start, [moment]) == [sum(due <= moment for due in dues)]
    untils = [moment + minutes * MINUTE for minutes in (-5, 0, 30, 90, 1440)]
    assert cron.counts(moment, untils) == [sum(moment < due <= until for due in dues) for until in untils]


@SEEDED
@given(interval=st.integers(1000, 10**8), moment=st.integers(START, END), span=st.integers(0, 50))
def test_every_counts_from_the_epoch_and_never_drifts(interval, moment, span):
    every, until = Every(timedelta(milliseconds=interval)), moment + span * interval
    dues = list(takewhile(lambda due: due <= until, every.all_after(moment)))
    assert dues == [due * interval for due in range(moment // interval + 1, until // interval + 1)]
    assert every.counts(moment, [until]) == [span]
    assert every.latest(moment, until) == max(dues, default=None)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("@daily", "0 0 * * *"),
        (" @Weekly ", "0 0 * * 7"),
        ("  0   9 *\t* mon ", "0 9 * * 1"),
        ("0 9 * jan,Jul Sat-sun", "0 9 * 1,7 0,6"),
    ],
)
def test_cron_text_as_people_type_it(typed, plain):
    assert a_year_of(typed, "UTC") == a_year_of(plain, "UTC") != []


@ZONES
@SEEDED
@given(
    text=st.sampled_from(
        ["*/10 * * * *", "15 2 * * *", "0,45 0-2,23 * * *", "*/7 1,2 1-15 * SUN", "0 * L * *"]
    ),
    ends=st.tuples(*[st.integers(START, END)] * 2).map(sorted),
)
def test_counting_by_the_day_gives_what_a_walk_does(zone, text, ends):
    after, until = ends
    walked = sum(after < due <= until for due in cached_year_of(text, zone))
    assert Cron(text, ZoneInfo(zone)).count(after, until) == walked
