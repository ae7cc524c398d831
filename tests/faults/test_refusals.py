"""Real workers and timers under an ACL that lacks a command. tests/store tries every command."""

from datetime import timedelta

import pytest
from rq.command import send_stop_job_command

from support import jobs
from support.waiting import wait_for
from support.workload import LARGE, User


def assert_no_wrong_advice(*processes):
    for process in processes:
        assert process.alive
        for words in ("Redis is unavailable", "wrong type", "delete", "Traceback"):
            assert words not in process.log


def wait_until_says(process, path, command):
    process.wait_for_log(f"Redis does not let this user run {command}")
    wait_for(lambda: (reply := process.get(path))[0] == 503 and f"run {command}" in reply[1]["error"])


def test_no_job_moves_without_a_command_of_the_claim_and_all_run_once_it_is_allowed(rig, journal):
    user = User(rig)
    user.allow("-hstrlen")
    waiting = [rig.queue.enqueue(jobs.note, number) for number in range(6)]
    worker = rig.command("worker", "--with-timer", "--url", user.url, http=True)
    wait_until_says(worker, "/readyz", "HSTRLEN")
    wait_until_says(worker, "/load", "HSTRLEN")
    assert rig.queue.job_ids == [job.id for job in waiting]

    user.allow()
    rig.wait_status("finished", *waiting)
    assert journal.names("start") == list(range(6))
    wait_for(lambda: worker.get("/readyz")[0] == 200)
    assert worker.log.count("run HSTRLEN") == 1
    assert_no_wrong_advice(worker)


def test_a_large_result_waits_for_a_right_that_was_taken_away_while_its_job_ran(rig, journal):
    user = User(rig)
    worker = rig.worker("--url", user.url, http=True)
    job = rig.queue.enqueue("faults.test_refusals.gated_large_result", "large")
    journal.wait("start", "large")
    user.allow("-copy")
    journal.open()
    wait_until_says(worker, "/readyz", "COPY")
    assert job.get_status() == "started"

    user.allow()
    rig.wait_status("finished", job)
    assert (job.return_value(), journal.names("start")) == (LARGE, ["large"])
    assert_no_wrong_advice(worker)


def gated_large_result(name):
    jobs.gated(name)
    return LARGE


def test_without_the_commands_that_wait_for_a_job_it_runs_all_the_same(rig, journal):
    user = User(rig)
    user.allow("-blmove", "-blpop")
    worker, timer = rig.worker("--url", user.url), rig.timer("default", "--url", user.url)
    worker.wait_for_log("run BLMOVE")
    timer.wait_for_log("run BLPOP")
    rig.wait_status("finished", rig.queue.enqueue_in(timedelta(seconds=0.1), jobs.note, "due"))
    assert_no_wrong_advice(worker, timer)


@pytest.mark.parametrize(("rule", "named"), [("-subscribe", "run SUBSCRIBE"), ("resetchannels", "&rq:*")])
def test_stop_commands_arrive_once_the_worker_may_subscribe(rig, journal, rule, named):
    user = User(rig)
    user.allow(rule)
    worker = rig.worker("--url", user.url).wait_for_log(named)
    job = rig.queue.enqueue(jobs.gated, "long")
    journal.wait("start", "long")

    user.allow()
    wait_for(rig.redis.pubsub_channels)
    send_stop_job_command(rig.redis, job.id)
    rig.wait_status("stopped", job)
    assert worker.log.count(named) == 1


@pytest.mark.parametrize("command", [("worker", "--burst"), ("cancel", "waiting")])
def test_a_command_that_is_to_end_fails_and_names_what_was_refused(rig, command):
    user = User(rig)
    user.allow("-hdel")
    rig.queue.enqueue(jobs.note, "waiting", job_id="waiting")
    process = rig.command(*command, "--url", user.url)
    assert process.exit_code() == 1
    assert process.log.splitlines()[-1].endswith("Redis does not let this user run HDEL")
    assert rig.queue.job_ids == ["waiting"]
