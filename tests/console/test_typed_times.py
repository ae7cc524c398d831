"""Times and durations in the console's forms."""

from datetime import UTC, datetime, timedelta

import pytest

from support import jobs

PAST = "2020-01-05 09:00+01:00"


@pytest.fixture
def due(queue):
    job = queue.enqueue_in(timedelta(days=1), jobs.note, job_id="a")
    return lambda: queue.scheduled_job_registry.get_scheduled_time(job)


def test_what_could_be_misread_is_refused_with_the_cause(rig, console, due):
    console.sign_in()
    before = due()
    for when, cause in {
        "14.30": "could be a duration or a time",
        "1400": "could be a duration or a time",
        "14:30": "has no date",
        "2031-01-05 14.45+01:00": "needs colons",
    }.items():
        page = console.submit("/job/move", {"id": "a", "when": when})
        assert (when, due(), cause in page) == (when, before, True)
    assert "has no unit" in console.submit("/queue/pause", {"queue": "default", "for": "1400"})
    assert "has no unit" in console.request("GET", "/jobs?since=2027").text


def test_now_and_a_duration_need_no_confirmation(console, due):
    console.sign_in()
    for when, minutes in {"now": 0, "10m": 10, "0": 0}.items():
        began = datetime.now(UTC)
        assert "Moved job a" in console.submit("/job/move", {"id": "a", "when": when})
        assert began <= due() - timedelta(minutes=minutes) <= datetime.now(UTC)


@pytest.mark.slow
def test_a_time_that_has_passed_is_confirmed_first(visitor, due):
    before = due()
    visitor.open("/job?id=a").press("Move", when=PAST)
    assert due() == before
    visitor.sees("That time has passed", "5 Jan 2020, 17:00:00 GMT+9").audit().follow("Go back")
    assert due() == before
    visitor.press("Move", when=PAST).press("Run it at once").sees("Moved job a", "Function")
    assert due().replace(microsecond=0) == datetime.fromisoformat(PAST)
