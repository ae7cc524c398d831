"""The rules with real workers, timers and commands."""

import json
from datetime import timedelta

import pytest

from flow import app
from support import jobs
from support.flow import flow_records, most_in_a_window
from support.waiting import wait_for


def said(rig, *args, code=0, **options):
    command = rig.command(*args, **options)
    assert command.exit_code() == code, command.log
    return command.log


def test_several_workers_keep_one_rate_for_a_stock_producers_jobs(rig, queue, journal):
    queue.limit(rate="20/s")
    rig.worker("--processes", 3, "--concurrency", 4)
    for number in range(50):
        rig.stock_queue().enqueue(app.stamp, str(number))
    starts = journal.wait("start", count=50)
    assert most_in_a_window([entry.claimed for entry in starts], 1) <= 20


def test_a_burst_sees_a_rate_through_but_leaves_a_paused_queue(rig, queue):
    queue.limit(rate="10/s")
    paced = [queue.enqueue(app.stamp, str(number)) for number in range(4)]
    held = rig.stock_queue("mail").enqueue(app.stamp, "held")
    assert "Warning: no worker or timer serves the queue 'mail'" in said(rig, "pause", "mail")
    assert "Leaving any jobs on ['mail']" in rig.burst("default", "mail").log
    assert [job.get_status() for job in (*paced, held)] == ["finished"] * 4 + ["queued"]


@pytest.mark.parametrize("more_queues", [0, 9])
def test_a_held_queue_wakes_no_worker_and_resuming_it_does(rig, queue, more_queues):
    def turns():
        return rig.redis.hget(
            f"rq:dq:v1:lease:{rig.redis.zrange('rq:dq:v1:leases', 0, 0)[0].decode()}", "turn"
        )

    queue.pause()
    rig.worker("default", *(f"other-{number}" for number in range(more_queues)))
    wait_for(lambda: rig.redis.keys("rq:dq:v1:watcher:*"))
    seen, held = set(), []
    for number in range(100):
        held.append(queue.enqueue(jobs.identity, number))
        seen.add(turns())
    assert len(seen) < 20
    assert {job.get_status() for job in held} == {"queued"}
    assert said(rig, "resume", "default") == "default: no rules\n"
    rig.wait_status("finished", *held)


def test_jobs_of_one_key_wait_for_each_other_over_all_workers_and_others_do_not(rig, queue, journal):
    said(rig, "limit", "default", "--per-key", "--concurrency", 1)
    rig.worker("--processes", 3)
    for name in ("a1", "a2", "b1"):
        queue.with_key(name[0]).enqueue(jobs.gated, name)
    journal.wait("start", count=2)
    assert sorted(journal.names("start")) == ["a1", "b1"]
    journal.open("a1")
    journal.wait("start", "a2")


def test_a_timer_copies_the_resources_rules_and_the_commands_show_them(rig, queue):
    stated = [{"name": "default", "paused": True, "rate": "10/s", "perKey": {"concurrency": 1}, "new": 1}]
    timer = rig.timer("default", env={"RQ_DELAYED_QUEUES_JSON": json.dumps(stated)}, http=True)
    held = [queue.with_key(key).enqueue(jobs.identity, key) for key in "aba"]
    wait_for(lambda: queue.connection.llen(queue.key) == 0)
    assert said(rig, "limit", "default", "--rate", "none", "--concurrency", 5) == (
        "default: paused by the resource; rate unlimited (by hand); concurrency 5 (by hand); "
        "each key's concurrency 1; jobs wait under 2 keys\n"
    )
    assert said(rig, "limit", "default", "--key", "a", "--rate", "6/min").endswith("  key a: rate 6/m\n")
    assert "set its `paused` to false there" in said(rig, "resume", "default", code=1)
    assert "Queue default: paused by the resource" in said(rig, "info")
    assert timer.get("/load")[1]["queues"]["default"]["flow"]["heldBy"] == "paused"

    def page(number):
        listed = json.loads(said(rig, "jobs", "--json", "--page-size", 2, "--page", number))
        return [job["id"] for job in listed["jobs"]]

    assert page(1) + page(2) == [held[0].id, held[2].id, held[1].id]
    said(rig, "cancel", held[1].id)
    assert not [name for name in flow_records(rig.redis) if name.endswith(":b")]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["limit", "q", "--rate", "10"], "like 10/s"),
        (["limit", "q", "--concurrency", "many"], "concurrency is a whole number"),
        (["limit", "q", "--clear", "--rate", "1/s"], "--clear can be combined only with"),
        (["pause", "q", "--for", "0"], "--for must be more than 0"),
    ],
)
def test_a_mistake_on_the_command_line_is_one_line_and_changes_nothing(rig, args, message):
    [line] = said(rig, *args, code=2).splitlines()
    assert (message in line, rig.redis.keys()) == (True, [])


def test_going_back_to_rq_runs_every_held_keyed_and_debounced_job(rig, queue):
    queue.pause()
    worker = rig.worker("--with-timer")
    held = [
        queue.enqueue(jobs.identity, 0),
        *(queue.with_key(n % 2).enqueue(jobs.identity, n) for n in range(4)),
    ]
    wait_for(lambda: queue.connection.llen(queue.key) == 0)
    assert "stop rq-delayed's workers first" in said(rig, "release", code=1)
    worker.stop()
    held.append(queue.with_key("k").debounce("name", timedelta(0), jobs.identity, 9))

    assert said(rig, "release") == "Released 5 jobs\n"
    rig.stock("worker", "--with-scheduler", "--worker-class", "rq.SimpleWorker")
    rig.wait_status("finished", *held)
    assert "is stock RQ" in said(rig, "limit", "default")


def test_in_a_rollback_the_last_worker_that_knows_lanes_leaves_no_job_in_them(rig, queue):
    queue.pause()
    worker = rig.worker("--with-timer")
    held = [queue.with_key(number % 2).enqueue(jobs.identity, number) for number in range(4)]
    wait_for(lambda: queue.connection.llen(queue.key) == 0)
    rig.stock("worker", "--worker-class", "rq.SimpleWorker")
    wait_for(lambda: rig.redis.scard("rq:workers:default") == 2)
    worker.stop()
    rig.wait_status("finished", *held)


def test_resuming_a_misspelt_queue_warns_and_stores_nothing(rig):
    assert "the queue 'mial' was not paused" in said(rig, "resume", "mial")
    assert rig.redis.smembers("rq:queues") == set()


def test_a_manifests_rules_are_not_ignored_in_silence(rig, tmp_path):
    manifest = tmp_path / "shop.yaml"
    manifest.write_text("kind: DelayedQueue\nspec: {queues: [{name: default, rate: 1/s}]}")
    rig.timer("--schedules", manifest).wait_for_log("spec.queues takes effect only under the operator")
