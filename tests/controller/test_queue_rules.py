"""`spec.queues`, from the resource to the timer and back into the status."""

import json

import pytest

from rq_delayed.timer.flows import read_rules
from rq_delayed_operator import manifests, names
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.plan.children import is_held_back
from rq_delayed_operator.rollout import rules_first
from rq_delayed_operator.snapshot.load import FailedReading
from rq_delayed_operator.snapshot.objects import container
from rq_delayed_operator.spec import mistakes
from rq_delayed_operator.status import summary
from rq_delayed_protocol.rules import MAX_RULES, RULES_GENERATION_VARIABLE, RULES_VARIABLE
from support.controller import ROLLING, name_of, reading, resource
from support.observations import NOON, add_pod, conditions, report, rolled_out

RULE = {"name": "default", "rate": "600/min", "perKey": {"concurrency": 1}}
IN_FORCE = {"rate": "600/m", "keyConcurrency": 1}
SHOP = resource(queues=[RULE], workers=[{}, {"name": "free", "queues": ["free"]}])


def load(flow=IN_FORCE, at=0, *, waiting=0, **fields):
    queues = {"default": {"flow": flow, "waiting": waiting}}
    return reading(SHOP.spec, at, queues=queues, **fields)


def deployments(generation=1, live=None, **spec):
    shop = resource(workers=[ROLLING], **spec)
    shop = shop.model_copy(update={"metadata": shop.metadata.model_copy(update={"generation": generation})})
    made = manifests.children(shop, Platform(), live_deployments=live or {})
    return {name_of(each): each for each in made if each["kind"] == "Deployment"}


def given(made):
    variables = {each["name"]: each.get("value") for each in container(made["shop-timer"], "timer")["env"]}
    return variables[RULES_VARIABLE], variables[RULES_GENERATION_VARIABLE]


def test_only_an_edit_of_the_rules_gives_a_new_generation_and_it_restarts_no_worker():
    rules = [RULE, {"name": "$(HOME)", "paused": True}]
    first = deployments(queues=rules)
    assert RULE in json.loads(given(first)[0])
    assert deployments(2, first, queues=rules[::-1]) == first
    without = deployments(3, first)
    assert given(without) == ("[]", "3")
    assert without["shop-worker-default"] == first["shop-worker-default"]


@pytest.mark.parametrize("letter", ["\N{ROCKET}", '"', "$"])
def test_the_largest_rules_fit_one_variable_and_a_timer_reads_them(letter):
    limits = {"rate": "1000000/999days".center(32), "concurrency": 10**6}
    rules = [
        {"name": f"{n:02}" + letter * 126, "paused": True, **limits, "perKey": limits}
        for n in range(MAX_RULES)
    ]
    document, _ = given(deployments(queues=rules))
    assert len(document.encode()) < 70 * 1024
    read_rules(document, group="shop", generation=1)


@pytest.mark.parametrize(
    ("rule", "field"), [({"rate": "5/ms"}, "rate"), ({"perKey": {"rate": ""}}, "perKey.rate")]
)
def test_a_bad_rate_that_was_stored_reaches_no_pod(rule, field):
    stored = SHOP.to_object()
    stored["spec"]["queues"] = [{"name": "mail", **rule}]
    served, [mistake] = mistakes.read(stored)
    assert served is None
    assert f"{field} of the queue 'mail'" in mistake.problem.message


def with_timer(observed, since):
    add_pod(observed, "timer", ready=True, since=since)
    return observed


def held(observed, read, shop=SHOP):
    waits = rules_first.waits(shop.spec, observed, read, NOON.timestamp())
    return [name_of(each) for each in manifests.children(shop, Platform()) if is_held_back(each, waits)]


def without_pools():
    observed = rolled_out(SHOP)
    for pool in SHOP.spec.workers:
        del observed.objects[names.DEPLOYMENT][observed.wanted_name(pool.name)]
    return observed


