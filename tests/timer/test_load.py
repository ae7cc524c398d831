from contextlib import closing
from datetime import UTC, timedelta
from http.client import HTTPConnection

import pytest
from rq.suspension import suspend

from support import jobs
from support.servers import free_port
from support.waiting import wait_for

SHOP = {"RQ_DELAYED_RESOURCE": "prod/shop", "RQ_DELAYED_POOL": "main", "RQ_DELAYED_POD": "pod-1"}


@pytest.fixture
def timer(rig):
    return rig.timer("default", http=True, env=SHOP)


def load(timer, query=""):
    status, reading = timer.get(f"/load{query}")
    assert status == 200
    return reading


def test_load_counts_jobs_in_each_state_and_looks_ahead(rig, queue, journal, timer):
    queue.enqueue(jobs.note, "finished")
    queue.enqueue(jobs.fail, "failed")
    for number in range(3):
        queue.enqueue(jobs.gated, str(number))
    for minutes in (10, 10, 100, 10_000):
        queue.enqueue_in(timedelta(minutes=minutes), jobs.note)
    rig.worker(env=SHOP)
    journal.wait("start", "0")

    reading = load(timer, "?within=1,3600,36000")["queues"]["default"]

    counts = {name: reading[name] for name in ("waiting", "running", "scheduled", "finished", "failed")}
    assert counts == {"waiting": 2, "running": 1, "scheduled": 4, "finished": 1, "failed": 1}
    assert reading["dueWithin"] == [0, 2, 3]
    assert reading["oldestWaitSeconds"] > reading["runSeconds"] > 0


def test_busy_time_counts_jobs_that_are_still_running(rig, queue, journal, timer):
    rig.worker("--concurrency", 3, env=SHOP)
    rig.worker("other", env=SHOP | {"RQ_DELAYED_RESOURCE": "prod/other"})
    for number in range(2):
        queue.enqueue(jobs.gated, str(number))
    journal.wait("start", count=2)

    before, after = load(timer), load(timer)

    (first,), (second,) = before["workers"], after["workers"]
    assert [first[field] for field in ("pool", "pod", "slots", "running")] == ["main", "pod-1", 3, 2]
    elapsed = after["time"] - before["time"]
    assert second["busySeconds"] - first["busySeconds"] == pytest.approx(2 * elapsed, abs=1e-4)


def test_each_process_reports_the_age_of_its_oldest_job(rig, queue, journal, timer):
    def oldest_start():
        reading = load(timer)
        (worker,) = reading["workers"]
        return reading["time"] - worker["oldestJobSeconds"] if worker["oldestJobSeconds"] else None

    rig.worker("--concurrency", 3, env=SHOP)
    running = {}
    for name in "bca":  # not in the order of their ids
        running[name] = queue.enqueue(jobs.gated, name, job_id=name)
        journal.wait("start", name)

    for name, job in running.items():
        job.refresh()
        assert oldest_start() == pytest.approx(job.started_at.replace(tzinfo=UTC).timestamp(), abs=1e-4)
        journal.open(name)
        rig.wait_status("finished", job)
    assert oldest_start() is None


def test_a_retiring_worker_echoes_its_mark_only_once_it_holds_nothing(rig, queue, journal, timer):
    def echoes():
        return [worker["retired"] for worker in load(timer)["workers"]]

    mark = rig.folder / "retire"
    worker = rig.worker("--processes", 2, "--retire-file", mark, env=SHOP)
    running = queue.enqueue(jobs.gated, "running")
    journal.wait("start")
    mark.write_text("token-1")
    worker.wait_for_log("Retiring")
    rig.wait_for_renewal()
    assert set(echoes()) == {""}

    waiting = queue.enqueue(jobs.note, "waiting")
    journal.open()
    wait_for(lambda: echoes() == ["token-1"] * 2)
    assert (running.get_status(), waiting.get_status()) == ("finished", "queued")

    mark.write_text("")
    rig.wait_status("finished", waiting)
    wait_for(lambda: echoes() == [""] * 2)


def test_load_says_when_rq_is_suspended(rig, timer):
    assert not load(timer)["suspended"]
    suspend(rig.redis)
    assert load(timer)["suspended"]


@pytest.mark.parametrize("within", ["soon", "nan", ",".join(["1"] * 65)])
def test_bad_horizons_are_refused(timer, within):
    status, body = timer.get(f"/load?within={within}")
    assert (status, body) == (400, {"error": "`within` takes up to 64 numbers of seconds"})


def test_a_connection_is_kept_until_an_answer_is_bad(timer):
    def ask(path):
        connection.request("GET", path)
        connection.getresponse().read()
        return connection.sock

    with closing(HTTPConnection("127.0.0.1", timer.port)) as connection:
        first = ask("/load")
        assert first is not None
        assert ask("/load") is first
        assert ask("/load?within=soon") is None


def test_without_redis_load_names_the_cause_and_the_timer_stays_healthy(rig):
    port = free_port()
    timer = rig.timer("default", "--url", f"redis://:hunter2@127.0.0.1:{port}", http=True)
    status, body = timer.get("/load")
    assert status == 503
    assert f"127.0.0.1:{port}" in body["error"]
    assert timer.get("/healthz")[0] == 200
    timer.wait_for_log("Redis is unavailable").stop()
    assert "hunter2" not in body["error"] + timer.log
