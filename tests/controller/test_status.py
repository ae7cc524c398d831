from datetime import timedelta

import pytest

from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.scaling.decision import Decision, Memory
from rq_delayed_operator.scaling.fleet import Fleet, Pod
from rq_delayed_operator.snapshot.load import FailedReading
from rq_delayed_operator.status import summary
from support import observations
from support.controller import reading, resource
from support.observations import NOON, add_pod, conditions, rolled_out, set_pods

SHOP = resource(redis={"url": "redis://cache"})
SPEC = SHOP.spec
IDLE = reading(SPEC)


@pytest.fixture
def observed():
    return rolled_out(SHOP)


def report(observed, load=IDLE, problems=(), now=NOON):
    return observations.report(observed, SPEC, load, problems, now)


def pool(observed):
    return observed.deployment("default")


def test_the_same_state_later_gives_the_same_status(observed):
    first = report(observed)
    assert conditions(first) == {"Ready": ("True", "Running"), "LoadAvailable": ("True", "Read")}
    assert report(observed, now=NOON + timedelta(hours=1)) == first


def test_a_new_spec_is_not_ready_while_old_pods_remain(observed):
    report(observed)
    observed.resource["metadata"]["generation"] = 2
    set_pods(pool(observed), 2, ready=2, updated=1)
    computed = report(observed)
    assert computed.observed_generation == 2
    assert conditions(computed)["Ready"] == ("False", "Progressing")
    assert conditions(computed)["Reconciling"] == ("True", "Progressing")


def test_scaling_up_from_zero_does_not_flip_ready(observed):
    report(observed)
    set_pods(pool(observed), 5, ready=0)
    add_pod(observed, state={"waiting": {"reason": "ContainerCreating"}})
    assert conditions(report(observed))["Ready"] == ("True", "Running")


def test_what_only_a_person_can_mend_stalls_the_resource(observed):
    computed = report(observed, problems=[Problem("NameClash", "taken")])
    assert conditions(computed)["Stalled"] == ("True", "NameClash")
    assert conditions(computed)["Ready"] == ("False", "NameClash")


def test_a_failed_reading_shows_its_cause_and_no_counts(observed):
    set_pods(pool(observed), 1, ready=0)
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
    add_pod(
        observed,
        restartCount=2,
        state={"waiting": {"reason": "CrashLoopBackOff"}},
        lastState={"terminated": ended},
    )
    assert report(observed).conditions[0].message == (
        "Pod worker-1: worker keeps ending (Error, exit code 1). Can't use redis://me:***@cache/0"
    )


def test_a_change_in_the_counts_alone_can_wait_but_a_condition_cannot(observed):
    idle = report(observed)
    busy = report(observed, reading(SPEC, queues={"default": {"waiting": 7}}))
    assert busy.waiting == 7
    assert summary.differs_only_in_load(idle, busy)
    assert not summary.differs_only_in_load(idle, report(observed, problems=[Problem("Rejected", "no")]))


def test_the_gist_changes_with_all_but_the_load():
    def gist(load=IDLE, problems=(), ready=True, desired=1, reason="no jobs"):
        pool = (Fleet(1, (Pod("pod-1", ready),)), Decision(desired, reason, Memory()))
        return summary.Findings(SPEC, problems, load, {"default": pool}).gist

    assert gist(reading(SPEC, 5, queues={"default": {"waiting": 7}}), reason="7 jobs waiting") == gist()
    gists = [
        gist(),
        gist(None),
        gist(FailedReading("TimerUnreachable", "no answer")),
        gist(reading(SPEC, warnings=[{"reason": "Eviction", "message": "allkeys-lru"}])),
        gist(reading(SPEC, schedules=[{"name": "nightly", "problem": "no such zone"}])),
        gist(problems=[Problem("Rejected", "no")]),
        gist(reading(SPEC, suspended=True)),
        gist(reading(SPEC, memory={"used": 9, "limit": 9, "isFull": True})),
        gist(reading(SPEC, unserved=[{"name": "old", "waiting": 1, "scheduled": 0}])),
        gist(ready=False),
        gist(desired=2),
    ]
    assert [gists.count(each) for each in gists] == [1] * len(gists)


def test_failed_jobs_and_the_oldest_wait_are_shown_and_a_wait_that_grows_is_no_change(observed):
    def at(seconds):
        waiting = {"waiting": 1, "failedJobs": 3, "oldestWaitSeconds": 60.1 + seconds}
        return report(observed, reading(SPEC, NOON.timestamp() + 0.1 + seconds, queues={"default": waiting}))

    assert (at(0).failed, at(0).oldest_waiting_since) == (3, "2027-01-01T11:59:00Z")
    assert all(at(step / 7) == at(0) for step in range(50))
    assert (report(observed).failed, report(observed).oldest_waiting_since) == (0, None)


def test_a_queue_that_no_pool_lists_is_named_and_its_counts_can_wait(observed):
    one, two = (
        report(observed, reading(SPEC, unserved=[{"name": "old", "waiting": count, "scheduled": 0}]))
        for count in (1, 2)
    )
    assert conditions(two)["UnservedQueues"] == ("True", "NoPool")
    assert [(queue.name, queue.waiting) for queue in two.unserved_queues] == [("old", 2)]
    assert summary.differs_only_in_load(one, two)
    assert not summary.differs_only_in_load(one, report(observed))


@pytest.mark.parametrize(
    ("pool", "said"),
    [
        ({"queues": ["high,default"]}, "'high,default' is one queue"),
        ({"strategy": {"type": "Recreate", "handover": {"maxFailures": 3}}}, "only `type: Handover` uses"),
        ({"resources": {"requests": {"memory": "512m"}}}, "requests.memory is '512m', which is 0.512 bytes"),
    ],
)
def test_a_spec_that_does_not_do_what_it_seems_to_gets_a_warning(observed, pool, said):
    spec = resource(redis={"url": "redis://cache"}, workers=[pool]).spec
    computed = observations.report(observed, spec, reading(spec))
    by_type = {each.type: each for each in computed.conditions}
    assert said in by_type["SpecWarning"].message
    assert by_type["Ready"].status == "True"
    assert "SpecWarning" not in conditions(report(observed))
