"""Operations by which a person or the app changes a queue's rules or its jobs."""

import math
from datetime import timedelta

import pytest

from model.jobs import UNENDED, UNSTARTED
from model.walk import DELAYS, KEYS, operation
from rq_delayed import TooLateError


@operation(1)
def pause(walk):
    seconds = walk.random.choice((None, 150))
    walk.note("pause", seconds=seconds)
    walk.driver.ours.pause(seconds)
    walk.model.paused_until = walk.model.now + (seconds or math.inf)


@operation(2, is_core=True)
def resume(walk):
    walk.note("resume")
    walk.driver.ours.resume()
    walk.model.paused_until = 0
    for job in walk.model.jobs.values():
        job.hold = None


@operation(3)
def limit(walk):
    scope = walk.random.choice(("queue", "each key", "each key", *KEYS))
    kind, value = walk.random.choice((("concurrency", 1), ("concurrency", 2), ("rate", "1/m")))
    walk.note("limit", scope, kind, value)
    walk.driver.ours.limit(**{kind: value}, key=scope if scope in KEYS else None, per_key=scope == "each key")
    walk.model.limits[kind, scope] = value


@operation(1)
def clear_limits(walk):
    walk.note("clear_limits")
    walk.driver.ours.clear_limits()
    walk.model.limits, walk.model.rate_spent = {}, set()


@operation(2)
def cancel(walk):
    if not (job := walk.pick(*UNENDED, "finished", "failed")):
        return
    walk.note("cancel", job.id, job.state)
    if job.state in UNSTARTED:
        walk.driver.ours.cancel(job.id)
    else:
        with pytest.raises(TooLateError):
            walk.driver.ours.cancel(job.id)
        if job.state != "running":
            return
        walk.driver.change("cancel", "running", job.id)
    walk.model.withdraw(job, "cancel", is_ours=True)


@operation(2)
def delete(walk):
    if job := walk.pick(*UNSTARTED, "finished", "failed", "canceled"):
        walk.note("delete", job.id, job.state)
        walk.driver.change("delete", job.state, job.id)
        walk.model.withdraw(job, "delete", is_ours=True)


@operation(1)
def withdraw_all(walk, action=None, state=None):
    action, state = action or walk.random.choice(("cancel", "delete")), state or walk.random.choice(UNSTARTED)
    walk.note(action, "all", state)
    walk.driver.change(action, state)
    for job in walk.model.having(state):
        walk.model.withdraw(job, action, is_ours=True)


@operation(2)
def stop(walk):
    """The worker hears of it when the attempt ends, unless it crashes first."""
    if job := walk.pick("running"):
        walk.note("stop", job.id)
        walk.driver.change("stop", "running", job.id)
        for attempt in walk.model.attempts:
            attempt.must_stop |= attempt.job is job


@operation(3)
def requeue(walk):
    if job := walk.pick("failed"):
        walk.note("requeue", job.id)
        walk.driver.change("requeue", "failed", job.id)
        walk.model.queue(job)


@operation(3)
def reschedule(walk):
    states = (*UNENDED, "failed") if "delayed_children" in walk.features else (*UNENDED[1:], "failed")
    if not (job := walk.pick(*states)):
        return
    delay = walk.random.choice((-50, *DELAYS))
    walk.note("reschedule", job.id, job.state, delay=delay)
    if job.state not in UNSTARTED:
        with pytest.raises(TooLateError):
            walk.driver.ours.reschedule(job.id, timedelta(seconds=delay))
        return
    walk.driver.ours.reschedule(job.id, timedelta(seconds=delay))
    if job.state == "deferred":
        job.due = walk.model.now + delay
    else:
        walk.model.schedule(job, walk.model.now + delay)


@operation(1)
def run_now(walk):
    if job := walk.pick("scheduled"):
        walk.note("run_now", job.id)
        walk.driver.change("run", "scheduled", job.id)
        kept_its_turn = job.keeps_turn
        walk.model.queue(job)
        if kept_its_turn:  # nothing says whether it still does
            job.turn = None
            walk.read_expiry(job)
