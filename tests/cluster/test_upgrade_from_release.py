"""A resource that the last release's chart, operator and pods made, with jobs flowing through its upgrade."""

import json

import pytest

from support.cluster import condition, eventually, setting, worker_names
from support.deploys import deploy, orders, release, versions, wait_idle
from support.releases import RELEASES, Version


@pytest.mark.exclusive
def test_the_operator_and_then_the_pods_upgrade_with_no_job_lost(namespace, operator):
    old_image = setting("RELEASE_IMAGE")
    try:
        operator.install_chart(chart=Version(RELEASES[-1]).source / "charts/rq-delayed", image=old_image)
        deploy(namespace, "old", strategy="RollingUpdate", image=old_image)
        # Today's CRD refuses it, but not once it is stored.
        bad = {"spec": {"schedules": [{"name": "bad", "cron": "60 * * * *", "func": "jobs.tick"}]}}
        namespace.kubectl("patch", "dq", "app", "--type=merge", "-p", json.dumps(bad))
        namespace.wait_ready()
        orders(namespace, "place(2000)")
        before = worker_names(namespace)
        [redis] = namespace.pods("redis")
    finally:
        operator.install_chart()

    warning = eventually(lambda: condition(namespace.get("dq", "app"), "SpecWarning"))
    assert (warning["reason"], "waitForCodeSeconds" in warning["message"]) == ("OldPods", True)
    assert not worker_names(namespace) & before

    # A new worker can start before the new timer, and the old timer doesn't say what release it runs.
    namespace.kubectl("rollout", "pause", "deployment/app-timer")
    namespace.apply(release("new"))

    def once_a_new_pod_is_seen():
        resource = namespace.get("dq", "app")
        newest, *older = resource["status"]["pools"][0].get("versions", [None])
        return older and (newest["stage"] != "Trial" or resource["status"]["running"] > 10) and resource

    resource = eventually(once_a_new_pod_is_seen)
    assert (versions(resource)[0]["stage"], bool(condition(resource, "SpecWarning"))) == ("Trial", False)

    namespace.kubectl("rollout", "resume", "deployment/app-timer")
    assert not condition(namespace.wait_ready(), "SpecWarning")
    eventually(lambda: versions(namespace.get("dq", "app"))[0]["stage"] == "Passed")
    assert "bad minute" in condition(namespace.get("dq", "app"), "BadSchedule")["message"]
    orders(namespace, "hurry()")
    assert wait_idle(namespace)["failed"] == 0
    assert [pod["metadata"]["uid"] for pod in namespace.pods("redis")] == [redis["metadata"]["uid"]]
    runs = orders(namespace, "runs()")
    assert (len(runs), len(dict(runs)), {by for _, by in runs}) == (2000, 2000, {"old", "new"})
