"""The managed Redis's own pod. Timers and workers are kept from running."""

import json

from support.cluster import delayed_queue, eventually, without_pods


def with_redis(**managed):
    return delayed_queue(**without_pods() | {"redis": {"managed": managed}})


def ready_pod(namespace, other_than=None):
    def ready():
        for pod in namespace.pods("redis"):
            statuses = pod["status"].get("containerStatuses", [])
            if pod["metadata"]["uid"] != other_than and any(each["ready"] for each in statuses):
                return pod["metadata"]["uid"]
        return None

    return eventually(ready, 90)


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


def test_with_no_limit_maxmemory_is_half_of_the_nodes_under_any_user(namespace):
    user = {"runAsUser": 1000680000, "runAsGroup": 0, "fsGroup": 1000680000}
    namespace.apply(with_redis(podTemplate={"spec": {"securityContext": user}}))
    ready_pod(namespace)
    [pod] = namespace.pods("redis")
    node = json.loads(namespace.kubectl("get", "node", pod["spec"]["nodeName"], "-o", "json"))
    allocatable = int(node["status"]["allocatable"]["memory"].removesuffix("Ki")) * 1024
    assert ask(namespace, "config", "get", "maxmemory")[1] == str(allocatable // 2)
    assert ask(namespace, "set", "a", "b") == ["OK"]
