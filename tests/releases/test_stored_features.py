"""One version stores what flow control, checkpoints, trials and triage need, and another goes on from it."""

import json

import pytest
from rq import Retry
from rq.job import Job

from releases.steps import (
    OURS,
    SUCCESSIONS,
    from_operator,
    json_of,
    load,
    narrowed,
    output,
    with_queue,
)
from support import jobs
from support.timers import RUN_OPTIONS
from support.waiting import wait_for

# 7232aaa has none of these features.
pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize(("first", "second"), SUCCESSIONS[1:], ids=str),
]


def assert_agree(one, other):
    """In the fields that both versions report. test_surface.py sees to it that none goes."""
    assert narrowed(one, other) == narrowed(other, one)


def flow_of(timer):
    return load(timer)["queues"]["default"]["flow"] or {}


def test_rules_hold_and_each_keys_jobs_keep_their_order(rig, queue, journal, first, second):
    rules = [{"name": "default", "concurrency": 5, "perKey": {"concurrency": 1, "rate": "500/s"}}]
    of_resource = {"RQ_DELAYED_QUEUES_JSON": json.dumps(rules), "RQ_DELAYED_QUEUES_GENERATION": "1"}
    timer = first.timer(rig, "default", env=of_resource, http=True)
    with_queue(
        rig,
        first,
        """
        queue.pause()
        queue.limit(rate="1000/s")
        queue.limit(concurrency=2, key="b")
        for name in "a0", "a1", "a2", "b0", "b1", "b2":
            queue.with_key(name[0]).enqueue("support.jobs.gated", name, job_id=name)
        """,
    )
    wait_for(
        lambda: not rig.redis.exists(queue.key) and flow_of(timer).get("concurrency") == 5
    )  # sorted into lanes
    flow, listed = flow_of(timer), json_of(rig, first, "jobs")
    stated = {"pausedBy": ["hand"], "byHand": ["rate"], "keyRate": "500/s", "keys": 2, "keysWithOwnLimits": 1}
    assert (narrowed(flow, stated), len(listed["jobs"])) == (stated, 6)
    timer.kill()

    timer = second.timer(rig, "default", http=True)
    assert_agree(flow_of(timer), flow)
    assert_agree(json_of(rig, second, "jobs"), listed)

    second.worker(rig, "--concurrency", 6)
    output(second.command(rig, "resume", "default"))
    journal.wait("start", count=3)
    wait_for(lambda: flow_of(timer)["heldBy"] == "keys")
    assert sorted(journal.names("start")) == ["a0", "b0", "b1"]
    journal.open()
    journal.wait("end", count=6)
    assert [name for name in journal.names("start") if name[0] == "a"] == ["a0", "a1", "a2"]


def test_a_dead_workers_slot_is_freed_and_its_job_keeps_its_place(rig, queue, journal, first, second):
    with_queue(
        rig,
        first,
        """
        queue.limit(concurrency=1, per_key=True)
        for name in "ab":
            queue.with_key("k").enqueue("support.jobs.gated", name)
        """,
    )
    second.timer(rig, "default")
    worker = first.worker(rig)
    journal.wait("start")
    worker.kill()
    journal.open()

    second.worker(rig, "--concurrency", 2)

    journal.wait("end", count=2)
    assert journal.names("start") == ["a", "a", "b"]


def test_a_debounced_call_is_replaced_and_keeps_its_deadline(rig, queue, first, second):
    call = "queue.debounce('n', timedelta(hours={}), 'support.jobs.note', {!r}, max_wait=timedelta(hours=2))"
    with_queue(rig, first, call.format(1, "early"))
    [(job_id, due)] = rig.redis.zrange("rq:scheduled:default", 0, -1, withscores=True)

    with_queue(rig, second, call.format(5, "late"))

    scheduled = rig.redis.zrange("rq:scheduled:default", 0, -1, withscores=True)
    assert scheduled == [(job_id, pytest.approx(due + 3600, abs=0.01))]
    assert Job.fetch(job_id.decode(), rig.redis).args == ("late",)


