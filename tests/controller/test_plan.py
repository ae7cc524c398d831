"""Edits, upgrades and mistakes through the operator's plan. test_rollout.py has deploys with jobs running."""

import json
import subprocess
import sys
from copy import deepcopy
from dataclasses import replace

import pytest

from rq_delayed_operator import names
from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.plan.writes import AnnotateTemplate, Apply, GrowVolume, SetStatus
from rq_delayed_operator.scaling.protection import KEEP_OFF
from rq_delayed_operator.snapshot.load import FailedReading
from rq_delayed_operator.snapshot.objects import container, variable
from rq_delayed_operator.snapshot.readings import Readings
from support.controller import ROLLING, process, reading, resource
from support.planning import Cluster, timestamp
from support.releases import LAST

SPEC = resource().spec
IDLE = reading(SPEC, 1000)
AT_ZERO = {"autoscaling": {"minReplicas": 0}}
GIBIBYTE = 2**30


def spec(pool=AT_ZERO, **fields):
    return {"image": "shop:1", "workers": [pool], **fields}


def run(cluster, read=IDLE, pods=()):
    """Returns the writes that it takes to settle, with Kubernetes' controllers taking their turns."""
    writes = []
    for _ in range(3):
        writes += cluster.settle(read)
        cluster.set_pods(pods)
    return writes


def running(*args, **kwargs):
    cluster = Cluster(spec(*args, **kwargs))
    run(cluster)
    return cluster


def pools(cluster):
    return {
        each["metadata"]["name"]: each["spec"]["template"] for each in cluster.observed.deployments("default")
    }


def pod(component, *, template=None, owner="", ready=True, scheduler_says=None, **state):
    scheduled = {"type": "PodScheduled", "status": str(not scheduler_says), "message": scheduler_says}
    labels = names.selector("shop", component, "default" if component == "worker" else None)
    return {
        "metadata": {
            "name": f"shop-{component}-0",
            "uid": component,
            "labels": labels,
            "ownerReferences": [{"name": f"{owner}-abc"}],
            "creationTimestamp": timestamp(0),
        },
        "spec": (template or {"spec": {"containers": [{"name": component}]}})["spec"],
        "status": {
            "phase": "Pending" if scheduler_says else "Running",
            "conditions": [{"type": "Ready", "status": str(ready)}, scheduled],
            "containerStatuses": [
                {"name": component, "image": "", "ready": ready, "restartCount": 0, **state}
            ],
        },
    }


def redis_pod(cluster):
    return pod("redis", template=cluster.observed.redis()["spec"]["template"])


def claim(size):
    amount = {"storage": size}
    return {
        "metadata": {},
        "spec": {"resources": {"requests": amount}},
        "status": {"phase": "Bound", "capacity": amount},
    }


def with_memory(limit, used=2**20):
    return reading(SPEC, 1000, memory={"used": used, "limit": limit, "isFull": False})


def test_a_plan_changes_neither_its_snapshot_nor_any_other_plan_of_it():
    one, other = Cluster(spec()), Cluster(spec())
    before = deepcopy(one.objects)
    applies = [
        [write for write in each.plan(IDLE).writes if isinstance(write, Apply)] for each in (one, other)
    ]
    assert applies[0] == applies[1] != []
    assert one.objects == before


def test_no_status_tells_of_a_new_spec_before_its_children_have_been_tried():
    cluster = running()
    assert cluster.condition()["status"] == "True"
    cluster.edit(spec(image="shop:2"))
    assert {type(write) for write in cluster.plan(IDLE).writes} == {Apply}


@pytest.mark.parametrize(
    ("pool", "strategy"),
    [
        ({}, "Handover"),
        ({"autoscaling": {"enabled": False}}, "RollingUpdate"),
        ({"strategy": {"rollingUpdate": {"maxSurge": 1}}}, "RollingUpdate"),
        ({"strategy": {"type": "Recreate"}}, "Recreate"),
    ],
)
def test_a_new_pool_hands_over_wherever_the_operator_owns_its_replicas(pool, strategy):
    cluster = running(pool)
    assert cluster.observed.resource["status"]["pools"][0]["strategy"] == strategy
    assert ("shop-worker-default" in pools(cluster)) == (strategy != "Handover")


