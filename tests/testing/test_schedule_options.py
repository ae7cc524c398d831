"""What a schedule's options do to its runs."""

from datetime import UTC, datetime, timedelta

import pytest
from rq.job import Job

from rq_delayed import DelayedQueue
from rq_delayed.testing import TestWorker
from testing import app

START = datetime(2024, 3, 30, 11, 59, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
HOURLY = {"name": "report", "every": "1h", "func": "testing.app.echo", "args": ["a"]}


@pytest.fixture
def queue(rig):
    app.events.clear()
    return DelayedQueue(connection=rig.redis)


def test_a_run_is_retried_as_in_rq_and_each_failure_is_called_back(rig, queue):
    schedule = HOURLY | {
        "func": "testing.app.fail",
        "retry": {"max": 3, "intervalSeconds": [60, 600]},
        "onFailure": "testing.app.on_failure",
        "failureTTLSeconds": 600,
    }
    with TestWorker(queue, schedules=[schedule], start=START) as worker:
        runs = worker.advance(15 * MINUTE)
        assert [run.at.minute for run in runs] == [0, 1, 2, 12]
        assert [kind for kind, _ in app.events] == ["failure"] * 4
        assert Job.exists(runs[0].job_id, rig.redis)
        worker.advance(10 * MINUTE)
        assert not Job.exists(runs[0].job_id, rig.redis)


@pytest.mark.parametrize(("seconds", "is_kept"), [(0, False), (600, False), (3000, True), (-1, True)])
def test_a_finished_run_is_called_back_and_kept_as_long_as_asked(rig, queue, seconds, is_kept):
    schedule = HOURLY | {"resultTTLSeconds": seconds, "onSuccess": "testing.app.on_success"}
    with TestWorker(queue, schedules=[schedule], start=START) as worker:
        [run] = worker.advance(30 * MINUTE)
        assert app.events == [("success", "a")]
        assert Job.exists(run.job_id, rig.redis) == is_kept


FORBID = HOURLY | {"concurrencyPolicy": "Forbid"}


@pytest.mark.parametrize(
    "options",
    [
        {"func": "testing.app.fail", "retry": {"max": 1, "intervalSeconds": [9000]}},
        {"func": "testing.app.snooze_first_time", "args": [9000]},
    ],
    ids=["retried", "snoozed"],
)
def test_forbid_skips_while_the_last_run_waits_to_go_on(queue, options):
    with TestWorker(queue, schedules=[FORBID | options], start=START) as worker:
        first, again, following = worker.advance(190 * MINUTE)
    assert [f"{run.at:%H:%M}" for run in (first, again, following)] == ["12:00", "14:30", "15:00"]
    assert first.job_id == again.job_id != following.job_id


def test_forbid_skips_while_the_last_run_is_held(queue):
    with TestWorker(queue, schedules=[FORBID], start=START) as worker:
        queue.pause()
        assert worker.advance(150 * MINUTE) == []
        queue.resume()
        assert [run.job_id[:22] for run in worker.advance(40 * MINUTE)] == [
            "report-20240330T120000",
            "report-20240330T150000",
        ]
