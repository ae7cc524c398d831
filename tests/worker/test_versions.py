"""What attempts record of their version, and the cap on one that is on trial."""

import json

import pytest
from rq import Retry

from support import jobs
from support.waiting import wait_for


def on(version, trial=None):
    env = {"RQ_DELAYED_VERSION": version, "RQ_DELAYED_POD": f"pod-of-{version}"}
    return env | ({"RQ_DELAYED_TRIAL_FAILURES": str(trial)} if trial else {})


@pytest.fixture
def record(rig):
    timer = rig.timer("default", http=True)
    return lambda version: timer.get("/load")[1]["versions"].get(version, {})


def output(rig, *args, code=0):
    command = rig.command(*args)
    assert command.exit_code() == code
    return command.log


def test_the_jobs_that_a_version_failed_are_listed_and_requeued(rig, queue):
    other = rig.stock_queue("other")
    bad, rerun, elsewhere = (each.enqueue(jobs.fail, "x") for each in (queue, queue, other))
    fine = queue.enqueue(jobs.note, "fine")
    rig.burst("default", "other", env=on("v1"))
    later = queue.enqueue(jobs.fail, "x")
    rig.burst(env=on("v2"))
    rerun.requeue()
    rig.stock("worker", "--burst").wait_for_stock_sign_off()

    listed = json.loads(output(rig, "jobs", "--version", "v1", "--json"))["jobs"]
    assert [(job["id"], job["pod"], job["version"]) for job in listed] == [
        (job.id, "pod-of-v1", "v1") for job in (bad, elsewhere)
    ]
    assert "pod-of-v2" in output(rig, "jobs")
    assert fine.return_value() == "fine"
    assert rig.redis.xrange(f"rq:results:{fine.id}")[0][1][b"dq:v1:version"] == b"v1"
    assert "the version is empty" in output(rig, "requeue", "--yes", "--all", "--version", "", code=2)
    assert "Failed jobs ran on: v1 (2), v2 (1)" in output(rig, "requeue", "--yes", "--version", "v")
    assert "Requeued 1 job" in output(rig, "requeue", "--yes", "--version", "v1", "--queue", "other")
    assert "Requeued 1 job" in output(rig, "requeue", "--yes", "--version", "v1")
    statuses = [job.get_status() for job in (bad, elsewhere, rerun, later)]
    assert statuses == ["queued", "queued", "failed", "failed"]

    rig.burst()
    assert {b"dq:v1:pod", b"dq:v1:version"}.isdisjoint(rig.redis.hkeys(bad.key))


def test_load_counts_a_versions_outcomes_after_its_workers_have_gone(rig, queue, record):
    for number in range(25):  # more kinds of error than are kept
        queue.enqueue("builtins.exec", f"raise type('Rare{'x' * number}Error', (Exception,), {{}})")
    queue.enqueue(jobs.note, "fine")
    queue.enqueue("rq.Retry", 1, 3600)  # it only asks to run again
    for number in range(4):
        queue.enqueue(jobs.fail, f"no order {number}f-ab{number} " + "é" * 300, retry=Retry(1, 3600))
    rig.burst(env=on("v1"))

    found = record("v1")
    assert found.pop("firstFailedAt") < found.pop("lastFinishedAt") < found.pop("lastFailedAt")
    error = "ValueError in fail (job support.jobs.fail)"
    counts = {"finished": 1, "failed": 29, "failedInARow": 4, "probes": 0, "missing": 0, "unimportable": 0}
    assert found == {"passed": False, "error": error, **counts}
    assert rig.redis.zcard("rq:dq:v1:errors::v1") == 20
    assert rig.redis.ttl("rq:dq:v1:version::v1") > 14 * 86400


