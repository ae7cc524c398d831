import pytest

from rq_delayed_operator import names
from rq_delayed_operator.events import conditions
from rq_delayed_operator.events.crashes import Crashes
from rq_delayed_operator.events.hand_backs import HandBacks
from rq_delayed_operator.events.notice import BURST, Budget, Notice
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.snapshot.load import FailedReading
from rq_delayed_operator.spec.status import Status
from support.controller import reading, resource
from support.observations import add_pod, report, rolled_out

SHOP = resource()
IDLE = reading(SHOP.spec)


def test_a_flood_gives_a_burst_then_one_a_minute_and_its_last_word_and_silences_no_other_topic():
    budget, told = Budget(), []
    for second in range(3600 + 120):
        flood = [Notice.normal("Scaled", str(second), about="a")] if second < 3600 else []
        rare = [Notice.normal("Scaled", "rare", about="b")] if second == 1000 else []
        told += [(second, notice.message) for notice in budget.admit(flood + rare, second)]
    assert (1000, "rare") in told
    assert len(told) == BURST + 60 + 1
    assert told[-1] == (3600, "3599 (59 before it are only in the operator's log)")


def test_routine_news_does_not_put_off_a_warning_or_come_after_it():
    budget, fault = Budget(), Notice("ReleaseFailed", "", True, "Ready")
    budget.admit([Notice("Progressing", "", False, "Ready")] * (BURST + 5), 0)
    assert (budget.admit([fault], 1), budget.admit([], 3600)) == ([fault], [])


def test_each_change_of_a_condition_is_told_once():
    observed, before = rolled_out(SHOP), Status()

    def told(load, *problems):
        nonlocal before
        earlier, before = before, report(observed, SHOP.spec, load, problems)
        return [(notice.reason, notice.is_warning) for notice in conditions.changes(earlier, before)]

    unsafe = reading(SHOP.spec, warnings=[{"reason": "EvictionPolicy", "message": "allkeys-lru"}])
    assert told(None) == [("Progressing", False)]
    assert told(IDLE) == [("Running", False)]
    assert told(reading(SHOP.spec, queues={"default": {"waiting": 7}})) == []
    assert told(unsafe) == [("EvictionPolicy", True)]
    assert told(unsafe) == []
    assert told(IDLE) == [("Cleared", False)]
    assert told(FailedReading("BadAnswer", "one")) == [("BadAnswer", True)]
    assert told(FailedReading("BadAnswer", "another")) == []
    assert (
        told(IDLE, Problem("Rejected", "one"))
        == told(IDLE, Problem("Rejected", "two"))
        == [("Rejected", True)]
    )


@pytest.mark.parametrize(
    ("ended", "cause"),
    [
        ({"exitCode": 137, "reason": "OOMKilled"}, "ran out of memory (its limit is 256Mi)"),
        ({"exitCode": 137, "reason": "Error"}, "liveness probe"),
        ({"exitCode": 139}, "SIGSEGV"),
        ({"exitCode": 0}, "--max-jobs"),
        ({"exitCode": 1, "message": "Traceback\nKeyError: 'DSN'\n"}, "exit code 1: KeyError: 'DSN'"),
        ({"exitCode": 1, "message": "OSError: token=hunter2\n"}, "exit code 1: OSError: token=***"),
    ],
)
def test_a_container_that_ends_is_told_once_with_its_likely_cause(ended, cause):
    observed, crashes = rolled_out(SHOP), Crashes()

    def told(**state):
        pod = add_pod(observed, **state)
        pod["spec"]["containers"][0]["resources"] = {"limits": {"memory": "256Mi"}}
        return [notice.message for notice in crashes.of_pods([pod])]

    assert told(lastState={"terminated": ended | {"finishedAt": "before the operator started"}}) == []
    death = {"terminated": ended | {"finishedAt": "now"}}
    [message] = told(state=death)
    assert cause in message
    assert told(lastState=death) == []


def test_a_drain_and_an_init_step_are_no_crash_but_an_eviction_is_told():
    observed, crashes, done = rolled_out(SHOP), Crashes(), {"terminated": {"exitCode": 0}}
    crashes.of_pods([])
    add_pod(observed, name="drained", state=done)["metadata"]["deletionTimestamp"] = "now"
    add_pod(observed, name="migrated")["status"]["initContainerStatuses"] = [{"name": "init", "state": done}]
    add_pod(observed, name="evicted", state=done)["status"] |= {
        "reason": "Evicted",
        "message": "low on memory",
    }
    told = crashes.of_pods(observed.objects[names.POD].values())
    assert [notice.message for notice in told] == ["Pod evicted was evicted: low on memory"]


def test_jobs_that_come_back_from_a_crash_are_told_from_the_first_reading_on():
    crashes = Crashes()

    def told(recovered):
        queue = {"recovered": recovered, "lastCrash": "SIGKILL"}
        return [each.message for each in crashes.of_jobs(reading(SHOP.spec, queues={"default": queue}).load)]

    assert [told(7), told(9), told(9), told(0)] == [
        [],
        ["2 jobs went back to 'default' after a crash: SIGKILL"],
        [],
        [],
    ]


def test_a_job_that_keeps_being_handed_back_is_told_each_time():
    hand_backs = HandBacks()
    loads = (reading(SHOP.spec, handedBack=[{"id": "a", "queue": "q", "count": n}]).load for n in (3, 3, 4))
    assert [len(list(hand_backs.of_jobs(load))) for load in loads] == [1, 0, 1]