def test_a_snooze_still_holds_the_queue_and_its_job_has_its_checkpoint(rig, queue, first, second):
    job = queue.enqueue("flow.app.snooze_once", "a", 3600, "queue")
    output(first.command(rig, "worker", "--burst"))
    behind = queue.enqueue(jobs.note, "behind")

    output(second.command(rig, "worker", "--burst"))
    assert (job.get_status(), behind.get_status()) == ("scheduled", "queued")

    output(second.command(rig, "resume", "default"))
    output(second.command(rig, "reschedule", job.id, "--in", "1s"))
    second.worker(rig, "--with-timer")
    rig.wait_status("finished", job, behind)
    assert job.return_value() == "halfway"


def test_a_job_keeps_its_story_and_goes_on_from_its_checkpoint(rig, queue, journal, first, second):
    job = queue.enqueue("checkpoints.app.checkpoint_between_gates", "a")
    worker = first.worker(rig, "--code-version", "v1")
    wait_for(lambda: rig.redis.hexists(job.key, "dq:v1:checkpoint"))
    worker.interrupt()
    story = json_of(rig, first, "show", job.id)
    assert [each["outcome"] for each in story["attempts"]] == ["handed back"]

    assert_agree(json_of(rig, second, "show", job.id), story)
    journal.open()
    output(second.command(rig, "worker", "--burst"))
    assert [entry.value for entry in journal.entries("resumed")] == [None, "early"]


def test_a_trial_is_counted_on_and_a_job_that_waits_for_code_is_found(rig, queue, first, second):
    (folder := rig.folder / "good").mkdir()
    (folder / "dropped.py").write_text("from support.jobs import note")
    queue.enqueue(jobs.note, "finished")
    queue.enqueue(jobs.fail, "failed")
    waiting = queue.enqueue("dropped.note", "waiting")
    output(first.command(rig, "worker", "--burst", "--code-version", "v2", "--trial-failures", 3))
    timer = first.timer(rig, "default", http=True)
    counted = load(timer)["versions"]["v2"]
    assert [counted[name] for name in ("finished", "failed", "missing")] == [1, 1, 1]
    timer.kill()

    timer = second.timer(rig, "default", http=True)
    recounted = load(timer)["versions"]["v2"]
    assert [each.pop("error")[:10] for each in (counted, recounted)] == ["ValueError"] * 2
    assert_agree(recounted, counted)
    second.worker(rig, "--code-version", "v1", "--path", folder)

    rig.wait_status("finished", waiting)
    totals = load(timer)["versions"]["v2"]
    assert [totals[name] for name in ("failed", "unimportable", "missing")] == [2, 1, 0]


def test_failures_stay_in_their_groups_and_new_ones_join_them(rig, queue, first, second):
    early = queue.enqueue(jobs.fail, "a", retry=Retry(1))
    other = queue.enqueue("math.sqrt", -1)
    output(first.command(rig, "worker", "--burst", "--code-version", "v1"))
    groups, story = json_of(rig, first, "errors"), json_of(rig, first, "show", early.id)
    assert (len(groups["groups"]), groups["lacks"], len(story["attempts"])) == (2, 0, 2)
    del story["expires_in"]

    # No timer runs, so nothing has made the index anew.
    assert_agree(json_of(rig, second, "errors"), groups)
    assert_agree(json_of(rig, second, "show", early.id), story)
    late = queue.enqueue(jobs.fail, "a")
    output(second.command(rig, "worker", "--burst", "--code-version", "v2"))
    larger, smaller = json_of(rig, second, "errors")["groups"]
    assert {larger["id"], smaller["id"]} == {each["id"] for each in groups["groups"]}

    output(second.command(rig, "requeue", "--group", larger["id"], "--version", "v1", "--yes"))
    assert [job.get_status() for job in (early, late, other)] == ["queued", "failed", "failed"]


def test_a_schedule_with_every_option_goes_on_from_its_cursor(rig, queue, first, second):
    yearly = {"name": "yearly", "every": "52w", "func": "a.b", "startingDeadlineSeconds": 10**8}
    env, states = from_operator([yearly | RUN_OPTIONS]), f"{OURS}schedules:default"
    timer = first.timer(rig, env=env)
    state = json.loads(wait_for(lambda: rig.redis.hget(states, "yearly")))
    timer.kill()
    rig.redis.hset(states, "yearly", json.dumps(state | {"cursor": state["cursor"] - 10**11}))

    second.timer(rig, env=env)

    [job] = wait_for(lambda: queue.jobs)
    assert (job.retries_left, job.description) == (2, RUN_OPTIONS["description"])
