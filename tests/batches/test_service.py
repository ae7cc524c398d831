"""Batches under real workers and timers, ours and RQ's, and on the command line."""

import os
import pty
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from rq import Retry

from batches import app
from rq_delayed.logs.outages import Trouble
from rq_delayed.store import scripts
from rq_delayed.store.batches.batches import sweep_all
from rq_delayed.store.session import Session
from support import jobs
from support.waiting import wait_for


def with_callbacks(queue, **options):
    summary = queue.prepare_data(app.summary)
    return queue.batch(on_complete=summary, on_success=summary, **options)


@pytest.mark.parametrize("flags", [[], ["--concurrency", 8]], ids=["a process each", "lasting"])
def test_a_burst_runs_members_that_add_members_and_then_the_callbacks(rig, queue, flags):
    with with_callbacks(queue) as batch:
        batch.enqueue(app.split, 4)
    rig.burst(*flags)
    assert queue.result(batch.status().on_success_job_id, 0)[2]["finished"] == 31


def test_a_member_that_gives_its_id_to_a_job_outside_the_batch_counts_by_its_own_run(rig, queue):
    with queue.batch() as batch:
        batch.enqueue(app.member, "rebook")
    rig.burst()
    assert (batch.state, rig.stock_queue("later").count) == ("finished", 1)


def test_a_timer_sees_what_a_stock_worker_has_done_also_after_rqs_own_requeue(rig, queue):
    with with_callbacks(queue, callback_queue="mail") as batch:
        batch.enqueue(app.split, 1)
        failing = batch.enqueue(app.member, "fail")
    rig.timer("other")

    rig.stock("worker", "--burst").wait_for_stock_sign_off()
    wait_for(lambda: batch.state == "failed")
    failing.requeue()
    rig.stock("worker", "--burst").wait_for_stock_sign_off()

    wait_for(lambda: batch.state == "finished")
    assert (batch.counts.finished, rig.stock_queue("mail").count) == (4, 2)


def test_a_producer_that_is_killed_inside_the_block_fires_nothing(rig, queue, journal, monkeypatch):
    producer = rig.python("-c", "from batches.app import *; produce_until_killed()")
    batch = queue.fetch_batch(journal.wait("open")[0].name)
    producer.kill()
    rig.burst()
    assert (batch.state, batch.counts.finished) == ("open", 1)

    monkeypatch.setattr(scripts, "test_clock", (int(time.time()) + 31, 0))
    assert batch.state == "abandoned"
    monkeypatch.setattr(scripts, "test_clock", (int(time.time()) + 92, 0))
    sweep_all(Session(rig.redis, Trouble()))

    assert (rig.redis.keys("*batch*"), queue.count, len(rig.redis.keys("rq:job:*"))) == ([], 0, 1)


def test_after_a_cancel_a_running_member_ends_and_its_retry_does_not_start(rig, queue, journal, run):
    with with_callbacks(queue) as batch:
        running = batch.enqueue(jobs.gated_failure, "a", retry=Retry(3))
        batch.enqueue(jobs.note, "b")
    rig.worker()
    journal.wait("start")

    assert f"add --yes to cancel the batch {batch.id}, with 1 job" in run(
        "cancel", "--batch", batch.id, code=1
    )
    assert batch.state == "running"
    run("cancel", "--batch", batch.id, "--yes")
    assert batch.state == "canceling"
    journal.open()

    rig.wait_status("canceled", running)
    assert queue.result(wait_for(lambda: batch.status().on_complete_job_id), 30)[1] == "canceled"
    assert (journal.names("start"), batch.status().on_success_job_id) == (["a"], None)


def test_the_commands_list_show_and_requeue_only_that_batch(rig, queue, run, ask):
    stranger = queue.enqueue(app.member, "fail")
    with with_callbacks(queue, description="Import \x1b[31m token=hunter2") as batch:
        failing = batch.enqueue(app.member, "fail")
        batch.enqueue(app.member)
    rig.burst()

    shown = run("batches") + run("show", batch.id, "--wait", code=1)
    assert ("\x1b" in shown, "hunter2" in shown) == (False, False)
    for text in ("2 total, 1 finished, 1 failed", "ValueError: as planned", failing.id):
        assert text in shown
    assert ask("show", failing.id)["batch"] == ask("batches")["batches"][0]["id"] == batch.id
    assert ask("jobs", "--batch", batch.id)["total"] == 2
    assert "there is no batch 'batch-x'" in run("requeue", "--batch", "batch-x", code=1)
    assert f"--batch {batch.id}" in run("requeue", batch.id, code=1)
    assert f"{batch.status().on_complete_job_id} (finished)" in shown
    assert "Requeued 1 job" in run("requeue", "--batch", batch.id)
    assert (queue.job_ids, stranger.get_status()) == ([failing.id], "failed")


@pytest.mark.parametrize("of", ["batch", "job"])
def test_waiting_shows_a_bar_that_moves_on_a_terminal(rig, queue, journal, of):
    with queue.batch() as batch:
        batch.enqueue(jobs.note, "a")
        job = batch.enqueue(app.report, "b")
    rig.worker()
    terminal, its_end = pty.openpty()
    command = [sys.executable, "-m", "rq_delayed", "show", "--wait", batch.id if of == "batch" else job.id]
    with subprocess.Popen(command, env=os.environ | rig.env, stdout=its_end, stderr=its_end) as process:
        os.close(its_end)
        seen = b""
        while (b"#---" not in seen) or (b"1 of 2" if of == "batch" else b"running, 1 of 3") not in seen:
            seen += os.read(terminal, 4096)
        journal.open()
        with suppress(OSError):
            while more := os.read(terminal, 4096):
                seen += more
    os.close(terminal)
    assert (process.returncode, b"[" + b"#" * 30 + b"]" in seen) == (0, True)
