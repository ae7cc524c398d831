"""Workers that are built and started as six public apps' are make the same calls under RQ and under ours."""

import shlex
import signal
from types import SimpleNamespace

import pytest
from rq import Callback, Worker
from rq.command import send_stop_job_command

from support import jobs
from support.waiting import wait_for

pytestmark = pytest.mark.slow


def compare(rig, command, scenario, queue="default", *, once_each=False):
    """Plays a scenario after one job that succeeds and one that fails, and returns all that both runs saw."""

    def play(start):
        # Until Redis has seen that the last run's worker is gone, its blocking pop would take a job.
        wait_for(lambda: not rig.redis.info("clients")["blocked_clients"])
        rig.redis.flushall()
        for path in [rig.folder / "journal", *rig.folder.glob("gate-*")]:
            path.unlink(missing_ok=True)
        own = rig.stock_queue(queue)
        added = [
            own.enqueue(jobs.note, "good", job_id="good"),
            own.enqueue(jobs.fail, "bad", job_id="bad", on_failure=Callback(jobs.on_failure)),
        ]
        worker = start()
        rig.wait_status("failed", added[-1])
        extra = scenario(own, worker)
        worker.kill()
        assert [(job.get_status(), job.return_value()) for job in added] == [
            ("finished", "good"),
            ("failed", None),
        ]
        assert rig.journal.names("failure callback") == ["bad"]
        calls = rig.journal.names("call")
        calls = list(dict.fromkeys(calls)) if once_each else calls
        return SimpleNamespace(calls=calls, started=rig.journal.names("start"), extra=extra)

    stock = play(lambda: rig.python("-m", *shlex.split(command)))
    assert (
        play(lambda: rig.command("worker", "--app", f"-m {command}", "--job-monitoring-interval", 1)) == stock
    )
    return stock


def test_netbox(rig, journal):
    def lose_the_registration(queue, worker):
        journal.open("flush")
        rig.wait_status("finished", queue.enqueue(jobs.note, "next"))  # RQ's worker beats around a job
        journal.wait("mended")
        return wait_for(lambda: [each.queue_names() for each in Worker.all(rig.redis) if each.queues])

    seen = compare(rig, "compat.shapes.netbox rqworker", lose_the_registration)
    assert seen.calls == ["bootstrap", "sweep of ['high', 'default', 'low']"]
    assert seen.started == ["system job with ['urls']", "good", "bad", "next"]
    assert seen.extra == [["high", "default", "low"]]


def test_ckan(rig, journal):
    def stop(queue, worker):
        queue.enqueue(jobs.gated, "last", job_id="last")
        journal.wait("start", "last")
        worker.signal(signal.SIGTERM)
        journal.open()
        journal.wait("call", "dead")

    assert compare(rig, "compat.shapes.ckan", stop, "ckan:site:default").calls == [
        "born on ['ckan:site:default'], has pid: True",
        *("before good from ckan:site:default", "environment for good"),
        *("session removed after True, in a horse: True", "after good"),
        *("before bad from ckan:site:default", "environment for bad", "bad raised ValueError('bad')"),
        *("session removed after False, in a horse: True", "after bad"),
        *("before last from ckan:site:default", "environment for last"),
        *("session removed after True, in a horse: True", "after last"),
        "dead",
    ]


def test_scancode_io(rig):
    classes = "--worker-class __main__.SyncingWorker --queue-class __main__.BrieflyLockedQueue"
    assert compare(rig, f"compat.shapes.scancode rqworker {classes}", lambda queue, worker: None).calls == [
        *("locked", "synced, with [] failed", "connection closed for good", "connection closed for bad")
    ]


def test_label_studio(rig, journal):
    def stop_a_job(queue, worker):
        job = queue.enqueue(jobs.gated, "import")
        journal.wait("start", "import")
        send_stop_job_command(rig.redis, job.id)
        rig.wait_status("stopped", job)
        return wait_for(job.latest_result).exc_string

    seen = compare(rig, "compat.shapes.label_studio rqworker critical high default low", stop_a_job, "low")
    assert seen.calls == ["Sentry hears of ValueError"]
    assert seen.extra == "Job stopped by user, work-horse terminated."


def test_frappe(rig, journal):
    seen = compare(
        rig, "compat.shapes.frappe", lambda queue, worker: count_processes(journal), "bench:default"
    )
    assert (seen.calls, seen.extra) == (["scheduler from work", "scheduler from maintenance"], 2)


def count_processes(journal):
    return len({entry.pid for entry in journal.entries("start")})


def test_frappe_with_no_fork(rig, journal):
    def outlast_two_processes(queue, worker):
        """The first ends at its limit of three jobs, and the second at a timeout."""
        queue.enqueue(jobs.note, "third")
        queue.enqueue(jobs.sleep_in_c, "slow", job_id="slow", job_timeout=1)
        rig.wait_status("finished", queue.enqueue(jobs.note, "last"))
        pids = [entry.pid for entry in journal.entries("start")]
        return [pids.index(pid) for pid in pids]

    # RQ's pool builds a worker for each process. Ours stays one worker, and starts its scheduler only once.
    seen = compare(
        rig, "compat.shapes.frappe --no-fork", outlast_two_processes, "bench:default", once_each=True
    )
    assert seen.extra == [0, 0, 0, 3, 4]
    assert seen.calls[2:] == ["bad raised ValueError", "slow raised JobTimeoutException"]


def test_redash(rig, journal):
    def cancel_a_query(queue, worker):
        job = queue.enqueue("compat.shapes.redash.query", "query", job_id="query")
        journal.wait("start", "query")
        job.meta["flagged"] = True
        job.save_meta()
        journal.wait("call", "query is finished")
        return job.return_value()

    seen = compare(rig, "flask --app compat.shapes.redash worker", cancel_a_query)
    assert seen.extra == "cancelled by the user"
    assert seen.calls == [
        *("dashboards runs good from default", "the horse of good ended with 0", "good is finished"),
        *("dashboards runs bad from default", "the horse of bad ended with 0", "bad is failed"),
        *("dashboards runs query from default", "the horse of query ended with 0", "query is finished"),
    ]
