"""A process for each job, and processes that are replaced for other reasons."""

import json
import os
import resource
import signal
import sys
from pathlib import Path

import pytest
from rq import Worker
from rq.command import send_shutdown_command, send_stop_job_command

from support import jobs
from support.proxy import Proxy
from support.waiting import wait_for

APP = "processes.app"
EACH = ("--max-jobs-per-process", 1)


def loads(worker):
    return worker.get("/load")[1]["workers"]


def test_a_process_for_each_job_is_one_steady_worker(rig, queue, journal):
    worker = rig.worker(*EACH, "--with-timer", http=True)
    (registered,) = Worker.all(rig.redis)
    enqueued = [queue.enqueue(jobs.sleep_async, "job", 0.02) for _ in range(20)]
    failing = queue.enqueue(jobs.fail, "job")
    seen = set()
    wait_for(lambda: seen.add(frozenset(rig.redis.smembers("rq:workers"))) or failing.is_failed)

    assert seen == {frozenset([registered.key.encode()])}
    assert len({entry.pid for entry in journal.entries("start")}) == 21
    registered.refresh()
    assert (registered.successful_job_count, registered.failed_job_count) == (20, 1)
    assert registered.pid == worker.pid
    assert {job.latest_result().worker_name for job in enqueued} == {registered.name}
    (load,) = loads(worker)
    assert load["busySeconds"] >= 20 * 0.02
    worker.stop()
    assert not rig.leftovers()


def test_the_next_process_is_forked_while_a_job_runs(rig, queue, journal):
    worker = rig.worker(*EACH)
    queue.enqueue(jobs.gated, "first")
    queue.enqueue(jobs.note, "second")
    journal.wait("start", "first")
    wait_for(lambda: len(worker.family()) == 6)
    forked = worker.family()
    journal.open()
    assert journal.wait("start", "second")[0].pid in forked


def test_the_worker_outlasts_a_crash_a_stop_and_a_dead_spare(rig, queue, journal):
    worker = rig.worker(*EACH, "--name", "steady", "--max-crashes", 1)
    birth = Worker.all(rig.redis)[0].birth_date
    rig.wait_status("failed", queue.enqueue(jobs.segfault, "crash"))
    running = queue.enqueue(jobs.gated, "stopped")
    (started,) = journal.wait("start", "stopped")
    wait_for(lambda: len(worker.family()) == 6)
    (spare,) = set(worker.family()[4:]) - {started.pid}
    os.kill(spare, signal.SIGKILL)
    wait_for(lambda: spare not in worker.family())
    send_stop_job_command(rig.redis, running.id)
    rig.wait_status("stopped", running)
    rig.wait_status("finished", queue.enqueue(jobs.note, "after"))

    assert [(each.name, each.birth_date) for each in Worker.all(rig.redis)] == [("steady", birth)]
    send_shutdown_command(rig.redis, "steady")
    assert worker.exit_code() == 0


def test_round_robin_goes_on_from_process_to_process(rig, journal):
    for name in "aaabbb":
        rig.stock_queue(name).enqueue(jobs.note, name)
    rig.burst("a", "b", "--dequeue-strategy", "round_robin", *EACH)
    assert "".join(journal.names("start")) == "ababab"


def test_a_worker_gets_its_name_back_after_redis_has_lost_its_data(rig, queue, journal):
    worker = rig.worker(*EACH, "--name", "steady")
    queue.enqueue(jobs.gated, "long")
    journal.wait("start")
    rig.redis.flushall()
    worker.wait_for_log("Redis has lost its data")
    wait_for(lambda: Worker.all(rig.redis))
    journal.open()

    def is_named_after_a_job():
        rig.wait_status("finished", queue.enqueue(jobs.note, "job"))
        return rig.redis.sismember("rq:workers", "rq:worker:steady")

    wait_for(is_named_after_a_job)


def test_a_process_reports_only_the_slots_that_it_can_use(rig):
    worker = rig.worker(*EACH, "--concurrency", 8, "--with-timer", http=True)
    assert [load["slots"] for load in loads(worker)] == [1]
    assert "can't use --concurrency 8: raise --processes" in worker.log


