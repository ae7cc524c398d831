import pytest

from support import jobs

WEEK = 7 * 86400


@pytest.mark.parametrize("flags", [(), ("--worker-class", "support.apps.WrappingWorker")], ids=str)
def test_the_workers_failure_ttl_is_for_every_failure_that_sets_none(rig, queue, flags):
    raising, damaged = queue.enqueue("builtins.int", "x"), queue.enqueue(jobs.note, "damaged")
    rig.redis.hset(damaged.key, "timeout", "soon")
    own, for_ever = (queue.enqueue("builtins.int", "x", failure_ttl=ttl) for ttl in (2 * WEEK, -1))

    rig.burst("--failure-ttl", "7d", *flags)

    def weeks_left(job):
        return [round(rig.redis.ttl(key) / WEEK) for key in (job.key, f"rq:results:{job.id}")]

    assert [weeks_left(job) for job in (raising, damaged, own)] == [[1, 1], [1, 1], [2, 2]]
    assert rig.redis.ttl(for_ever.key) == -1
    listed_until = rig.redis.zscore("rq:failed:default", raising.id)
    assert round((listed_until - rig.redis.time()[0]) / WEEK) == 1


def test_a_failure_ttl_of_zero_is_refused(rig):
    worker = rig.command("worker", "--failure-ttl", "0")
    assert (worker.exit_code(), "at least 1s" in worker.log) == (2, True)
