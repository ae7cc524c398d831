"""A resource that the last release's chart, operator and pods made, with jobs flowing through its upgrade."""

import pytest

from support.cluster import becomes, condition, eventually, setting, worker_names
from support.deploys import deploy, finish_orders, orders, release, versions, wait_for_orders_on
from support.releases import LAST
from support.scaling import history


@pytest.mark.exclusive
def test_the_operator_and_then_the_pods_upgrade_with_no_job_lost(namespace, operator):
    def timer_image():
        return namespace.get("deployment", "app-timer")["spec"]["template"]["spec"]["containers"][0]["image"]

    as_released = {"image": setting("RELEASE_IMAGE")}
    try:
        operator.install_chart(chart=LAST.source / "charts/rq-delayed", image=as_released["image"])
        deploy(namespace, "old", **as_released)
        [long_job] = namespace.call("schedule", job="hold", seconds=0.2)
        eventually(lambda: history(namespace, long_job))
        orders(namespace, "place(2000)")
        wait_for_orders_on(namespace, "old")
        [redis], workers = namespace.pods("redis"), worker_names(namespace)
        namespace.wait_ready()
    finally:
        operator.install_chart()

    said = namespace.wait_reason("RedisSizes", "ManagedRedisWarning")
    assert "needs a restart to sync each write" in said
    assert worker_names(namespace) == workers
    namespace.call("release", long_job)
    becomes(lambda: history(namespace, long_job), ["start", "end"])

    # Users ask for lasting processes before they upgrade the image, whose worker refuses a limit of 0.
    deploy(namespace, "old-image", **as_released, maxJobsPerProcess=0)
    wait_for_orders_on(namespace, "old-image")
    assert namespace.pool() == "app-worker-default"

    namespace.apply(release("new", strategy="Handover", maxJobsPerProcess=0))
    becomes(lambda: [each["stage"] for each in versions(namespace.get("dq", "app"))], ["Passed"])
    becomes(timer_image, setting("APP_IMAGE"))
    assert not condition(namespace.wait_ready(), "SpecWarning")
    assert finish_orders(namespace) == {"old", "old-image", "new"}
    assert [pod["metadata"]["uid"] for pod in namespace.pods("redis")] == [redis["metadata"]["uid"]]
