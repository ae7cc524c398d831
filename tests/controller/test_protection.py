import random
from itertools import pairwise

import pytest

from rq_delayed_operator import names
from rq_delayed_operator.scaling import protection
from rq_delayed_operator.snapshot.load import FailedReading
from support.controller import process, reading, resource

KARPENTER, AUTOSCALER = protection.KEEP_OFF


def pod(name="0", pool="default", annotations=None):
    labels = names.selector("shop", "worker", pool)
    return {"metadata": {"name": name, "labels": labels, "annotations": dict(annotations or {})}}


def run_pass(pod, *ages, after=60, load=None):
    """Applies the decision, given the age of each process's oldest job. Returns whether it wrote."""
    spec = resource(workers=[{"protectAfterSeconds": after}]).spec
    load = load or reading(spec, workers=[process("0", oldestJobSeconds=age) for age in ages])
    changes = protection.changes(spec.workers, [pod], load)
    patched = pod["metadata"]["annotations"] | changes.get("0", {})
    pod["metadata"]["annotations"] = {key: value for key, value in patched.items() if value is not None}
    return bool(changes)


def keeps_off(pod):
    return {key: value for key, value in pod["metadata"]["annotations"].items() if key in protection.KEEP_OFF}


def test_a_long_job_costs_two_writes_and_leaves_no_trace():
    worker = pod()
    assert [age for age in range(600) if run_pass(worker, 1, age, 0)] == [60]
    assert keeps_off(worker) == {KARPENTER: "true", AUTOSCALER: "false"}
    assert run_pass(worker, 1, 0, 0)
    assert worker == pod()


@pytest.mark.parametrize(
    "theirs", [{KARPENTER: "true"}, {AUTOSCALER: "true"}, {KARPENTER: "false", AUTOSCALER: "false"}]
)
def test_a_users_annotations_are_neither_changed_nor_removed(theirs):
    worker = pod(annotations=theirs)
    assert run_pass(worker, 60) == (len(theirs) < 2)
    assert keeps_off(worker) == protection.KEEP_OFF | theirs
    run_pass(worker, 0)
    assert worker == pod(annotations=theirs)


def test_what_a_user_changes_while_the_job_runs_stays_changed():
    worker = pod()
    run_pass(worker, 60)
    worker["metadata"]["annotations"][AUTOSCALER] = "true"
    del worker["metadata"]["annotations"][KARPENTER]
    assert not run_pass(worker, 61)
    run_pass(worker, 0)
    assert worker == pod(annotations={AUTOSCALER: "true"})


def test_without_a_reading_nothing_changes_unless_protection_is_turned_off():
    worker, outage = pod(), FailedReading("RedisUnavailable", "")
    run_pass(worker, 60)
    assert not run_pass(worker, load=outage)
    assert run_pass(worker, after=0, load=outage)
    assert not run_pass(worker, 9999, after=0)
    assert worker == pod()


def test_a_pod_that_has_no_process_is_released():
    worker = pod()
    run_pass(worker, 60)
    run_pass(worker, load=reading(resource().spec, workers=[]))
    assert worker == pod()


def test_each_pool_has_its_own_limit_and_protection_comes_before_release():
    spec = resource(workers=[{}, {"name": "quick", "protectAfterSeconds": 5}]).spec
    idle = pod("idle", annotations={protection.ADDED_ANNOTATION: KARPENTER, KARPENTER: "true"})
    load = reading(spec, workers=[process(name, oldestJobSeconds=30) for name in "ab"])
    assert list(protection.changes(spec.workers, [idle, pod("a"), pod("b", "quick")], load)) == ["b", "idle"]


def test_jobs_that_end_around_the_limit_are_always_covered_and_cause_few_writes():
    chance, worker, jobs, writes = random.Random(1), pod(), [], []
    for now in range(3000):
        jobs = [(start, end) for start, end in jobs if end > now]
        if chance.random() < 0.3:
            jobs.append((now, now + chance.uniform(55, 63)))
        age = max((now - start for start, _ in jobs), default=0)
        if run_pass(worker, age) and keeps_off(worker):
            writes.append(now)
        assert bool(keeps_off(worker)) == (age >= 60) or 50 <= age < 60
    assert min(later - earlier for earlier, later in pairwise(writes)) > protection.BRIDGE_SECONDS
