"""The managed Redis's own pod. Timers and workers are kept from running."""

import json

import pytest

from support.cluster import CommandError, delayed_queue, eventually, without_pods


def with_redis(**managed):
    return delayed_queue(**without_pods() | {"redis": {"managed": managed}})


def ready_pod(namespace, other_than=None):
    def ready():
        for pod in namespace.pods("redis"):
            statuses = pod["status"].get("containerStatuses", [])
            if pod["metadata"]["uid"] != other_than and any(each["ready"] for each in statuses):
                return pod["metadata"]["uid"]
        return None

    return eventually(ready)


def ask(namespace, *command):
    script = 'REDISCLI_AUTH=$REDIS_PASSWORD redis-cli "$@"'
    return namespace.kubectl("exec", "app-dq-redis-0", "--", "sh", "-c", script, "sh", *command).split()


def test_maxmemory_follows_the_real_limit_and_redis_is_ready_only_with_its_data(namespace):
    limits = {"limits": [{"type": "Container", "default": {"memory": "200Mi"}}]}
    namespace.apply({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "all"}, "spec": limits})
    namespace.apply(with_redis())
    first = ready_pod(namespace)
    assert ask(namespace, "config", "get", "maxmemory")[1] == str(100 * 2**20)
    ask(namespace, "eval", "for i = 1, 500 do redis.call('SET', i, string.rep('x', 100)) end", "0")

    # It takes 5 s to load, and answers meanwhile.
    slowly = ["--key-load-delay", "10000", "--loading-process-events-interval-bytes", "1024"]
    redis = {"name": "redis", "args": slowly, "resources": {"limits": {"memory": "300Mi"}}}
    ask(namespace, "bgrewriteaof")
    eventually(lambda: "aof_rewrite_in_progress:0" in ask(namespace, "info", "persistence"))
    namespace.apply(with_redis(podTemplate={"spec": {"containers": [redis]}}))
    ready_pod(namespace, other_than=first)
    assert ask(namespace, "dbsize") == ["500"]
    assert ask(namespace, "config", "get", "maxmemory")[1] == str(150 * 2**20)


def test_under_any_user_with_no_limit_redis_takes_half_of_the_node_and_no_backup_fills_its_volume(namespace):
    spec = {
        "securityContext": {"runAsUser": 1000680000, "runAsGroup": 0, "fsGroup": 1000680000},
        # The cluster's own volumes don't keep to their size.
        "volumes": [{"name": "small", "emptyDir": {"medium": "Memory", "sizeLimit": "6Mi"}}],
        "containers": [{"name": "redis", "volumeMounts": [{"name": "small", "mountPath": "/data"}]}],
    }
    namespace.apply(with_redis(podTemplate={"spec": spec}))
    ready_pod(namespace)
    [pod] = namespace.pods("redis")
    node = json.loads(namespace.kubectl("get", "node", pod["spec"]["nodeName"], "-o", "json"))
    allocatable = int(node["status"]["allocatable"]["memory"].removesuffix("Ki")) * 1024
    assert ask(namespace, "config", "get", "maxmemory")[1] == str(allocatable // 2)

    def back_up_and_restore():
        both = "/rq-delayed/backup | /rq-delayed/restore --replace"
        return namespace.kubectl("exec", "app-dq-redis-0", "--", "sh", "-c", both)

    ask(namespace, "sadd", "rq:queues", "rq:queue:default")
    assert "Restored." in back_up_and_restore()
    ask(namespace, "config", "set", "rdbcompression", "no")
    ask(namespace, "setrange", "large", str(3 * 2**20), "x")
    with pytest.raises(CommandError, match="too big for the volume"):
        back_up_and_restore()
    assert ask(namespace, "append", "large", "y") == [str(3 * 2**20 + 2)]


def test_an_image_with_no_shell_is_run_without_one(namespace):
    no_shell = {"name": "redis", "env": [{"name": "PATH", "value": "/usr/local/bin"}]}
    limits = {"limits": {"memory": "200Mi"}}
    namespace.apply(with_redis(podTemplate={"spec": {"containers": [no_shell]}}, resources=limits))
    ready_pod(namespace)
    script = "REDISCLI_AUTH=$REDIS_PASSWORD redis-cli config get maxmemory"
    assert str(100 * 2**20) in namespace.kubectl("exec", "app-dq-redis-0", "--", "/bin/sh", "-c", script)