def test_a_process_past_max_memory_is_replaced_once_its_jobs_have_ended(rig, queue, journal):
    worker = rig.worker("--max-memory", "150Mi", "--concurrency", 2, "--with-timer", http=True)
    long = queue.enqueue(jobs.gated, "long")
    rig.wait_status("finished", queue.enqueue(f"{APP}.leak", 150))
    worker.wait_for_log("past --max-memory")
    later = queue.enqueue(jobs.note, "later")

    wait_for(lambda: "limit of jobs or memory" in loads(worker)[0]["problem"])
    worker.wait_for_log("waits for its last jobs")
    info = rig.command("info", "--json")
    assert info.exit_code() == 0
    assert "waits for its last jobs" in str(json.loads(info.log)["concerns"])
    assert later.get_status() == "queued"

    journal.open()
    rig.wait_status("finished", long, later)
    pids = {entry.name: entry.pid for entry in journal.entries("start")}
    assert journal.names("start").count("long") == 1
    assert pids["long"] == pids["leak"] != pids["later"]
    wait_for(lambda: not loads(worker)[0]["problem"])


def test_a_max_memory_below_the_apps_own_size_is_refused(rig, queue):
    job = queue.enqueue(jobs.note, "job")
    worker = rig.command("worker", "--max-memory", "16Mi")
    assert worker.exit_code() == 1
    assert "--max-memory is 16Mi, but a job process takes" in worker.log
    assert job.get_status() == "queued"


def test_free_slots_keep_working_however_many_processes_wait_for_a_long_job(rig, queue, journal):
    worker = rig.worker("--concurrency", 8, "--stop-timeout", 0.1, "--with-timer", http=True)
    long = []
    for number in range(6):
        long.append(queue.enqueue(jobs.gated, f"long-{number}"))
        rig.wait_status("failed", queue.enqueue(jobs.sleep_in_c, "hung", job_timeout=1))
    rig.wait_status("finished", queue.enqueue(jobs.note, "short"))
    wait_for(lambda: sum("has been replaced" in load["problem"] for load in loads(worker)) == 6)

    long += [queue.enqueue(jobs.gated, f"more-{number}") for number in range(3)]
    rig.wait_status("started", *long[:8])
    rig.wait_for_renewal()
    assert queue.count == 1  # the replaced processes' jobs count towards --concurrency
    journal.open("long-0")
    rig.wait_status("started", long[8])
    journal.open()
    rig.wait_status("finished", *long)


def test_a_job_that_a_process_claims_as_it_closes_does_not_wait_for_the_next_process(rig, queue, journal):
    def close_during_the_claim(reply):
        if b"in-flight" in reply and b"created_at" in reply and not journal.is_open("closed"):
            journal.open("closed")
            os.kill(worker.family()[2], signal.SIGTERM)

    with Proxy(rig.server.port, on_reply=close_during_the_claim) as proxy:
        worker = rig.worker("--lifespan", f"{APP}:hangs_at_gate", "--url", proxy.url)
        journal.open("hang")
        job = queue.enqueue(jobs.note, "job", job_id="in-flight")
        wait_for(lambda: not journal.is_open("hang"))
        assert job.get_status() == "queued"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can change the limits of another process")
def test_a_supervisor_that_can_start_no_thread_keeps_its_jobs(rig, queue, journal):
    worker = rig.worker("--concurrency", 2, "--stop-timeout", 0.1)
    long = queue.enqueue(jobs.gated, "long")
    size = int(Path(f"/proc/{worker.pid}/statm").read_text().split()[0]) * resource.getpagesize()
    before = resource.prlimit(worker.pid, resource.RLIMIT_AS, (size + 2**21, resource.RLIM_INFINITY))
    hung = queue.enqueue(jobs.sleep_in_c, "hung", job_timeout=1)
    worker.wait_for_log("can't start new thread")
    resource.prlimit(worker.pid, resource.RLIMIT_AS, before)
    rig.wait_status("failed", hung)
    journal.open()
    rig.wait_status("finished", long)
    assert journal.names("start").count("long") == 1
