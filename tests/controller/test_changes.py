"""What a pass would write."""

from copy import deepcopy

import pytest

from rq_delayed_operator import manifests, names
from rq_delayed_operator.events.notice import Notice
from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.plan import children
from rq_delayed_operator.plan.children import Applied
from rq_delayed_operator.plan.pools import writes
from rq_delayed_operator.plan.writes import Annotate, Resize
from rq_delayed_operator.rollout.roles import assign_roles
from rq_delayed_operator.rollout.versions import versions_of
from rq_delayed_operator.scaling.decision import Decision, Memory
from support.controller import ROLLING, process, reading, resource
from support.observations import NOON, add_pod, rolled_out

SHOP = resource(workers=[ROLLING])
MANIFEST = manifests.children(SHOP, Platform())[-1]
LIVE = rolled_out(SHOP).deployment("default")
LAST = Applied.of(MANIFEST, LIVE)


def owned_by(kind, name):
    return {
        "metadata": {"ownerReferences": [{"kind": kind, "name": name, "uid": "other", "controller": True}]}
    }


def with_worker(**fields):
    return {"spec": {"template": {"spec": {"containers": [{"name": "worker", **fields}]}}}}


@pytest.mark.parametrize(
    ("edit", "change"),
    [
        ({}, "none"),
        ({"spec": {"replicas": 9}, "metadata": {"annotations": {"a": "b"}}}, "none"),
        (with_worker(image="other"), "update"),
        ({"metadata": {"ownerReferences": None}}, "update"),
        ({"metadata": {"deletionTimestamp": "now"}}, "Progressing"),
        (owned_by("DelayedQueue", "shop"), "Progressing"),
        (owned_by("Rollout", "shop"), "NameClash"),
    ],
)
def test_a_child_is_written_only_if_it_is_ours_and_differs(edit, change):
    live = merge(LIVE, edit)
    obstacle = children.obstacle(MANIFEST, live, name="shop", uid="uid-1")
    assert (obstacle.reason if obstacle else "update") == change or change == "none"
    assert children.differs(MANIFEST, live, LAST) == (change != "none")


def test_an_update_keeps_a_pools_replicas_and_is_for_the_version_that_was_seen():
    update = children.as_update(MANIFEST, merge(LIVE, {"spec": {"replicas": 9}}))
    assert (update["spec"]["replicas"], update["metadata"]["resourceVersion"]) == (9, "1")


RESTARTED = {"spec": {"template": {"metadata": {"annotations": {"restartedAt": "now"}}}}}
ADDED = with_worker(env=[{"name": "BY_HAND", "value": "1"}])


@pytest.mark.parametrize(
    ("undone", "kept", "reason", "is_restored"),
    [
        (with_worker(image="old"), {}, "Reverted", False),
        (with_worker(image="old"), ADDED, "Reverted", True),
        ({}, ADDED, "Edited", False),
        ({}, {"spec": {"paused": True}}, "Paused", False),
        ({}, RESTARTED, None, False),
    ],
)
def test_an_edit_by_hand_is_told_whether_it_is_undone_or_kept(undone, kept, reason, is_restored):
    applied = merge(LIVE, kept)
    live, new = merge(applied, undone), Applied.of(MANIFEST, applied)
    notice = children.news("it", live, new, LAST)
    assert (notice and notice.reason) == reason
    assert children.template_to_restore(live, new, LAST) == (
        LIVE["spec"]["template"] if is_restored else None
    )


@pytest.mark.parametrize("last", [LAST, None])
def test_a_new_template_is_a_rollout_also_just_after_a_restart(last):
    new = Applied.of(*(merge(each, with_worker(image="new")) for each in (MANIFEST, LIVE)))
    assert children.news("it", LIVE, new, last).reason == "RollingOut"
    assert children.template_to_restore(LIVE, new, last) is None
    assert children.news("it", LIVE, LAST, None) is children.news("it", None, LAST, None) is None


def test_a_removed_pool_goes_but_a_pools_older_version_stays():
    observed = rolled_out(resource(workers=[ROLLING, ROLLING | {"name": "gone"}]))
    shop = resource(workers=[{"strategy": {"type": "Handover"}}])
    observed.wanted = manifests.pool_deployments(shop, Platform())
    surplus = children.surplus(manifests.children(shop, Platform()), observed)
    assert [obj["metadata"]["name"] for _, obj in surplus] == ["shop-worker-gone"]


def next_writes(shop, observed, desired):
    [pool], now = shop.spec.workers, NOON.timestamp()
    versions, load = versions_of(observed, pool.name, now), reading(shop.spec, workers=[process("worker-1")])
    planned, decision = (
        assign_roles(pool, versions, desired, load.load, now),
        Decision(desired, "why", Memory()),
    )
    return list(writes(pool.name, versions, planned, decision, load, observed, now))


def test_a_pool_grows_in_one_write_and_shrinks_by_first_asking_a_pod():
    observed = rolled_out(SHOP)
    add_pod(observed, ready=True)
    assert next_writes(SHOP, observed, 1) == []
    assert next_writes(SHOP, observed, 3) == [
        Resize("shop-worker-default", 3),
        Notice.normal("Scaled", "Pool default 1 → 3: why", about="default"),
    ]
    [retirement] = next_writes(SHOP, observed, 0)
    assert (retirement.kind, retirement.name) == (names.POD, "worker-1")


def test_a_handover_is_noted_and_told_before_any_pod_is_touched():
    old, new = (resource(image=image, workers=[{"strategy": {"type": "Handover"}}]) for image in "ab")
    observed, first = rolled_out(new), deepcopy(rolled_out(old).deployment("default"))
    first["metadata"]["annotations"] = {names.STAGE_ANNOTATION: "Passed", names.ORDER_ANNOTATION: "1"}
    observed.objects[names.DEPLOYMENT][first["metadata"]["name"]] = first
    note, notice, *rest = next_writes(new, observed, 2)
    assert (type(note), note.name, notice.reason) == (Annotate, observed.wanted_name("default"), "RollingOut")
    assert [each.replicas for each in rest if isinstance(each, Resize)] == [2, 2]
