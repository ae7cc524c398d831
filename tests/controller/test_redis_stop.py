import signal

from support import jobs
from support.managed_redis import container, stateful_set
from support.waiting import wait_for


def who_is_there(rig):
    """What the hook asks Redis."""
    *_, script, prefix = container(stateful_set())["lifecycle"]["preStop"]["exec"]["command"]
    return rig.redis.eval(script, 0, prefix).decode()


def test_redis_waits_for_a_worker_that_drains_but_not_for_one_that_is_only_busy(rig, queue, journal):
    assert who_is_there(rig) == "nobody"
    worker = rig.worker()
    queue.enqueue(jobs.gated, "a")
    journal.wait("start")
    assert who_is_there(rig) == "workers"

    worker.signal(signal.SIGTERM)
    wait_for(lambda: who_is_there(rig) == "draining")
    journal.open()
    assert worker.exit_code() == 0
    assert who_is_there(rig) == "nobody"


def test_redis_does_not_wait_for_a_worker_that_died_in_its_drain(rig, queue, journal):
    worker = rig.worker()
    queue.enqueue(jobs.gated, "a")
    journal.wait("start")
    worker.signal(signal.SIGTERM)
    wait_for(lambda: who_is_there(rig) == "draining")
    worker.kill()
    wait_for(lambda: who_is_there(rig) == "nobody")
