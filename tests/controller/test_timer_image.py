"""The timer's image in a handover, from the manifests as the operator would read them back."""

import pytest

from rq_delayed_operator import manifests, names
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.rollout import timer
from rq_delayed_operator.snapshot.load import FailedReading
from rq_delayed_operator.snapshot.objects import Observed
from support.controller import reading, resource


def shop(image, **pool):
    return resource(image=image, workers=[{"strategy": {"type": "Handover"}, **pool}])


OLD, NEW = shop("shop:1"), shop("shop:2")
COUNTING, UNREACHABLE = reading(NEW.spec), FailedReading("TimerUnreachable", "")


def sync(observed, shop, load, stage):
    """Returns the timer's image."""
    observed.wanted = manifests.pool_deployments(shop, Platform())
    live, image = observed.objects[names.DEPLOYMENT], timer.image(shop.spec, observed, load, 0)
    made = manifests.children(shop, Platform("redis:8"), live_deployments=live, timer_image=image)
    ours, pool = (each for each in made if each["kind"] == "Deployment")
    pool["metadata"]["annotations"] = {names.STAGE_ANNOTATION: stage}
    for each in (ours, pool):
        live[each["metadata"]["name"]] = each
        each["metadata"]["generation"] = 1
    return ours["spec"]["template"]["spec"]["containers"][0]["image"]


@pytest.mark.parametrize(
    ("stage", "load", "image"),
    [
        ("Trial", COUNTING, "shop:1"),
        ("Stopped", COUNTING, "shop:1"),
        ("Stopped", UNREACHABLE, "shop:1"),
        ("Trial", None, "shop:1"),
        ("Trial", FailedReading("RedisUnavailable", ""), "shop:1"),
        ("Passed", COUNTING, "shop:2"),
        ("Untried", COUNTING, "shop:2"),
        ("Trial", UNREACHABLE, "shop:2"),
    ],
)
def test_it_stays_while_the_new_one_is_in_doubt_unless_that_blocks_the_verdict(stage, load, image):
    observed = Observed("shop")
    sync(observed, OLD, COUNTING, "Passed")
    assert sync(observed, NEW, COUNTING, stage) == "shop:1"
    assert sync(observed, NEW, load, stage) == image


def test_it_goes_back_when_a_version_that_had_no_work_is_stopped_later():
    observed = Observed("shop")
    sync(observed, OLD, COUNTING, "Passed")
    images = [sync(observed, NEW, COUNTING, stage) for stage in ("Untried", "Stopped", "Stopped")]
    assert images == ["shop:1", "shop:2", "shop:1"]


def test_a_pool_with_an_image_of_its_own_has_no_say():
    own = {"podTemplate": {"spec": {"containers": [{"name": "worker", "image": "gpu:1"}]}}}
    observed = Observed("shop")
    sync(observed, shop("shop:1", **own), COUNTING, "Passed")
    assert sync(observed, shop("shop:2", **own), COUNTING, "Passed") == "shop:2"
