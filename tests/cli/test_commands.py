import json
import signal
from datetime import UTC, datetime, timedelta

import pytest
from rq import Callback
from rq.suspension import suspend

from support import jobs
from support.servers import free_port
from support.waiting import wait_for

HOUR = timedelta(hours=1)


@pytest.fixture
def run(rig):
    def run(*args, code=0, env=None):
        process = rig.command(*args, env={"TZ": "Europe/Berlin"} | (env or {}))
        assert process.exit_code() == code
        return process.log

    return run


def test_enqueue_prints_the_id_and_the_due_time_as_understood(run, queue):
    output = run("enqueue", "support.jobs.note", "--at", "2031-07-05 09:00:00.250", "--job-id", "local")
    assert output.startswith("local is due on default at 2031-07-05T09:00:00.250+02:00 (in ")
    due = queue.scheduled_job_registry.get_scheduled_time("local")
    assert due == datetime(2031, 7, 5, 7, 0, 0, 250_000, UTC)


def test_an_enqueued_job_takes_rqs_argument_syntax_and_runs(run, rig, queue):
    job_id = run(
        "enqueue", "builtins.dict", ':[["a", 1]]', "b=$(x) é", "c%=(1, 2)", "--in", "0", "--quiet"
    ).strip()
    rig.burst("--with-timer")
    assert queue.fetch_job(job_id).return_value() == {"a": 1, "b": "$(x) é", "c": (1, 2)}


def test_info_shows_everything_and_warns_until_a_timer_and_a_worker_run(run, rig, queue, journal):
    queue.enqueue(jobs.gated, "running")
    queue.enqueue_in(-HOUR, jobs.note, "overdue")
    queue.enqueue_in(HOUR, jobs.note, "next", job_id="next")
    text = run("info")
    assert "No worker or timer serves the queue 'default': 1 job waiting" in text
    assert "2 scheduled jobs" in text

    rig.worker("--with-timer", "--name", "ours")
    journal.wait("start")
    wait_for(lambda: queue.count == 1)
    overview = json.loads(run("info", "--json"))

    counts = overview["queues"]["default"]
    assert [counts[state] for state in ("scheduled", "waiting", "running", "failed")] == [1, 1, 1, 0]
    assert overview["workers"] == [{"name": "ours", "state": "busy", "queues": ["default"], "running": 1}]
    assert (overview["nextDue"]["id"], len(overview["timers"]), overview["warnings"]) == ("next", 1, [])


def test_info_watches_until_ctrl_c(rig):
    watcher = rig.command("info", "--watch", "--json").wait_for_log('"warnings": []')
    suspend(rig.redis)
    rig.redis.zadd("rq:scheduler:scheduled_jobs", {"theirs": 1})
    watcher.wait_for_log("rq resume").wait_for_log("rq-scheduler holds jobs").signal(signal.SIGINT)
    assert watcher.exit_code() == 0


def test_jobs_lists_by_state_and_queue_in_pages(run, rig, queue):
    failed = [queue.enqueue(jobs.fail, "a", failure_ttl=ttl).id for ttl in (-1, 100)]
    rig.burst()
    rig.redis.zadd(queue.failed_job_registry.key, {"expired": 1})
    scheduled = [queue.enqueue_in(number * HOUR, jobs.note).id for number in (1, 2, 3)]
    waiting = rig.stock_queue("other").enqueue(jobs.note, description="two\nlines").id

    def ids(*args):
        return [job["id"] for job in json.loads(run("jobs", "--json", *args))["jobs"]]

    everything = [*scheduled, waiting, *failed]
    assert [ids("--page-size", 4, "--page", page) for page in (1, 2, 3)] == [
        everything[:4],
        everything[4:],
        [],
    ]
    assert ids("--state", "failed") == failed
    (_, row, footer) = run("jobs", "--queue", "other").splitlines()
    assert row.split()[:3] + row.split()[4:] == [waiting, "waiting", "other", r"'two\nlines'"]
    assert footer == "Page 1 of 1, 1 job in all"