def test_a_trial_admits_its_cap_over_all_workers_until_one_hears_the_verdict(rig, queue, journal, record):
    verdict = rig.folder / "verdict"
    rig.worker("--concurrency", 4, "--verdict-file", verdict, env=on("v2", trial=5))
    deaf = rig.worker("--concurrency", 4, env=on("v2", trial=5), http=True)
    for number in range(30):
        queue.enqueue(jobs.gated_failure, str(number))
    journal.wait("start", count=5)
    rig.wait_for_renewal()
    assert queue.count == 25
    journal.open()
    wait_for(lambda: record("v2")["failed"] == 5)

    rig.redis.config_resetstat()
    rig.wait_for_renewal()
    rig.wait_for_renewal()
    assert rig.redis.info("commandstats")["cmdstat_evalsha"]["calls"] < 200
    assert (queue.count, deaf.get("/readyz")[0]) == (25, 200)

    verdict.write_text("passed\n")
    wait_for(lambda: record("v2")["failed"] == 30)
    assert record("v2")["passed"]


def test_past_its_cap_a_version_gets_single_jobs_where_they_could_clear_it(rig, queue, record):
    def runs(function):
        """How many of five jobs the version on trial takes."""
        queue.empty()
        for _ in range(5):
            queue.enqueue(function, "x")
        rig.burst("--concurrency", 5, env=on("v2", trial=2))
        return 5 - queue.count

    def another_finishes(pool=""):
        rig.stock_queue("other").enqueue(jobs.note, "x")
        rig.burst("other", env=on(f"v1{pool}") | {"RQ_DELAYED_POOL": pool})

    assert runs(jobs.fail) == 2
    another_finishes("elsewhere")
    assert runs(jobs.fail) == 0
    for expected in (1, 1, 1, 0):
        another_finishes()
        assert runs(jobs.fail) == expected
    assert record("v2")["probes"] == 3

    rig.redis.hincrbyfloat("rq:dq:v1:version::v2", "lastFailedAt", -60)
    runs(jobs.note)
    assert (record("v2")["finished"] > 0, record("v2")["probes"]) == (True, 0)


def test_a_capped_worker_leaves_the_watch_to_others(rig, queue, record):
    rig.worker("--processes", 2, env=on("v2", trial=1))
    queue.enqueue(jobs.fail, "x")
    wait_for(lambda: record("v2").get("failed"))
    wait_for(lambda: not rig.redis.keys("rq:dq:v1:watcher:*"))
    wait_for(
        lambda: all(
            client["cmd"] != "blmove" or "b" not in client["flags"] for client in rig.redis.client_list()
        )
    )
    rig.worker(env=on("v1"))
    rig.wait_status("finished", *(queue.enqueue(jobs.note, "x") for _ in range(5)))
    assert record("v1")["finished"] >= 1


def test_timeouts_and_crashes_count_once_and_hand_backs_not_at_all(rig, queue, journal, record):
    worker = rig.worker(env=on("v2", trial=4))
    handed_back = queue.enqueue(jobs.gated, "long")
    journal.wait("start")
    worker.interrupt()
    assert (handed_back.get_status(), record("v2")["failed"]) == ("queued", 0)

    journal.open()
    ending = [queue.enqueue(jobs.sleep_in_c, "slow", job_timeout=1), queue.enqueue(jobs.hard_exit, "crash")]
    spared = queue.enqueue(jobs.note, "spared")
    rig.worker(env=on("v2", trial=4))
    rig.wait_status("failed", *ending)  # the last crash fills the cap, and its job is still failed

    found = record("v2")
    assert (found["finished"], found["failed"], spared.get_status()) == (1, 4, "queued")
    assert found["error"].startswith("A job process died")


def test_a_dead_worker_costs_a_trial_one_failure_and_no_places(rig, queue, journal, record):
    worker = rig.worker("--concurrency", 3, env=on("v2", trial=3))
    held = [queue.enqueue(jobs.gated, str(number)) for number in range(3)]
    journal.wait("start", count=3)
    worker.kill()
    journal.open()
    rig.worker(env=on("v2", trial=3))
    rig.wait_status("finished", *held)
    assert record("v2")["failed"] == 1


def test_workers_show_their_version_and_a_trial_needs_one(rig):
    worker = rig.worker("--with-timer", env=on("v1"), http=True)
    rig.worker()
    workers = worker.get("/load")[1]["workers"]
    assert {each["version"] for each in workers} == {"v1", None}
    assert all({"trial", "wait-for-code"} <= set(each["features"]) for each in workers)
    assert "needs --code-version" in output(rig, "worker", "--trial-failures", 3, code=2)
