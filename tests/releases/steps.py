"""Shared steps. Of our records they know only the layout in docs/contributing/architecture.md."""

import json
import os
import signal
from textwrap import dedent

import yaml
from rq import Callback
from rq.job import Job
from rq.suspension import resume, suspend

from support import jobs
from support.releases import LAST, RELEASES, TODAY, Version
from support.waiting import wait_for

OURS = "rq:dq:v1:"
# A version that stores, and one that goes on from there: today's after each release, and a rollback.
SUCCESSIONS = [*((Version(each), TODAY) for each in RELEASES), (TODAY, LAST)]
CALLBACKS = {
    "on_success": Callback(jobs.on_success),
    "on_failure": Callback(jobs.on_failure),
    "on_stopped": Callback(jobs.on_stopped),
}


def output(process):
    assert process.exit_code(60) == 0, process.log
    return process.log


def narrowed(found, like):
    """`found` without the fields that `like` lacks, since a later version may add some."""
    if isinstance(found, dict) and isinstance(like, dict):
        return {key: narrowed(value, like[key]) for key, value in found.items() if key in like}
    if isinstance(found, list) and isinstance(like, list) and len(found) == len(like):
        return list(map(narrowed, found, like))
    return found


def with_queue(rig, version, code):
    """Runs code in which `queue` is that version's own client."""
    start = """
        import os, redis, rq_delayed
        from datetime import timedelta
        queue = rq_delayed.DelayedQueue(connection=redis.Redis.from_url(os.environ["RQ_REDIS_URL"]))
        """
    output(version.python(rig, "-c", dedent(start) + dedent(code)))


def json_of(rig, version, *command):
    return json.loads(output(version.command(rig, *command, "--json")))


def enqueue(rig, version, function, name, *flags):
    """Through that version's own client. The job's id is its name."""
    output(version.command(rig, "enqueue", f"support.jobs.{function}", name, "--job-id", name, *flags))
    return Job.fetch(name, rig.redis)


def load(timer):
    status, reading = timer.get("/load?within=7200")
    assert status == 200, reading
    return reading


def schedules_file(rig, *schedules):
    file = rig.folder / "schedules.yaml"
    file.write_text(yaml.safe_dump(list(schedules)))
    return file


def from_operator(schedules):
    """The environment in which the operator gives a timer its schedules."""
    return {
        "RQ_DELAYED_SCHEDULES_JSON": json.dumps(schedules),
        "RQ_DELAYED_SCHEDULES_GENERATION": "1",
    }


def kill_job_process(journal, name, attempt=1):
    os.kill(journal.wait("start", name, count=attempt)[-1].pid, signal.SIGKILL)


def leave_verdict(rig, worker, queue, cause):
    """Calls `cause` while claims are suspended, so that the worker can't record the failure itself."""
    suspend(rig.redis)
    cause()
    wait_for(lambda: rig.redis.llen(f"{OURS}verdicts:{queue}"), message="no verdict")
    worker.stop()
    resume(rig.redis)
    assert rig.redis.llen(f"{OURS}verdicts:{queue}") == 1