def test_a_pool_keeps_its_deployment_when_an_apply_drops_its_stored_strategy():
    cluster = running(AT_ZERO | ROLLING)
    before = pools(cluster)
    cluster.edit(spec())
    run(cluster)
    assert pools(cluster) == before


def test_one_command_restarts_a_pool_by_handover_and_a_restart_by_hand_is_told_of_it():
    cluster = running({})
    [first] = pools(cluster)
    by_hand = {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}
    cluster.change(names.DEPLOYMENT, first, {"spec": {"template": by_hand}})
    run(cluster)
    [advice] = cluster.told("RestartedByHand")
    assert 'kubectl annotate --overwrite dq shop restart.rq-delayed.io/default="$(date)"' in advice

    asked = {"restart.rq-delayed.io/default": "today", "restart.rq-delayed.io/defualt": "today"}
    cluster.change(names.DELAYED_QUEUE, "shop", {"metadata": {"annotations": asked}})
    writes = cluster.settle(IDLE)
    [second] = (write.manifest for write in writes if isinstance(write, Apply) and not write.live)
    assert variable(container(second, "worker"), "RQ_DELAYED_TRIAL_FAILURES") == "20"
    assert "defualt names no pool" in cluster.condition("SpecWarning")["message"]
    assert "The pools are: default" in cluster.condition("SpecWarning")["message"]


@pytest.mark.parametrize("pool", [{}, ROLLING])
def test_taking_a_restarts_annotation_away_changes_no_pod(pool):
    cluster = running(pool)
    asked = {"restart.rq-delayed.io/default": "today"}
    cluster.change(names.DELAYED_QUEUE, "shop", {"metadata": {"annotations": asked}})
    cluster.settle(IDLE)
    restarted = pools(cluster)
    cluster.observed.resource["metadata"]["annotations"].clear()
    cluster.restart_operator()
    writes = cluster.settle(IDLE)
    assert pools(cluster) == restarted
    assert all(write.live for write in writes if isinstance(write, Apply))


@pytest.mark.parametrize("pool", [AT_ZERO, AT_ZERO | ROLLING])
def test_a_limit_range_replaces_no_pod_and_holds_from_the_next_deploy(pool):
    cluster = running(pool)
    before = pools(cluster)
    cluster.observed.limit_ranges = [
        {"spec": {"limits": [{"defaultRequest": {"cpu": "1", "memory": "1Gi"}}]}}
    ]
    cluster.restart_operator()
    run(cluster)
    assert pools(cluster) == before
    cluster.edit(spec(pool, image="shop:2"))
    run(cluster)
    [worker] = (each["spec"]["containers"][0] for each in pools(cluster).values() if "shop:2" in str(each))
    assert worker["resources"] == {}


