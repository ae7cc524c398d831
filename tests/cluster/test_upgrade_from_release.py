"""A resource that the last release's chart, operator and pods made, with jobs flowing through its upgrade."""

import pytest

from support.cluster import becomes, condition, setting
from support.deploys import deploy, finish_orders, orders, release, versions, wait_for_orders_on
from support.releases import LAST


@pytest.mark.exclusive
def test_the_operator_and_then_the_pods_upgrade_with_no_job_lost(namespace, operator):
    def timer_image():
        return namespace.get("deployment", "app-timer")["spec"]["template"]["spec"]["containers"][0]["image"]

    as_released = {"strategy": "RollingUpdate", "image": setting("RELEASE_IMAGE")}
    try:
        operator.install_chart(chart=LAST.source / "charts/rq-delayed", image=as_released["image"])
        deploy(namespace, "old", **as_released)
        orders(namespace, "place(2000)")
        wait_for_orders_on(namespace, "old")
        [redis] = namespace.pods("redis")
    finally:
        operator.install_chart()

    # Users ask for lasting processes before they upgrade the image, whose worker refuses a limit of 0.
    deploy(namespace, "old-image", **as_released, maxJobsPerProcess=0)
    wait_for_orders_on(namespace, "old-image")

    namespace.apply(release("new", maxJobsPerProcess=0))
    becomes(lambda: [each["stage"] for each in versions(namespace.get("dq", "app"))], ["Passed"])
    becomes(timer_image, setting("APP_IMAGE"))
    assert not condition(namespace.wait_ready(), "SpecWarning")
    assert finish_orders(namespace) == {"old", "old-image", "new"}
    assert [pod["metadata"]["uid"] for pod in namespace.pods("redis")] == [redis["metadata"]["uid"]]
