"""A process that can start no more threads goes on with those that it has."""

from contextlib import closing
from http.client import HTTPConnection

from rq.command import send_stop_job_command

from faults import untidy_app as app
from support import jobs
from support.kinds import LASTING
from support.servers import free_port
from support.waiting import wait_for


def test_running_jobs_go_on_and_others_stay_queued_until_there_are_threads(rig, queue, journal):
    culprit = queue.enqueue(app.use_up_threads)
    worker = rig.worker("--concurrency", 8, "--max-jobs", 8)
    journal.wait("start", "culprit")

    others = queue.enqueue_many([queue.prepare_data(jobs.gated, (name,)) for name in "abcdefg"])

    worker.wait_for_log("can't start new thread")
    wait_for(lambda: queue.count == 8 - len(journal.entries("start")), message="a claimed job waits")
    assert queue.count
    journal.open("culprit")
    journal.wait("start", count=8)
    journal.open()
    assert worker.exit_code() == 0
    rig.wait_status("finished", culprit, *others)
    assert len({entry.pid for entry in journal.entries("start")}) == 1
    assert len(journal.entries("start")) == 8


def test_a_job_that_will_not_stop_is_given_up_on_without_a_thread(rig, queue, journal):
    deaf = queue.enqueue(jobs.ignore_everything, "deaf")
    rig.worker("--concurrency", 2, "--stop-timeout", 0.2)
    journal.wait("start", "deaf")
    culprit = queue.enqueue(app.use_up_threads)
    journal.wait("start", "culprit")

    send_stop_job_command(rig.redis, deaf.id)

    rig.wait_status("stopped", deaf)
    journal.open("culprit")
    rig.wait_status("finished", culprit)
    assert len(journal.entries("start", "culprit")) == 1


def test_new_jobs_are_noticed_without_a_thread_to_wait_for_them(rig, queue, journal):
    queue.enqueue(app.forbid_threads)
    queue.enqueue(jobs.note, "before")
    rig.worker(*LASTING)
    journal.wait("end", "before")
    wait_for(lambda: rig.redis.keys("rq:dq:v1:watcher:*"))

    queue.enqueue(jobs.note, "after")

    assert len({entry.pid for entry in journal.wait("start", count=2)}) == 1


def test_a_probe_is_answered_without_a_thread(rig):
    script = "import sys, time; from faults.untidy_app import forbid_threads\n"
    script += "from rq_delayed.system import http\n"
    script += "http.serve(int(sys.argv[1]), {'/healthz': http.probe(lambda: None)})\n"
    script += "forbid_threads(); print('ready', flush=True); time.sleep(60)"
    port = free_port()
    server = rig.python("-c", script, port, port=port).wait_for_log("ready")

    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as kept_open:
        kept_open.request("GET", "/healthz")
        reply = kept_open.getresponse()
        assert (reply.status, reply.getheader("Connection")) == (200, "close")
        assert server.get("/healthz") == (200, {"ok": True})
