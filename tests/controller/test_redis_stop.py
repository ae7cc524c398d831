import signal

import pytest

from rq_delayed_operator import manifests
from rq_delayed_operator.manifests.platform import Platform
from support import jobs
from support.controller import resource
from support.releases import RELEASES, Version
from support.waiting import wait_for


def stateful_set(running=None, **spec):
    """With the API server's default for the grace period."""
    made = manifests.children(resource(**spec), Platform("redis:8"), running_redis=running)
    [found] = (each for each in made if each["kind"] == "StatefulSet")
    pod(found).setdefault("terminationGracePeriodSeconds", 30)
    return found


def pod(stateful_set):
    return stateful_set["spec"]["template"]["spec"]


def who_is_there(rig):
    """What the hook asks Redis."""
    *_, script, prefix = pod(stateful_set())["containers"][0]["lifecycle"]["preStop"]["exec"]["command"]
    return rig.redis.eval(script, 0, prefix).decode()


def test_a_running_redis_is_restarted_by_neither_a_pools_edit_nor_a_new_hook():
    pools = [{"terminationGracePeriodSeconds": 5}, {"name": "slow", "terminationGracePeriodSeconds": 900}]
    running, released = stateful_set(), stateful_set()
    del pod(released)["containers"][0]["lifecycle"]
    pod(released)["terminationGracePeriodSeconds"] = 30

    assert stateful_set(running, workers=pools) == running
    assert stateful_set(released, workers=pools) == released
    assert pod(stateful_set(workers=pools))["terminationGracePeriodSeconds"] == 930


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


@pytest.mark.slow
def test_redis_waits_for_any_job_of_a_release_that_does_not_say_when_it_drains(rig, queue, journal):
    Version(RELEASES[0]).worker(rig)
    assert who_is_there(rig) == "workers"
    queue.enqueue(jobs.gated, "a")
    journal.wait("start")
    assert who_is_there(rig) == "draining"
