"""What the tests of several kinds of fault look at, and do."""

import signal

from rq.job import JobStatus

from support.waiting import wait_for

YEAR = 365 * 86400


def redis_now(rig):
    seconds, microseconds = rig.redis.time()
    return seconds + microseconds / 1e6


def due_of(rig, job):
    return rig.redis.zscore(f"rq:scheduled:{job.origin}", job.id)


def error_of(job):
    return job.latest_result().exc_string


def has_ended(job):
    return job.get_status() in ("finished", "failed")


def assert_blames_key(process, key):
    process.wait_for_log(key)
    assert "Redis is unavailable" not in process.log


def add_dependents(queue, parent, count, function):
    """As `enqueue(depends_on=parent)` does, in one round trip. Returns their ids."""
    ids = [f"child-{number}" for number in range(count)]
    with queue.connection.pipeline(transaction=False) as pipeline:
        for job_id in ids:
            job = queue.create_job(function, [job_id], job_id=job_id, depends_on=parent)
            job.set_status(JobStatus.DEFERRED, pipeline=pipeline)
            job.save(pipeline=pipeline)
            job.register_dependency(pipeline=pipeline)
            queue.deferred_job_registry.add(job, pipeline=pipeline)
        pipeline.execute()
    return ids


def kill_whole(worker):
    """Frozen first, so that no process lives to see another die."""
    worker.signal_family(signal.SIGSTOP)
    worker.kill()


def lapse_leases(rig):
    """Spares the wait for dead workers' leases, and the pause that a timer makes at its start."""
    wait_for(lambda: rig.redis.hget("rq:dq:v1:state", "tick"), message="no timer has ticked")
    past = redis_now(rig) - 60
    rig.redis.hset("rq:dq:v1:state", "steady_since", past)
    for lease in rig.redis.zrange("rq:dq:v1:leases", 0, -1):
        rig.redis.zadd("rq:dq:v1:leases", {lease: past}, xx=True)
