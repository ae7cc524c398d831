"""Ready means that jobs run. When they don't, its reason is the deepest cause."""

import json

import pytest
import yaml

from rq_delayed_operator import names
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.snapshot import health
from rq_delayed_operator.snapshot.load import FailedReading
from support import manual
from support.controller import process, reading, resource
from support.observations import NOON, add_pod, ago, conditions, report, rolled_out, set_pods

SHOP = resource()
IDLE = reading(SHOP.spec)
REFUSED = FailedReading("RedisUnavailable", "Connection refused")


@pytest.fixture
def observed():
    return rolled_out(SHOP)


def ready(observed, load=IDLE, problems=()):
    [found] = [
        each for each in report(observed, SHOP.spec, load, problems).conditions if each.type == "Ready"
    ]
    return found.status, found.reason, found.message


def redis(observed):
    return observed.objects[names.STATEFUL_SET]["shop-dq-redis"]


def pool(observed):
    return observed.deployment("default")


def test_a_step_that_keeps_failing_shows_and_one_that_is_only_repeated_holds_up_a_new_spec(observed):
    repeated, failing = Problem("Progressing", "again"), Problem("ReconcileFailed", "HTTP 500")
    assert ready(observed, problems=[repeated]) == ("False", "Progressing", "again")
    assert ready(observed)[0] == ready(observed, problems=[repeated])[0] == "True"
    assert ready(observed, problems=[repeated, failing]) == ("False", "ReconcileFailed", "HTTP 500")


def test_a_full_redis_is_not_ready(observed):
    assert ready(observed, reading(SHOP.spec, memory={"used": 9, "limit": 10, "isFull": False}))[0] == "True"
    full = reading(SHOP.spec, memory={"used": 10, "limit": 10, "isFull": True})
    assert ready(observed, full)[:2] == ("False", "RedisFull")


def test_a_redis_whose_pod_is_refused_says_so_and_not_that_it_is_unavailable(observed):
    set_pods(redis(observed), 1, ready=0)
    [stuck] = health.unexplained(observed, NOON.timestamp())
    observed.warnings[stuck["metadata"]["uid"]] = "create Pod a in StatefulSet b failed error: no fsGroup"
    assert ready(observed, REFUSED) == (
        "False",
        "PodsRefused",
        "StatefulSet shop-dq-redis can't create its pod: no fsGroup",
    )
    add_pod(observed, "redis")
    assert ready(observed, REFUSED)[1] == "Progressing"


@pytest.mark.parametrize(("since", "reason"), [(20, "Progressing"), (300, "PodsNotReady")])
def test_a_redis_that_waits_for_its_volume_is_progressing_until_that_takes_too_long(observed, since, reason):
    set_pods(redis(observed), 1, ready=0)
    pod = add_pod(observed, "redis", since=since)
    assert health.unexplained(observed, NOON.timestamp()) == [pod]
    events = [{"lastTimestamp": "2", "message": "AttachVolume failed"}, {"message": "earlier"}]
    observed.warnings[pod["metadata"]["uid"]] = health.last_warning(events)
    _, said, message = ready(observed, REFUSED)
    assert (said, message.endswith(": AttachVolume failed")) == (reason, True)


@pytest.mark.parametrize(("since", "reason"), [(2, "Progressing"), (20, "RedisUnavailable")])
def test_a_reading_from_before_redis_was_ready_is_not_held_against_it(observed, since, reason):
    add_pod(observed, "redis", ready=True, since=since)
    assert ready(observed, REFUSED)[1] == reason


@pytest.mark.parametrize(
    ("pod", "reason"),
    [
        ({"since": 59, "node": None}, "Running"),
        ({"since": 60, "node": None}, "Unschedulable"),
        ({"since": 60}, "Progressing"),
        ({"since": 300}, "PodsNotReady"),
        ({"since": 60, "ready": True}, "WorkersMissing"),
        ({"since": 60, "ready": True, "name": "listed"}, "Running"),
    ],
)
def test_a_pool_none_of_whose_pods_works_ends_ready_though_its_spec_had_rolled_out(observed, pod, reason):
    load = reading(SHOP.spec, workers=[process("listed")])
    assert ready(observed, load)[0] == "True"
    add_pod(observed, **pod)
    assert ready(observed, load)[1] == reason


@pytest.mark.parametrize(("seconds", "reason"), [(59, "Running"), (60, "Progressing")])
def test_a_pool_whose_pods_never_get_old_ends_ready_too(observed, seconds, reason):
    ready(observed)
    set_pods(pool(observed), 1, ready=0)
    unavailable = {"type": "Available", "status": "False", "lastTransitionTime": ago(seconds)}
    pool(observed)["status"]["conditions"] = [unavailable]
    assert ready(observed)[1] == reason


def test_one_pod_that_works_keeps_a_pool_ready_and_no_deployment_does_not(observed):
    ready(observed)
    add_pod(observed, since=900, node=None)
    add_pod(observed, since=900, ready=True, name="other")
    assert ready(observed, reading(SHOP.spec, workers=[process("other")]))[0] == "True"
    pool(observed)["metadata"]["deletionTimestamp"] = "now"
    assert ready(observed)[:2] == ("False", "Progressing")


def test_a_paused_deployment_stalls_the_resource_once_it_holds_back_an_edit(observed):
    pool(observed)["spec"]["paused"] = True
    assert ready(observed)[0] == "True"
    set_pods(pool(observed), 1, updated=0)
    assert conditions(report(observed, SHOP.spec, IDLE))["Stalled"] == ("True", "RolloutPaused")


def test_jobs_that_a_person_holds_back_are_no_fault_but_are_mentioned(observed):
    assert ready(observed, reading(SHOP.spec, suspended=True))[:2] == ("True", "Suspended")
    suspended = resource(workers=[{"suspend": True}])
    assert (
        "pool default is suspended"
        in report(rolled_out(suspended), suspended.spec, IDLE).conditions[0].message
    )


def test_the_manuals_health_check_for_argo_cd_follows_the_conditions(observed, rig):
    [config] = [block for block in manual.blocks("yaml") if "resource.customizations.health" in block]
    [check] = yaml.safe_load(config)["data"].values()

    def health_after(*args, **kwargs):
        if args or kwargs:
            ready(observed, *args, **kwargs)
        # Redis has Lua 5.1, as Argo CD does.
        script = f"local obj = cjson.decode(ARGV[1]); return (function() {check} end)().status"
        return rig.redis.eval(script, 0, json.dumps(observed.resource)).decode()

    assert health_after() == health_after(None) == "Progressing"
    set_pods(redis(observed), 1, ready=0)
    add_pod(observed, "redis", since=40)
    assert health_after(REFUSED) == "Progressing"
    set_pods(redis(observed), 1)
    assert health_after(REFUSED) == "Degraded"
    assert health_after(IDLE) == "Healthy"
    observed.resource["metadata"]["generation"] += 1
    assert health_after() == "Progressing"
    observed.resource["status"] |= {"observedGeneration": 2}
    observed.resource["status"]["conditions"][0] |= {"status": "False", "reason": "OnTrial"}
    assert health_after() == "Progressing"
    assert health_after(problems=[Problem("NameClash", "taken")]) == "Degraded"
    add_pod(observed, state={"waiting": {"reason": "ErrImagePull"}})
    assert health_after(IDLE) == "Degraded"