def test_cancel_takes_waiting_jobs_and_a_running_one_only_with_stop(run, rig, queue, journal):
    running = queue.enqueue(jobs.gated, "running", on_failure=Callback(jobs.on_failure))
    others = [queue.enqueue(jobs.note, "queued"), queue.enqueue_in(HOUR, jobs.note)]
    worker = rig.worker()
    journal.wait("start")
    ids = [job.id for job in [*others, running]]

    assert "is running: add --stop" in run("cancel", *ids, code=1)
    assert queue.count == 1
    run("cancel", "--stop", *ids)

    worker.wait_for_log("a stop command was sent")
    worker.stop()
    assert {job.get_status() for job in [*others, running]} == {"canceled"}
    assert (journal.names("start"), journal.names("end"), rig.leftovers()) == (["running"], [], [])


def test_reschedule_moves_a_job(run, queue):
    job = queue.enqueue_in(HOUR, jobs.note)
    assert "is due at 2031-01-01T00:00:00+00:00" in run("reschedule", job.id, "--at", "2031-01-01T00:00Z")
    assert queue.scheduled_job_registry.get_scheduled_time(job).year == 2031


def test_requeue_takes_one_failed_job_or_all(run, rig, queue):
    failed = [queue.enqueue(jobs.fail_once, str(number)) for number in range(3)]
    rig.burst()
    waits = "Warning: no worker serves the queue default now, so its jobs wait for one\n"
    assert run("requeue", failed[1].id) == f"Requeued 1 job\n{waits}"
    assert run("requeue", "--all", "-y") == f"2 jobs match: 2 failed on default\nRequeued 2 jobs\n{waits}"
    assert (queue.failed_job_registry.count, rig.redis.ttl(failed[0].key)) == (0, -1)
    rig.burst()
    assert [job.return_value() for job in failed] == ["0", "1", "2"]


MISTAKES = [
    ("enqueue a.b --in soon", "'soon' is not a duration"),
    ("enqueue a.b --at 05/01/2027", "is not a time"),
    ("enqueue a.b --at 2027-10-31T02:30", "skipped or repeated when the clocks change"),
    ("enqueue a.b --at 2027-03-28T02:30", "skipped or repeated when the clocks change"),
    ("enqueue a.b --in 1 --at 2027-01-01", "not both"),
    ("enqueue a.b :{broken", "JSON"),
    ("enqueue a.b @missing.txt", "missing.txt"),
    ("enqueue a.b %{1} --serializer json", "not JSON serializable"),
    ("enqueue a.b --job-id a:b", "contain"),
    ("enqueue a.b --job-id queued", "there is a job 'queued' already"),
    ("enqueue jobs.py:run", "not a dotted path"),
    ("cancel nobody", "there is no job 'nobody'"),
    ("reschedule queued", "--in or --at"),
    ("requeue queued", "has not failed: it is waiting"),
    ("jobs --state late", "'late' is not one of"),
    ("info --url redis://127.0.0.1:{closed}", "can't use Redis"),
    ("info --config nowhere", "can't load --config nowhere"),
    ("timer --schedules missing.yaml", "can't read missing.yaml"),
    ("run report", "no schedule is named 'report'"),
    ("worker --schedules s.yaml", "--schedules needs --with-timer"),
    ("worker --concurrency 0", "--concurrency"),
    ("worker --grace-period nan", "--grace-period"),
    ("worker --preload nowhere", "can't load --preload nowhere: ModuleNotFoundError"),
    ("worker --worker-class builtins.int", "not a subclass of RQ's"),
    ("wroker", "No such command"),
]


@pytest.mark.parametrize(("line", "cause"), MISTAKES, ids=[line for line, _ in MISTAKES])
def test_a_mistake_gets_one_line_that_names_the_cause(rig, queue, line, cause):
    queue.enqueue(jobs.note, job_id="queued")
    process = rig.command(*line.replace("{closed}", str(free_port())).split(), env={"TZ": "Europe/Berlin"})
    assert process.exit_code() != 0
    (message,) = process.log.splitlines()
    assert cause in message
    assert (queue.job_ids, queue.scheduled_job_registry.count) == (["queued"], 0)
