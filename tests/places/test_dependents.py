"""A child runs once its parents have, and one that never can is in plain sight."""

import os
import pty
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from places import app
from rq_delayed import DelayedQueue
from support import jobs
from support.waiting import wait_for

DAY = timedelta(days=1)
ENDINGS = {
    "cancel": ("cancel", "--queue", "parents"),
    "delete": ("delete", "--queue", "parents", "--state", "waiting"),
    "empty": ("empty", "parents"),
}


@pytest.fixture
def parents(rig):
    return DelayedQueue("parents", connection=rig.redis)


@pytest.mark.parametrize("method", ["enqueue_in", "enqueue_at"])
def test_a_job_that_is_due_still_waits_for_its_parent(rig, queue, journal, parents, method):
    parent = parents.enqueue(jobs.note, "parent")
    due = timedelta(milliseconds=1) if method == "enqueue_in" else datetime.now(UTC)
    child = getattr(queue, method)(due, jobs.note, "child", depends_on=parent)
    rig.worker("--with-timer")
    rig.wait_status("finished", queue.enqueue_in(timedelta(milliseconds=2), jobs.note, "due later"))

    rig.burst("parents")

    rig.wait_status("finished", child)
    assert journal.names("start") == ["due later", "parent", "child"]


def test_a_job_whose_parent_has_finished_still_waits_for_its_time(rig, queue, journal):
    parent, due = queue.enqueue(jobs.note, "parent"), datetime.now(UTC) + DAY
    child = queue.enqueue_at(due, jobs.note, "child", depends_on=parent)
    assert child.get_status() == "deferred"

    rig.burst("--with-timer")

    assert (journal.names("start"), child.get_status()) == (["parent"], "scheduled")
    assert rig.redis.zscore("rq:scheduled:default", child.id) == pytest.approx(due.timestamp(), abs=0.002)


@pytest.mark.parametrize("requeue", ["ours", "rq's"])
def test_a_child_runs_if_its_requeued_parent_finishes_after_the_failure_would_have_expired(
    rig, queue, journal, parents, run, requeue
):
    parent = parents.enqueue(app.fail_once_then_wait, "parent", failure_ttl=600)
    child = queue.enqueue(jobs.note, "child", depends_on=parent)
    rig.burst("parents")
    assert parent.get_status() == "failed"
    if requeue == "ours":
        run("requeue", parent.id)
    else:
        parents.failed_job_registry.requeue(parent.id)
    rig.worker("parents", "default")
    rig.wait_status("started", parent)
    if rig.redis.ttl(parent.dependents_key) >= 0:  # as if that time had passed
        rig.redis.delete(parent.dependents_key)

    journal.open()

    rig.wait_status("finished", parent, child)


@pytest.mark.parametrize("ending", ["delete", "empty"])
def test_a_child_does_not_run_after_a_parent_that_has_not_run_is_deleted(
    rig, queue, journal, parents, run, ending
):
    deleted, other = parents.enqueue(jobs.note, "deleted"), queue.enqueue(jobs.note, "other")
    child = queue.enqueue(jobs.note, "child", depends_on=[deleted, other])

    run(*(("delete", deleted.id) if ending == "delete" else ENDINGS[ending]), "--yes")
    rig.burst("--with-timer")

    assert (journal.names("start"), child.get_status()) == (["other"], "deferred")


def test_a_child_does_not_run_after_the_failure_of_one_parent_has_expired(rig, queue, journal, parents):
    failing, other = parents.enqueue(jobs.fail, "failing", failure_ttl=1), queue.enqueue(jobs.note, "other")
    child = queue.enqueue(jobs.note, "child", depends_on=[failing, other])
    rig.burst("parents")
    wait_for(lambda: not rig.redis.exists(failing.key))

    rig.burst("--with-timer")

    assert (journal.names("start"), child.get_status()) == (["failing", "other"], "deferred")


@pytest.fixture
def family(rig, queue, parents):
    """A parent that would fail, its three children, and a child of another job."""
    parent = parents.enqueue(jobs.fail, "parent", failure_ttl=1)
    children = [queue.enqueue(jobs.note, "child", depends_on=parent) for _ in range(3)]
    hopeful = queue.enqueue(jobs.note, "hopeful", depends_on=queue.enqueue_in(DAY, jobs.note, "tomorrow"))
    return parent, children, hopeful


def says_three_are_stranded(text):
    return "was canceled or is gone: 3 jobs" in text


@pytest.mark.parametrize("ending", [*ENDINGS, "rq's cancel", "rq's delete", "its failure expires"])
def test_stranded_children_are_counted_and_listed_and_one_command_cancels_them(
    rig, family, run, listed, ending
):
    parent, children, hopeful = family
    if ending in ENDINGS:
        run(*ENDINGS[ending], "--yes")
    elif ending == "its failure expires":
        rig.burst("parents")
        wait_for(lambda: not rig.redis.exists(parent.key))
    else:
        getattr(parent, ending.removeprefix("rq's "))()

    assert says_three_are_stranded(run("info"))
    stranded = "--state", "deferred", "--stranded"
    assert listed(*stranded) == sorted(("deferred", child.id) for child in children)
    run("cancel", *stranded, "--yes")
    assert [job.get_status() for job in (*children, hopeful)] == [*["canceled"] * 3, "deferred"]
    assert not says_three_are_stranded(run("info"))


def test_the_console_counts_stranded_children(queue, family, console):
    queue.cancel(family[0])
    page = console.request("GET", "/").text
    assert says_three_are_stranded(" ".join(re.sub("<[^>]*>", " ", page).split()))


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_question_names_the_children_that_would_be_stranded(rig, family, ending):
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal) as stdin:
        keys.write(b"n\n")
        line = [sys.executable, "-m", "rq_delayed", *ENDINGS[ending]]
        asked = subprocess.run(line, env=os.environ | rig.env, stdin=stdin, capture_output=True, text=True)

    assert "[y/N]" in asked.stderr
    assert re.search(r"\b3\b[^.\n]*(depend|strand)|strand[^.\n]*\b3\b", asked.stderr), asked.stderr
    assert family[0].get_status() == "queued"


def test_a_deferred_job_that_is_rescheduled_is_said_to_wait_for_its_parents(queue, parents, run):
    child = queue.enqueue(jobs.note, "child", depends_on=parents.enqueue(jobs.note, "parent"))

    assert "once its parents have finished" in run("reschedule", child.id, "--in", "1s")