@pytest.mark.parametrize(
    ("read", "waits_at_first", "waits_for_good"),
    [
        (None, True, True),
        (FailedReading("RedisUnavailable", ""), True, True),
        (load(None), True, True),
        (load(), False, False),
        (load({"keyConcurrency": 1, "byHand": ["rate"]}), False, False),
        (load({"rate": "1/s"}), True, False),
        (FailedReading("TimerUnreachable", ""), True, False),
    ],
)
def test_a_new_pool_waits_for_its_rules_while_waiting_can_help(read, waits_at_first, waits_for_good):
    for since, waits in ((1, waits_at_first), (60, waits_for_good)):
        assert held(with_timer(without_pools(), since), read) == ["shop-worker-default"] * waits


def test_a_running_pool_waits_only_for_a_queue_that_is_new_to_it():
    assert held(rolled_out(resource()), None) == []
    assert held(rolled_out(resource(workers=[{"queues": ["other"]}])), None) == ["shop-worker-default"]


def test_ready_says_what_a_pool_waits_for():
    observed = without_pools()
    [wait] = rules_first.waits(SHOP.spec, observed, load(None), NOON.timestamp())
    ready = report(observed, SHOP.spec, load(None), [wait.problem]).conditions[0]
    assert ready.message == "The pool default waits for the timer to put the rules of 'default' in force"


def test_the_status_has_the_rules_in_force_and_a_pause_that_runs_out_is_no_change():
    observed = rolled_out(SHOP)

    def at(seconds):
        pause = {
            "pausedBy": ["hand"],
            "heldBy": "paused",
            "opensIn": 3000 - seconds,
            "resumesIn": 600 - seconds,
            "byHand": ["key_concurrency"],
        }
        return report(observed, SHOP.spec, load(IN_FORCE | pause, NOON.timestamp() + seconds, waiting=7))

    assert at(0).to_object()["queues"] == [
        {
            "name": "default",
            "rate": "600/m",
            "perKey": {"concurrency": 1},
            "byHand": ["perKey.concurrency"],
            "pausedBy": ["hand"],
            "waiting": 7,
            "heldBy": "paused",
            "heldUntil": "2027-01-01T12:10:00Z",
        }
    ]
    assert all(at(step / 7) == at(0) for step in range(50))
    assert at(0).conditions[0].message.endswith("; the queue 'default' is paused")
    assert conditions(at(0))["Ready"] == ("True", "Running")


def test_a_change_of_rules_is_reported_at_once_and_what_they_hold_can_wait():
    observed = rolled_out(SHOP)
    reads = (
        load(),
        load(IN_FORCE | {"heldBy": "rate", "opensIn": 0.1}, waiting=9),
        load(IN_FORCE | {"concurrency": 2}),
    )
    idle, busy, changed = (report(observed, SHOP.spec, read) for read in reads)
    assert (summary.differs_only_in_load(idle, busy), summary.differs_only_in_load(idle, changed)) == (
        True,
        False,
    )
    idle, busy, changed = (summary.Findings(SHOP.spec, (), read).gist for read in reads)
    assert idle == busy != changed


def warning(read, shop=SHOP, timer_since=60):
    observed = with_timer(rolled_out(shop), timer_since)
    add_pod(observed, ready=True)
    found = [each for each in report(observed, shop.spec, read).conditions if each.type == "SpecWarning"]
    return "".join(f"{each.reason}: {each.message}" for each in found)


def test_rules_that_do_nothing_get_a_warning():
    assert warning(load()) == warning(load({"rate": "1/s"}), timer_since=1) == ""
    assert warning(load({"rate": "1/s"})).startswith("OtherRules")
    misspelt = resource(queues=[{"name": "defualt", "paused": True}])
    assert warning(None, misspelt) == (
        "UnusedRules: spec.queues has rules for 'defualt', which no pool serves: "
        "correct the name, or add it to a pool"
    )
