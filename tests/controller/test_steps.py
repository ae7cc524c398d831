"""What becomes of a step of a pass that fails."""

import math
import time

import pytest

from rq_delayed_operator.control.api import ApiError
from rq_delayed_operator.control.reader import TIMEOUT_SECONDS
from rq_delayed_operator.control.setbacks import Setbacks
from rq_delayed_operator.control.steps import Gone, Steps, problem_of
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.snapshot.load import FailedReading
from rq_delayed_operator.snapshot.readings import Readings
from support import manual
from support.controller import reading, resource

FAILED, REJECTED = Problem("ReconcileFailed", "HTTP 500"), Problem("Rejected", "no")


def problems(setbacks):
    return [each.problem for each in setbacks.at(0).values()]


def test_whatever_a_step_raises_the_next_is_taken_unless_the_resource_is_gone():
    steps = Steps("prod/shop")
    for step, error in [("a", KeyError("bug")), ("b", ApiError(422, "no")), ("c", ApiError(409, "stale"))]:
        with steps.confine(step):
            raise error
    assert [problem.reason for problem in problems(steps.setbacks)] == [
        "Progressing",
        "Rejected",
        "Progressing",
    ]
    assert steps.setbacks.at(time.monotonic())["b"].is_paused
    assert steps.errors == 1
    with pytest.raises(Gone), steps.confine("e"):
        raise Gone


@pytest.mark.parametrize(
    ("error", "problem"),
    [
        (ApiError(403, "forbidden"), Problem("Rejected", "Scaling was rejected: forbidden")),
        (ApiError(500, "etcd"), Problem("ReconcileFailed", "Scaling keeps failing: etcd")),
        (TimeoutError(), Problem("ReconcileFailed", "Scaling keeps failing: TimeoutError")),
        (KeyError("spec"), Problem("ReconcileFailed", "Scaling keeps failing: KeyError: 'spec'")),
    ],
)
def test_the_status_names_the_step_and_the_cause(error, problem):
    assert problem_of("Scaling", error) == problem


def test_an_error_is_tried_again_ever_more_slowly_and_shows_once_it_has_lasted():
    setbacks, now, tries = Setbacks(), 0, []
    while now < 120:
        setbacks.note_failure("step", FAILED, now)
        tries.append((now, setbacks.retry_at - now, problems(setbacks) == [FAILED]))
        assert not setbacks.is_due("step", now)
        now = setbacks.retry_at
    _, pauses, _ = zip(*tries, strict=True)
    assert (pauses[0], round(pauses[-1])) == (0.1, 15)
    assert all(shows == (at >= 5) for at, _, shows in tries)
    setbacks.note_success("step")
    assert (problems(setbacks), setbacks.retry_at) == ([], math.inf)


def test_a_refusal_shows_at_once_and_goes_with_a_step_that_is_no_longer_taken():
    setbacks = Setbacks()
    setbacks.note_failure("step", REJECTED, 0)
    setbacks.keep_only({"step"})
    assert problems(setbacks) == [REJECTED]
    setbacks.keep_only({"other"})
    assert problems(setbacks) == []


def test_one_failed_reading_does_not_count_however_long_it_took():
    readings, good, failed = Readings(), reading(resource().spec), FailedReading("TimerUnreachable", "")
    seen = []
    for at, each in [
        (0, good),
        (9, failed),
        (10, good),
        (11, failed),
        (12, failed),
        (15, failed),
        (16, good),
    ]:
        readings.add(each, at)
        seen.append(type(readings.current))
    assert seen == [type(good)] * 5 + [FailedReading, type(good)]


@pytest.mark.parametrize(
    ("seconds_each", "said"), [(1, "{} s if the timer refuses"), (TIMEOUT_SECONDS, "{} s if it hangs")]
)
def test_the_manual_says_how_soon_failed_readings_count(seconds_each, said):
    readings, now = Readings(), 0
    while readings.current is None:
        now += seconds_each
        readings.add(FailedReading("TimerUnreachable", ""), now)
    assert said.format(now) in (manual.ROOT / "docs/reference/scaling.md").read_text()


def test_a_step_that_hangs_before_it_is_refused_takes_a_sixth_of_the_time():
    setbacks = Setbacks()
    setbacks.note_failure("step", REJECTED, 10, took=10)
    assert setbacks.retry_at == 60
