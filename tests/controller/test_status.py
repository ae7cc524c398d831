import json
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from rq_delayed_operator import names, status
from rq_delayed_operator.load import FailedReading
from rq_delayed_operator.observed import Observed, Problem
from rq_delayed_operator.scaling.decision import Decision, Memory
from rq_delayed_operator.scaling.fleet import Fleet, Pod
from support import manual
from support.controller import reading, resource

SPEC = resource(redis={"url": "redis://cache"}).spec
NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)
IDLE = reading(SPEC)


def deployment(name="shop-worker-default", *, replicas, ready, updated=None):
    counts = {"replicas": replicas, "readyReplicas": ready, "updatedReplicas": updated or replicas}
    return {
        "metadata": {"name": name, "generation": 1},
        "spec": {"replicas": replicas},
        "status": {"observedGeneration": 1, **counts},
    }


@pytest.fixture
def observed():
    observed = Observed("shop")
    observed.objects[names.DELAYED_QUEUE]["shop"] = {"metadata": {"generation": 1}, "status": {}}
    for name in ("shop-timer", "shop-worker-default"):
        observed.objects[names.DEPLOYMENT][name] = deployment(name, replicas=2, ready=2)
    return observed


def report(observed, load=IDLE, refusals=(), now=NOON):
    """Computes the status, stores it as a pass would, and returns it."""
    computed = status.compute(SPEC, observed, refusals=refusals, reading=load, pools={}, now=now)
    observed.resource["status"] = computed.to_object()
    return computed


def conditions(computed):
    return {each.type: (each.status, each.reason) for each in computed.conditions}


def add_worker(observed, **container):
    observed.objects[names.POD]["pod-1"] = {
        "metadata": {"name": "pod-1", "labels": names.selector("shop", "worker", "default")},
        "status": {
            "containerStatuses": [
                {"name": "worker", "image": "shop:1", "ready": False, "restartCount": 0, **container}
            ]
        },
    }


def test_the_same_state_later_gives_the_same_status(observed):
    first = report(observed)
    assert conditions(first) == {"Ready": ("True", "Running"), "LoadAvailable": ("True", "Read")}
    assert report(observed, now=NOON + timedelta(hours=1)) == first


def test_a_new_spec_is_not_ready_while_old_pods_remain(observed):
    report(observed)
    observed.resource["metadata"]["generation"] = 2
    observed.objects[names.DEPLOYMENT]["shop-worker-default"] = deployment(replicas=2, ready=2, updated=1)
    computed = report(observed)
    assert computed.observed_generation == 2
    assert conditions(computed)["Ready"] == ("False", "Progressing")
    assert conditions(computed)["Reconciling"] == ("True", "Progressing")


def test_scaling_up_from_zero_does_not_flip_ready(observed):
    report(observed)
    observed.objects[names.DEPLOYMENT]["shop-worker-default"] = deployment(replicas=5, ready=0)
    add_worker(observed, state={"waiting": {"reason": "ContainerCreating"}})
    assert conditions(report(observed))["Ready"] == ("True", "Running")


def test_what_only_a_person_can_mend_stalls_the_resource(observed):
    computed = report(observed, refusals=[Problem("NameClash", "taken")])
    assert conditions(computed)["Stalled"] == ("True", "NameClash")
    assert conditions(computed)["Ready"] == ("False", "NameClash")


def test_a_failed_reading_shows_its_cause_and_no_counts(observed):
    observed.objects[names.DEPLOYMENT]["shop-worker-default"] = deployment(replicas=1, ready=0)
    computed = report(observed, FailedReading("RedisUnavailable", "wrong password"))
    assert (
        conditions(computed)["LoadAvailable"]
        == conditions(computed)["Ready"]
        == ("False", "RedisUnavailable")
    )
    assert computed.waiting is None


def test_the_timers_warnings_become_a_condition(observed):
    load = reading(SPEC, warnings=[{"reason": "EvictionPolicy", "message": "allkeys-lru can drop jobs"}])
    assert conditions(report(observed, load))["RedisWarning"] == ("True", "EvictionPolicy")


def test_a_crashing_containers_last_words_are_shown_without_a_password(observed):
    ended = {
        "reason": "Error",
        "exitCode": 1,
        "message": "Traceback\nCan't use redis://me:hun@ter2@cache/0\n",
    }
    add_worker(
        observed,
        restartCount=2,
        state={"waiting": {"reason": "CrashLoopBackOff"}},
        lastState={"terminated": ended},
    )
    assert report(observed).conditions[0].message == (
        "Pod pod-1: worker keeps ending (Error, exit code 1). Can't use redis://me:***@cache/0"
    )


def test_a_change_in_the_counts_alone_can_wait_but_a_condition_cannot(observed):
    idle = report(observed)
    busy = report(observed, reading(SPEC, queues={"default": {"waiting": 7}}))
    assert busy.waiting == 7
    assert status.differs_only_in_load(idle, busy)
    assert not status.differs_only_in_load(idle, report(observed, refusals=[Problem("Rejected", "no")]))


def test_the_gist_changes_with_all_but_the_load():
    def gist(load=IDLE, refusals=(), ready=True, desired=1, reason="no jobs"):
        pool = (Fleet(1, (Pod("pod-1", ready),)), Decision(desired, reason, Memory()))
        return status.gist(refusals, load, {"default": pool}, {})

    assert gist(reading(SPEC, 5, queues={"default": {"waiting": 7}}), reason="7 jobs waiting") == gist()
    gists = [
        gist(),
        gist(None),
        gist(FailedReading("TimerUnreachable", "no answer")),
        gist(reading(SPEC, warnings=[{"reason": "Eviction", "message": "allkeys-lru"}])),
        gist(reading(SPEC, schedules=[{"name": "nightly", "problem": "no such zone"}])),
        gist(refusals=[Problem("Rejected", "no")]),
        gist(ready=False),
        gist(desired=2),
    ]
    assert [gists.count(each) for each in gists] == [1] * len(gists)


def test_the_manuals_health_check_for_argo_cd_follows_the_conditions(observed, rig):
    [config] = [block for block in manual.blocks("yaml") if "resource.customizations.health" in block]
    [check] = yaml.safe_load(config)["data"].values()

    def health():
        # Redis has Lua 5.1, as Argo CD does.
        script = f"local obj = cjson.decode(ARGV[1]); return (function() {check} end)().status"
        return rig.redis.eval(script, 0, json.dumps(observed.resource)).decode()

    assert health() == "Progressing"
    report(observed, load=None)
    assert health() == "Progressing"
    report(observed)
    assert health() == "Healthy"
    observed.resource["metadata"]["generation"] += 1
    assert health() == "Progressing"
    report(observed, refusals=[Problem("NameClash", "taken")])
    assert health() == "Degraded"
    add_worker(observed, state={"waiting": {"reason": "ErrImagePull"}})
    report(observed)
    assert health() == "Degraded"


@pytest.mark.parametrize(
    ("pool", "said"),
    [
        ({"queues": ["high,default"]}, "'high,default' is one queue"),
        ({"strategy": {"handover": {"maxFailures": 3}}}, "only `type: Handover` uses"),
    ],
)
def test_a_spec_that_does_not_do_what_it_seems_to_gets_a_warning(observed, pool, said):
    spec = resource(redis={"url": "redis://cache"}, workers=[pool]).spec
    computed = status.compute(spec, observed, refusals=(), reading=reading(spec), pools={}, now=NOON)
    by_type = {each.type: each for each in computed.conditions}
    assert said in by_type["SpecWarning"].message
    assert by_type["Ready"].status == "True"
    assert "SpecWarning" not in conditions(report(observed))
