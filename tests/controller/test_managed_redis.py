import os
import shutil
import subprocess
from contextlib import suppress

import pytest
from redis import ConnectionError, Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from rq_delayed_operator import manifests
from rq_delayed_operator.manifests.platform import Platform, SecurityProfile
from rq_delayed_operator.manifests.redis_sizes import LiveRedis
from support.controller import resource
from support.managed_redis import PLATFORM, container, stateful_set, template
from support.servers import free_port
from support.waiting import wait_for


def managed(**fields):
    return {"redis": {"managed": fields}}


def stored_without_a_digest():
    """What 7232aaa made of a resource with nothing but an image, less the fields that have not changed."""
    made = stateful_set()
    del made["metadata"]["labels"]["rq-delayed.io/redis-settings"]
    del made["spec"]["volumeClaimTemplates"][0]["metadata"]["labels"]
    password = {"secretKeyRef": {"name": "shop-dq-redis", "key": "password"}}
    redis = {
        "name": "redis",
        "image": "redis:8",
        "command": ["redis-server"],
        "args": ["--requirepass", "$(REDIS_PASSWORD)", "--dir", "/data"],
        "env": [{"name": "REDIS_PASSWORD", "valueFrom": password}],
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
    }
    ids = dict.fromkeys(["runAsUser", "runAsGroup", "fsGroup"], 10001)
    template(made)["spec"] = {
        "containers": [redis],
        "imagePullSecrets": [],
        "securityContext": {**ids, "fsGroupChangePolicy": "OnRootMismatch"},
        "terminationGracePeriodSeconds": 30,
    }
    return made


def test_no_pod_owns_redis_and_its_service_outlives_the_resource():
    """With a pod among its owners, a StatefulSet that was orphaned would go with that pod."""
    service, redis, *_ = (each["metadata"] for each in manifests.children(resource(), PLATFORM))
    assert "ownerReferences" not in service
    assert [owner["kind"] for owner in redis["ownerReferences"]] == ["DelayedQueue"]


@pytest.mark.parametrize(
    ("fields", "amounts", "storage"),
    [
        ({}, {"requests": {"cpu": "50m", "memory": "512Mi"}, "limits": {"memory": "512Mi"}}, "1Gi"),
        ({"resources": {"limits": {"memory": "3Gi"}}}, {"limits": {"memory": "3Gi"}}, "6Gi"),
        (
            {"resources": {"requests": {"memory": "1G"}}, "storage": "9Gi"},
            {"requests": {"memory": "1G"}},
            "9Gi",
        ),
    ],
)
def test_a_new_redis_requests_what_it_may_use_and_its_volume_follows(fields, amounts, storage):
    made = stateful_set(**managed(**fields))
    assert container(made)["resources"] == amounts
    assert made["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"] == {"storage": storage}


def test_a_pod_template_is_merged_over_redis_and_the_workers_is_not():
    theirs = {"nodeSelector": {"disk": "ssd"}, "containers": [{"name": "redis", "args": ["--hz", "20"]}]}
    made = stateful_set(podTemplate={"spec": {"hostname": "x"}}, **managed(podTemplate={"spec": theirs}))
    assert template(made)["spec"] == template(stateful_set())["spec"] | {
        "nodeSelector": {"disk": "ssd"},
        "containers": [container(stateful_set()) | {"args": ["--hz", "20"]}],
    }


@pytest.mark.parametrize("running", [None, stateful_set(), stored_without_a_digest()])
def test_odd_templates_and_quantities_are_left_for_the_api_server_to_name(running):
    for containers in ["redis", [1], [{"name": ["redis"]}], {"name": "redis"}]:
        made = stateful_set(running, **managed(podTemplate={"spec": {"containers": containers}}))
        assert template(made)["spec"]["containers"] == containers
    assert "spec" not in template(stateful_set(running, **managed(podTemplate={"spec": None})))
    for memory in ["512MB", "", "NaN", [1], {"a": 1}, 1e400]:
        resources = {"limits": {"memory": memory}}
        assert (
            "memory"
            in container(stateful_set(running, **managed(resources=resources)))["resources"]["limits"]
        )


@pytest.mark.parametrize("running", [stateful_set(), stored_without_a_digest()])
def test_a_running_redis_is_restarted_by_neither_an_upgrade_nor_a_pools_edit(running):
    pools = [{"terminationGracePeriodSeconds": 5}, {"name": "slow", "terminationGracePeriodSeconds": 900}]
    upgraded = stateful_set(running)
    assert template(upgraded) == template(running)
    assert stateful_set(upgraded, workers=pools) == upgraded
    assert template(stateful_set(workers=pools))["spec"]["terminationGracePeriodSeconds"] == 930


EDITS = [
    managed(resources={"limits": {"memory": "1Gi"}}),
    managed(podTemplate={"metadata": {"annotations": {"a": "b"}}}),
    {"imagePullSecrets": [{"name": "registry"}]},
    {"platform": Platform("redis:9")},
    {"platform": Platform("redis:8", SecurityProfile.OPENSHIFT)},
]


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_of_its_own_settings_gives_a_running_redis_todays_template(edit):
    upgraded = stateful_set(stored_without_a_digest())
    edited = stateful_set(upgraded, **edit)
    stopped = LiveRedis(upgraded)
    assert edited == stateful_set(live=stopped, **edit)
    assert stateful_set(edited) == stateful_set(live=stopped)


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_that_comes_with_the_upgrade_restarts_redis_too(edit):
    assert template(stateful_set(stored_without_a_digest(), **edit)) != template(stored_without_a_digest())


@pytest.mark.parametrize(
    ("live", "request_", "most"),
    [
        (None, 2**27, 2**26),
        (None, 2**60, "a quarter of the disk"),
        # An upgrade shrinks none, also if only its volume is left.
        (LiveRedis(stored_without_a_digest()), 2**26, 2**60),
        (LiveRedis(claim={"metadata": {}}), 2**26, 2**60),
    ],
)
def test_redis_syncs_each_write_and_its_maxmemory_fits_what_its_pod_turns_out_to_have(
    tmp_path, live, request_, most
):
    port = free_port()
    redis = container(stateful_set(live=live))
    amounts = {"limits.memory": 2**61, "requests.memory": request_}
    given = {
        each["name"]: each.get("value") or str(amounts[each["valueFrom"]["resourceFieldRef"]["resource"]])
        for each in redis["env"]
        if each["name"] != "REDIS_PASSWORD"
    }
    command = [word.replace("$$", "$") for word in redis["command"]]
    args = ["--bind", "127.0.0.1", "--port", str(port)]
    client = Redis("127.0.0.1", port, password="se cret", retry=Retry(NoBackoff(), 0))

    def settings():
        with suppress(ConnectionError):
            return client.config_get("maxmemory*", "appendfsync")

    environment = os.environ | given | {"REDIS_PASSWORD": "se cret"}
    with subprocess.Popen([*command, *args], env=environment, cwd=tmp_path) as server:
        try:
            found = wait_for(settings)
        finally:
            server.kill()
    most = shutil.disk_usage(tmp_path).total // 4 if isinstance(most, str) else most
    assert (int(found["maxmemory"]), found["maxmemory-policy"], found["appendfsync"]) == (
        most,
        "noeviction",
        "always",
    )
