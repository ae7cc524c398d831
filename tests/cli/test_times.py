"""Times and durations, wherever a command takes one."""

import os
import pty
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import click
import pytest

from rq_delayed.cli import cli
from rq_delayed.model.durations import parse_duration
from support import jobs

HOUR = timedelta(hours=1)
PAST = "2020-01-05T09:00+01:00"
DISTANCES = [("enqueue", "--in"), ("reschedule", "--in"), ("pause", "--for"), ("delete", "--since")]


def read(name, flag, text):
    command = cli.get_command(None, name)
    [option] = (each for each in command.params if flag in each.opts)
    return command.make_context(name, ["x", flag, text]).params[option.name]


@pytest.mark.parametrize(
    "text",
    ["5400", "5400s", "1.5h", "1h30m", " 1H 30M ", "89M 60S", "90 minutes", "0.0625d", "5400000MS"],
)
def test_durations_as_people_type_them(text):
    assert {read(*place, text) for place in DISTANCES} == {timedelta(minutes=90)}


@pytest.mark.parametrize(
    "text",
    ["", "-5", "1h30", "1,5h", "5x", "3M", "1M 15d", "1w 2 M", "nan", "1e3", "9999999w", "1" * 5000],
    ids=lambda text: text[:10],
)
def test_durations_that_are_unclear_are_refused(text):
    with pytest.raises(ValueError, match=r"duration|minutes or months|100 years"):
        parse_duration(text)


@pytest.mark.parametrize("place", DISTANCES, ids=" ".join)
@pytest.mark.parametrize(
    ("text", "meant"),
    [("14.30", "time of day"), ("0900", "time of day"), ("20270105", "date"), ("1799136000", "Unix time")],
)
def test_a_time_is_not_taken_for_seconds(place, text, meant):
    with pytest.raises(click.BadParameter, match=f"could be a {meant}"):
        read(*place, text)
    assert read(*place, f"{text}s") == timedelta(seconds=float(text))


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-05T09:00+01:00",
        "2027-01-05 08:00Z",
        " 2027-01-05t08:00:00.000z",
        "2027-01-05  08:00 UTC",
        "2027-01-05 09:00:00 +0100",
        "2027-01-05T03:00:00,000000000-05",
        "2027-01-05T03-05:00",
        "2027-01-05T22:00+14:00",
        "20270105T080000Z",
        "2027-W01-2T08:00Z",
    ],
)
def test_times_as_people_type_them(text):
    assert read("reschedule", "--at", text) == datetime(2027, 1, 5, 8, tzinfo=UTC)


def test_a_date_alone_is_its_midnight():
    assert read("enqueue", "--at", "2027-01-05") == datetime(2027, 1, 5).astimezone()
    assert read("enqueue", "--at", "2027-01-05 UTC") == datetime(2027, 1, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2027-01-05 14.45+01:00", "needs colons"),
        ("2027-01-05 14,45", "needs colons"),
        ("2027-01-05 14:45.30Z", "needs colons"),
        ("2027-01-05 09-05", "needs colons"),
        ("2027-01-05+01:00", "no time of day"),
        ("2027-01-05 -05:00", "no time of day"),
        ("2027-01-05 09:00+01:00 UTC", "two time zones"),
        ("2027-01-05 09:00+05.30", "is not a time"),
        ("2027-01-05 09:00+01:75", "is not a time"),
        ("2027-01-05 14:30-15:00", "is not a time"),
        ("20270105114", "is not a time"),
        ("2027-02-30 09:00", "is not a time"),
        ("14.30", "has no date"),
        ("1400", "has no date"),
        ("14:30", "has no date"),
    ],
)
def test_a_time_that_could_be_misread_is_refused_with_the_cause(text, cause):
    with pytest.raises(click.BadParameter, match=cause):
        read("reschedule", "--at", text)


def due_times(rig):
    return [score for _, score in rig.redis.zrange("rq:scheduled:default", 0, -1, withscores=True)]


@pytest.mark.parametrize("command", [["reschedule", "a"], ["enqueue", "a.b"]], ids=" ".join)
def test_with_no_terminal_a_time_that_has_passed_needs_yes(rig, queue, command):
    queue.enqueue_in(HOUR, jobs.note, job_id="a")
    before = due_times(rig)
    refused = rig.command(*command, "--at", PAST)
    assert (refused.exit_code(), due_times(rig)) == (1, before)
    assert "add --yes to run the job at once, since 2020-01-05T09:00:00+01:00 has passed" in refused.log
    assert rig.command(*command, "--at", PAST, "--yes").exit_code() == 0
    assert int(due_times(rig)[0]) == datetime.fromisoformat(PAST).timestamp()


@pytest.mark.parametrize(("answer", "is_moved"), [("n", False), ("y", True)])
def test_on_a_terminal_it_asks_about_a_time_that_has_passed(rig, queue, answer, is_moved):
    queue.enqueue_in(HOUR, jobs.note, job_id="a")
    before, (ours, theirs) = due_times(rig), pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    command = [sys.executable, "-m", "rq_delayed", "reschedule", "a", "--at", PAST]
    ended = subprocess.run(command, stdin=theirs, env=os.environ | rig.env, capture_output=True, text=True)
    for end in (ours, theirs):
        os.close(end)
    assert ("has passed?" in ended.stderr, due_times(rig) != before) == (True, is_moved)


@pytest.mark.parametrize("when", ["--at=now", "--in=0", "--at={:%FT%TZ}"])
def test_now_needs_no_yes(rig, queue, when):
    queue.enqueue_in(HOUR, jobs.note, job_id="a")
    assert rig.command("reschedule", "a", when.format(datetime.now(UTC))).exit_code() == 0
    assert due_times(rig)[0] <= datetime.now(UTC).timestamp()
