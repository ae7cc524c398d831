"""The managed Redis's own pod, its memory and its volume."""

import pytest

from support.cluster import (
    WORKERS,
    CommandError,
    becomes,
    condition,
    delayed_queue,
    eventually,
    setting,
    without_pods,
)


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


def test_maxmemory_follows_the_real_request_and_redis_is_ready_only_with_its_data(namespace):
    limits = {"limits": [{"type": "Container", "default": {"memory": "200Mi"}}]}
    namespace.apply({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "all"}, "spec": limits})
    namespace.apply(with_redis())
    first = ready_pod(namespace)
    assert ask(namespace, "config", "get", "maxmemory")[1] == str(256 * 2**20)
    assert ask(namespace, "config", "get", "appendfsync")[1] == "always"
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


def test_the_volume_grows_from_the_resource_if_its_class_allows_that(namespace):
    def allow(value):
        namespace.kubectl("patch", "storageclass", "standard", "-p", f'{{"allowVolumeExpansion": {value}}}')

    def requested():
        return namespace.get("pvc", "data-app-dq-redis-0")["spec"]["resources"]["requests"]["storage"]

    namespace.apply(with_redis())
    first = ready_pod(namespace)
    namespace.apply(with_redis(storage="20Gi"))
    namespace.wait_saying("must support resize", "SpecWarning")
    allow("true")
    try:
        becomes(requested, "20Gi")
    finally:
        allow("false")

    namespace.kubectl("delete", "dq", "app", "--cascade=orphan")
    assert "ownerReferences" not in namespace.get("statefulset", "app-dq-redis")["metadata"]
    assert ready_pod(namespace) == first


FILL = """
import os, jobs, redis, rq
queue, added = rq.Queue(connection=jobs.connection()), 0
try:
    while queue.connection.info("memory")["used_memory"] < {most}:
        queue.enqueue(len, os.urandom(100_000), result_ttl=0)
        added += 1
except (redis.ResponseError, redis.ConnectionError):
    pass
print(added)
"""
# A producer may be refused for its own buffers, and leave Redis a little short of full.
OVERFILL = """
import jobs
jobs.connection().eval("#!lua flags=allow-oom\\nreturn redis.call('SETRANGE', 'ballast', 1000000, 'x')", 0)
"""


def test_a_redis_that_fills_up_warns_first_and_is_drained_and_a_full_disk_loses_no_job(namespace):
    """At an eighth of the default sizes. The cluster's own volumes don't keep to theirs."""
    mount = {"volumeMounts": [{"name": "small", "mountPath": "/data"}]}
    restricted = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    beside = {"image": setting("REDIS_IMAGE"), "command": ["sleep", "1d"], "securityContext": restricted}
    spec = {
        "volumes": [{"name": "small", "emptyDir": {"medium": "Memory", "sizeLimit": "128Mi"}}],
        "containers": [{"name": "redis", **mount}, {"name": "beside", **mount, **beside}],
    }
    managed = {"resources": {"requests": {"memory": "64Mi"}}, "podTemplate": {"spec": spec}}

    def apply(**pool):
        pool = {"concurrency": 4, "autoscaling": {"maxReplicas": 1}, **pool}
        namespace.apply(delayed_queue(redis={"managed": managed}, timer={"replicas": 1}, workers=[pool]))

    def fill(mebibytes):
        return int(namespace.python(FILL.format(most=mebibytes * 2**20)))

    def on_the_volume(script):
        namespace.kubectl("exec", "app-dq-redis-0", "-c", "beside", "--", "sh", "-c", script)

    apply(suspend=True)
    namespace.wait_ready()
    added = fill(28)
    namespace.wait_reason("RedisNearlyFull", "RedisWarning")
    assert condition(namespace.get("dq", "app"), "Ready")["status"] == "True"
    added += fill(1000)
    namespace.python(OVERFILL)
    namespace.wait_reason("RedisFull")
    apply()
    becomes(lambda: namespace.call("load")["queues"]["default"]["finished"], added)
    log = namespace.kubectl("logs", "app-dq-redis-0", "-c", "redis")
    assert ("AOF rewrite finished successfully" in log, "No space left" in log) == (True, False)
    assert {each["restartCount"] for each in namespace.pods("redis")[0]["status"]["containerStatuses"]} == {0}

    apply(suspend=True)
    eventually(lambda: not namespace.list("pods", WORKERS))
    on_the_volume("cat /dev/zero >/data/ballast; truncate -s -2M /data/ballast")
    accepted = fill(1000)
    namespace.wait_reason("RedisDiskFull")
    on_the_volume("rm /data/ballast")
    namespace.wait_ready()
    assert namespace.call("counts")["waiting"] == accepted > 0


def test_under_any_user_redis_takes_a_quarter_of_a_small_volume_and_no_backup_fills_its_volume(namespace):
    spec = {
        "securityContext": {"runAsUser": 1000680000, "runAsGroup": 0, "fsGroup": 1000680000},
        # The cluster's own volumes don't keep to their size.
        "volumes": [{"name": "small", "emptyDir": {"medium": "Memory", "sizeLimit": "6Mi"}}],
        "containers": [{"name": "redis", "volumeMounts": [{"name": "small", "mountPath": "/data"}]}],
    }
    namespace.apply(with_redis(podTemplate={"spec": spec}))
    ready_pod(namespace)
    assert ask(namespace, "config", "get", "maxmemory")[1] == str(6 * 2**20 // 4)
    ask(namespace, "config", "set", "maxmemory", "100mb")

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