AS_RELEASED = """
import json, sys
from rq_delayed_operator import manifests
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.spec.resource import DelayedQueue
resource = DelayedQueue.model_validate_json(sys.argv[1])
print(json.dumps([resource.spec.to_object(), manifests.children(resource, Platform())]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("reason", ["Running", "Crashing"])
@pytest.mark.parametrize("strategy", [{}, {"type": "Handover"}])
def test_an_upgrade_restarts_no_worker_and_no_redis_and_says_what_that_redis_lacks(strategy, reason):
    cluster = Cluster(spec({"strategy": strategy}))
    command = [sys.executable, "-c", AS_RELEASED, json.dumps(cluster.observed.resource)]
    path = {"PYTHONPATH": f"{LAST.source}/operator:{LAST.source}/protocol"}
    stored, made = json.loads(subprocess.check_output(command, env=path))
    ready = {"type": "Ready", "status": "True", "reason": reason, "message": "", "observedGeneration": 2}
    status = {"observedGeneration": 2, "conditions": [ready | {"lastTransitionTime": timestamp(0)}]}
    cluster.change(names.DELAYED_QUEUE, "shop", {"spec": stored, "status": status})
    for child in made:
        cluster.store(next(kind for kind in names.CHILD_KINDS if kind.name == child["kind"]), child)
    redis, workers = redis_pod(cluster), pools(cluster)
    cluster.set_pods([redis])
    cluster.observed.claim = claim("1Gi")

    cluster.refuses = lambda write: isinstance(write, Apply)
    run(cluster, pods=[redis])
    cluster.refuses = lambda write: False
    run(cluster, with_memory(12 * GIBIBYTE, used=200 * 2**20), [redis])

    assert pools(cluster) == workers
    assert cluster.observed.redis()["spec"]["template"]["spec"] == redis["spec"]
    assert KEEP_OFF.items() <= names.annotations(cluster.observed.pods("redis")[0]).items()
    said = cluster.condition("ManagedRedisWarning")["message"]
    assert "may grow to 12Gi, but requests 64Mi and has a volume of 1Gi" in said
    assert "request and limit to 1Gi and storage to 2Gi" in said
    assert "needs a restart to sync each write" in said


@pytest.mark.parametrize(
    ("edit", "volume", "maxmemory", "said"),
    [
        ({}, "1Gi", 243 * 2**20, ""),
        ({}, "500Mi", 120 * 2**20, "to use its memory, set spec.redis.managed.storage to 1Gi"),
        ({}, "1Gi", 120 * 2**20, "restart to use its grown volume"),
        ({}, "1Gi", GIBIBYTE, "may grow to 1Gi, but requests 512Mi"),
        ({"redis": {"managed": {"storage": "500Mi"}}}, "1Gi", 2**28, "can't shrink"),
        ({"workers": [{"terminationGracePeriodSeconds": 900}]}, "1Gi", 2**28, "restart to wait 930 s"),
    ],
)
def test_what_a_running_redis_lacks_is_named_with_its_cure(edit, volume, maxmemory, said):
    cluster = running()
    cluster.observed.claim, redis = claim(volume), redis_pod(cluster)
    cluster.set_pods([redis])
    cluster.edit(spec() | edit)
    run(cluster, with_memory(maxmemory), [redis])
    message = cluster.condition("ManagedRedisWarning").get("message", "")
    assert said in message if said else not message
    assert "restart" not in said or "`kubectl rollout restart statefulset/shop-dq-redis`" in message


@pytest.mark.parametrize(("storage", "is_named"), [("1Gi", False), ("20Gi", True)])
def test_a_volume_that_the_operator_may_not_grow_is_named_with_the_missing_rights(storage, is_named):
    cluster = running()
    refused = {"metadata": {}}
    cluster.observed.claim, redis = refused, redis_pod(cluster)
    cluster.set_pods([redis])
    cluster.edit(spec() | {"redis": {"managed": {"storage": storage}}})
    run(cluster, with_memory(2**28), [redis])
    message = cluster.condition("ManagedRedisWarning").get("message", "")
    assert ("get and patch on persistentvolumeclaims" in message) == is_named


@pytest.mark.parametrize("managed", [{"storage": "4Gi"}, {"resources": {"limits": {"memory": "2Gi"}}}])
def test_the_volume_grows_from_the_resource_and_a_refusal_leaves_it_ready(managed):
    cluster = running()
    cluster.observed.claim, cluster.refuses = claim("1Gi"), lambda write: isinstance(write, GrowVolume)
    template = cluster.observed.redis()["spec"]["volumeClaimTemplates"]
    cluster.edit(spec(redis={"managed": managed}))
    run(cluster)
    assert cluster.condition()["status"] == "True"
    assert (
        "to 4Gi (from spec.redis.managed.storage) was rejected" in cluster.condition("SpecWarning")["message"]
    )
    cluster.refuses = lambda write: False
    run(cluster)
    assert cluster.observed.claim["spec"]["resources"]["requests"] == {"storage": "4Gi"}
    assert (cluster.condition("SpecWarning"), cluster.observed.redis()["spec"]["volumeClaimTemplates"]) == (
        {},
        template,
    )


def test_the_restart_for_a_new_password_outlasts_a_refusal_and_the_operator():
    def restarted():
        workloads = [cluster.observed.redis(), *cluster.objects[names.DEPLOYMENT].values()]
        return ["password-made-at" in str(each["spec"]["template"]) for each in workloads]

    cluster = running()
    waiting = {"reason": "CreateContainerConfigError", "message": 'secret "shop-dq-redis" not found'}
    missing = [pod("timer", ready=False, state={"waiting": waiting})]
    cluster.now += 60
    run(cluster, pods=missing)
    assert not any(restarted()), "the Secret was put back as it was"
    cluster.secrets.clear()
    cluster.refuses = lambda write: isinstance(write, AnnotateTemplate)
    run(cluster)
    run(cluster, pods=missing)
    assert (cluster.secrets, any(restarted())) == ({"shop-dq-redis"}, False)
    cluster.refuses = lambda write: isinstance(write, AnnotateTemplate) and "worker" in write.name
    run(cluster)
    cluster.refuses = lambda write: False
    cluster.restart_operator()
    run(cluster)
    assert all(restarted())


def test_a_typo_in_redis_memory_does_not_grow_its_volume_for_good():
    cluster = running()
    cluster.observed.claim = claim("1Gi")
    cluster.edit(spec(redis={"managed": {"resources": {"limits": {"memory": "512Gi"}}}}))
    assert not any(isinstance(write, GrowVolume) for write in run(cluster))
    assert GrowVolume("1024Gi") in run(cluster, pods=[merge(redis_pod(cluster), AS_REQUESTED)])


AS_REQUESTED = {"spec": {"containers": [{"name": "redis", "resources": {"requests": {"memory": "512Gi"}}}]}}


def test_refused_pods_are_tried_again_every_few_seconds_and_the_message_has_no_stale_count():
    cluster = running({})
    [name] = pools(cluster)
    said = 'pods "x" is forbidden: exceeded quota: all, requested: pods=1, used: pods=7, limited: pods=7'
    failure = {"type": "ReplicaFailure", "status": "True", "message": said}
    cluster.change(names.DEPLOYMENT, name, {"status": {"conditions": [failure]}})
    tries = set()
    for cluster.now in range(1000, 1060):
        cluster.settle(IDLE)
        tries.add(names.annotations(cluster.objects[names.DEPLOYMENT][name])["rq-delayed.io/retried-at"])
    assert len(tries) == 4
    assert cluster.condition()["message"].endswith("exceeded quota: all, requested: pods=1, limited: pods=7")


def test_only_redis_is_made_until_a_backup_has_been_restored():
    cluster = Cluster(spec(), annotations={"rq-delayed.io/await-restore": "true"})
    run(cluster, FailedReading("TimerUnreachable", ""))
    assert (bool(cluster.observed.redis()), cluster.objects[names.DEPLOYMENT]) == (True, {})
    assert cluster.condition()["reason"] == "AwaitingRestore"
    cluster.change(
        names.DELAYED_QUEUE, "shop", {"metadata": {"annotations": {"rq-delayed.io/await-restore": None}}}
    )
    run(cluster, reading(SPEC, 1000, suspended=True))
    assert cluster.condition()["message"] == "RQ is suspended, so no job starts until `rq resume`"


def test_a_status_that_is_refused_is_tried_again():
    cluster = Cluster(spec())
    cluster.refuses = lambda write: isinstance(write, SetStatus)
    run(cluster)
    cluster.refuses = lambda write: False
    run(cluster)
    assert cluster.condition()["status"] == "True"


def test_a_mistake_holds_back_its_own_pool_while_another_scales():
    mail = {"name": "mail", "autoscaling": {"minReplicas": 0}}
    cluster = Cluster(spec() | {"workers": [AT_ZERO, mail]})
    run(cluster)
    before, misspelt = (
        pools(cluster),
        {"podTemplate": {"spec": {"containers": [{"name": "workers", "tty": True}]}}},
    )
    cluster.edit(spec() | {"workers": [AT_ZERO | misspelt, mail | {"autoscaling": {"minReplicas": 2}}]})
    run(cluster)
    assert (pools(cluster), cluster.observed.deployments("mail")[0]["spec"]["replicas"]) == (before, 2)
    assert cluster.condition("Stalled")["message"] == (
        "spec.workers[default].podTemplate.spec.containers has 'workers', with no image: "
        "name it worker to change ours, or give a sidecar its image"
    )


def test_a_pool_whose_rollout_is_stuck_says_why_it_does_not_shrink():
    cluster = running(ROLLING | {"autoscaling": {"scaleDownDelaySeconds": 0}})
    stuck = {"spec": {"replicas": 3}, "status": {"replicas": 4, "updatedReplicas": 1}}
    cluster.change(names.DEPLOYMENT, "shop-worker-default", stuck)
    cluster.now += 5
    cluster.settle(reading(SPEC, cluster.now))
    assert (
        "no pod is removed until the rollout has ended"
        in cluster.observed.resource["status"]["pools"][0]["reason"]
    )


@pytest.mark.parametrize(
    ("args", "slots"),
    [
        (["--concurrency", "50"], 100),
        (["--concurrency=50", "--processes=1", "--quiet"], 50),
        (["--concurrency", "50", "--max-jobs-per-process", "1"], 2),
        (["--concurrency", "many"], 2),
        (["--processes"], 2),
    ],
)
def test_the_autoscaler_reckons_with_flags_that_size_a_pod(args, slots):
    assert resource(workers=[{"processes": 2, "args": args}]).spec.workers[0].slots == slots


def test_a_flag_that_overrides_what_the_operator_counts_on_is_named_with_its_field():
    said = running({"args": ["--grace-period=1h"]}).condition("SpecWarning")["message"]
    assert said.endswith(
        "--grace-period, which the operator sets and counts on: set terminationGracePeriodSeconds"
    )


TAINTED = (
    "0/2 nodes are available: 2 node(s) had untolerated taint {pool: jobs}. preemption: 0/2 are helpful."
)
CORDONED = (
    "0/2 nodes are available: 1 node(s) were unschedulable, 1 node(s) had volume node affinity conflict."
)


@pytest.mark.parametrize(
    ("pending", "cure"),
    [
        (pod("timer", ready=False, scheduler_says=TAINTED), "set tolerations in spec.timer.podTemplate too"),
        (
            pod("redis", ready=False, scheduler_says=TAINTED),
            "set tolerations in spec.redis.managed.podTemplate too",
        ),
        (pod("redis", ready=False, scheduler_says=CORDONED), "cordoned: `kubectl uncordon` that node"),
        (
            pod("redis", ready=False, scheduler_says="1 Insufficient memory, 1 node(s) were unschedulable,"),
            "unschedulable. Make room on the node of its volume, or lower spec.redis.managed.resources",
        ),
        (
            pod("timer", ready=False, restartCount=2, lastState={"terminated": {"exitCode": 1}}),
            "set serviceAccountName in spec.timer.podTemplate too",
        ),
        (
            pod(
                "redis",
                ready=False,
                lastState={"terminated": {"exitCode": 1, "message": "No space left on device"}},
            ),
            "its volume is full: raise spec.redis.managed.storage",
        ),
    ],
)
def test_a_pod_that_does_not_come_up_is_named_with_what_to_set(pending, cure):
    cluster = running(podTemplate={"spec": {"tolerations": [{"key": "pool"}], "serviceAccountName": "shop"}})
    cluster.set_pods([pending])
    is_redis = "redis" in pending["metadata"]["name"]
    kind, name = (names.STATEFUL_SET, "shop-dq-redis") if is_redis else (names.DEPLOYMENT, "shop-timer")
    cluster.change(kind, name, {"status": {"readyReplicas": 0}})
    cluster.settle(FailedReading("TimerUnreachable", ""))
    assert cluster.condition()["message"].endswith(cure)


def test_workers_are_not_missing_just_after_redis_has_come_back():
    cluster, readings = running({}), Readings()
    worker = pod("worker", owner=next(iter(pools(cluster))))
    readings.add(reading(SPEC, 900, workers=[process("shop-worker-0")]), 900)
    readings.add(FailedReading("RedisUnavailable", ""), 990)
    for cluster.now, reason in [(1000, "Running"), (1059, "Running"), (1065, "WorkersMissing")]:
        readings.add(replace(IDLE, at=cluster.now), cluster.now)
        run(cluster, readings.current, [worker])
        assert cluster.condition()["reason"] == reason
