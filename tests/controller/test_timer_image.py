"""The timer's image in a handover, from the manifests as the operator would read them back."""

import pytest

from rq_delayed_operator import manifests, names
from rq_delayed_operator.load import FailedReading
from rq_delayed_operator.observed import Observed
from rq_delayed_operator.rollout.timer import keeps_its_image
from support.controller import reading, resource

OLD, NEW = (
    resource(image=image, workers=[{"strategy": {"type": "Handover"}}]) for image in ("shop:1", "shop:2")
)
COUNTING = reading(NEW.spec, versions={})


def sync(observed, shop, load, stage):
    """Returns the timer's image."""
    live, keeps = observed.objects[names.DEPLOYMENT], keeps_its_image(shop.spec, observed, load)
    made = manifests.children(shop, redis_image="redis:8", live_deployments=live, timer_keeps_image=keeps)
    timer, pool = (each for each in made if each["kind"] == "Deployment")
    pool["metadata"]["annotations"] = {names.STAGE_ANNOTATION: stage}
    for each in (timer, pool):
        live[each["metadata"]["name"]] = each
        each["metadata"]["generation"] = 1
    observed.wanted = {"default": pool["metadata"]["name"]}
    return timer["spec"]["template"]["spec"]["containers"][0]["image"]


@pytest.mark.parametrize(
    ("stage", "load", "image"),
    [
        ("Trial", COUNTING, "shop:1"),
        ("Stopped", COUNTING, "shop:1"),
        ("Trial", None, "shop:1"),
        ("Trial", FailedReading("RedisUnavailable", ""), "shop:1"),
        ("Passed", COUNTING, "shop:2"),
        ("Untried", COUNTING, "shop:2"),
        ("Trial", FailedReading("TimerUnreachable", ""), "shop:2"),
        ("Trial", reading(NEW.spec), "shop:2"),
    ],
)
def test_it_stays_while_the_new_one_is_in_doubt_unless_that_blocks_the_verdict(stage, load, image):
    observed = Observed("shop")
    sync(observed, OLD, COUNTING, "Passed")
    assert sync(observed, NEW, COUNTING, stage) == "shop:1"
    assert sync(observed, NEW, load, stage) == image
