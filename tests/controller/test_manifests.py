from unittest.mock import ANY

import pytest

from rq_delayed_operator import manifests
from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.manifests.platform import Platform, SecurityProfile
from rq_delayed_operator.manifests.surroundings import platform_of
from rq_delayed_operator.snapshot.objects import Observed, is_owned
from support.controller import name_of, resource


def children(**spec):
    made = manifests.children(resource(**spec), Platform("redis:8"))
    return {(obj["kind"], name_of(obj)): obj for obj in made}


def pod(name="shop-worker-default", kind="Deployment", **spec):
    return children(**spec)[kind, name]["spec"]["template"]


def container(*args, **spec):
    return pod(*args, **spec)["spec"]["containers"][0]


def environment(*args, **spec):
    return {
        each["name"]: each.get("value", each.get("valueFrom")) for each in container(*args, **spec)["env"]
    }


def test_an_image_alone_gives_a_redis_a_timer_and_one_pool():
    assert list(children()) == [
        ("Service", "shop-dq-redis"),
        ("StatefulSet", "shop-dq-redis"),
        ("Service", "shop-timer"),
        ("Deployment", "shop-timer"),
        ("PodDisruptionBudget", "shop-timer"),
        ("Deployment", "shop-worker-default"),
    ]
    assert environment()["RQ_REDIS_URL"] == {"secretKeyRef": {"name": "shop-dq-redis", "key": "url"}}


def test_the_grace_period_reaches_both_the_pod_and_the_worker():
    workers = [{"terminationGracePeriodSeconds": 42}]
    assert pod(workers=workers)["spec"]["terminationGracePeriodSeconds"] == 42
    assert environment(workers=workers)["RQ_DELAYED_GRACE_PERIOD"] == "42"


def test_the_timer_serves_every_pools_queues_and_a_worker_its_own_in_order():
    workers = [{"queues": ["high", "default"]}, {"name": "bulk", "queues": ["low", "default"]}]
    assert container(workers=workers)["args"] == ["worker", "--", "high", "default"]
    assert container("shop-timer", workers=workers)["args"] == ["timer", "--", "default", "high", "low"]


def test_a_queues_name_is_neither_a_flag_nor_a_variable():
    workers = [{"queues": ["--burst", "$(RQ_REDIS_URL)"], "args": ["--preload", "$(X)"]}]
    assert container(workers=workers)["args"] == [
        "worker",
        "--preload",
        "$$(X)",
        "--",
        "--burst",
        "$$(RQ_REDIS_URL)",
    ]


def test_a_pools_app_and_limits_reach_its_worker_as_text_and_change_nothing_else():
    hosting = {
        "app": "-m flask -A 'shop:make(\"$(X)\")' rq worker",
        "lifespan": "--burst",
        "maxMemory": "1.5Gi",
    }
    workers = [hosting | {"maxJobsPerProcess": 1, "args": ["--quiet"]}]
    hosted, plain = container(workers=workers), container()

    assert hosted["args"] == [
        "worker",
        "--app=-m flask -A 'shop:make(\"$$(X)\")' rq worker",
        "--lifespan=--burst",
        "--max-memory=1.5Gi",
        "--quiet",
        "--",
        "default",
    ]
    hosted["env"].remove({"name": "RQ_DELAYED_MAX_JOBS_PER_PROCESS", "value": "1"})
    assert hosted | {"args": ["worker", "--", "default"]} == plain
    assert pod("shop-timer", workers=workers) == pod("shop-timer")


def test_max_jobs_per_process_in_env_still_holds_unless_the_pool_sets_its_own():
    name = "RQ_DELAYED_MAX_JOBS_PER_PROCESS"

    def values(**pool):
        variables = container(env=[{"name": name, "value": "50"}], workers=[pool])["env"]
        return [each["value"] for each in variables if each["name"] == name]

    assert values() == ["50"]
    assert values(maxJobsPerProcess=1) == ["1"]
    assert values(maxJobsPerProcess=0) == [""]


@pytest.mark.parametrize(
    ("pool", "variables"),
    [
        ({}, {}),
        ({"concurrency": 10, "lifespan": "shop:pool"}, {}),
        ({"maxJobsPerProcess": 1}, {"MAX_JOBS_PER_PROCESS": "1"}),
        ({"maxJobsPerProcess": 0}, {"MAX_JOBS_PER_PROCESS": "", "LASTING_PROCESSES": "true"}),
        ({"unwind": True}, {"UNWIND": "true"}),
        ({"unwind": False}, {"UNWIND": "false"}),
    ],
)
def test_a_worker_is_told_only_what_its_pool_says_about_processes(pool, variables):
    told = {name.removeprefix("RQ_DELAYED_"): value for name, value in environment(workers=[pool]).items()}
    names = told.keys() & {"MAX_JOBS_PER_PROCESS", "LASTING_PROCESSES", "UNWIND"}
    assert {name: told[name] for name in names} == variables


@pytest.mark.parametrize("name", ["shop-timer", "shop-worker-default"])
def test_a_command_comes_first_as_text_and_gets_time_to_start(name):
    wrapped = container(name, command=["sh", "-c", 'echo $$ $(HOME); exec "$@"', ""])
    assert wrapped["command"] == ["sh", "-c", 'echo $$$$ $$(HOME); exec "$$@"', "", "rq-delayed"]
    assert wrapped["args"] == container(name)["args"]
    assert wrapped["startupProbe"]["periodSeconds"] * wrapped["startupProbe"]["failureThreshold"] == 300


def test_a_change_of_autoscaling_restarts_no_pod():
    assert pod(workers=[{"protectAfterSeconds": 5}]) == pod()
    assert pod(workers=[{"autoscaling": {"maxReplicas": 3, "leadSeconds": 5}}]) == pod()


def test_a_pools_template_is_merged_over_the_resources_and_both_over_ours():
    template = pod(
        podTemplate={"spec": {"nodeSelector": {"a": "1", "b": "1"}, "containers": [{"name": "proxy"}]}},
        workers=[
            {
                "podTemplate": {
                    "metadata": {"labels": {"team": "x", "rq-delayed.io/pool": "other"}},
                    "spec": {
                        "nodeSelector": {"b": "2"},
                        "containers": [{"name": "worker", "workingDir": "/x"}],
                    },
                }
            }
        ],
    )
    assert template["spec"]["nodeSelector"] == {"a": "1", "b": "2"}
    ours, theirs = template["spec"]["containers"]
    assert ours == container() | {"workingDir": "/x", "lifecycle": ours["lifecycle"]}
    assert theirs == {"name": "proxy"}
    assert template["metadata"]["labels"] == pod()["metadata"]["labels"] | {
        "team": "x",
        "rq-delayed.io/version": ANY,
    }


def test_a_variable_in_a_template_replaces_ours_whole():
    theirs = {"env": [{"name": "A", "value": "1"}]}
    assert merge({"env": [{"name": "A", "valueFrom": {}}]}, theirs) == theirs


def test_one_volume_can_be_mounted_twice():
    ours, theirs = ({"name": "data", "mountPath": path} for path in ("/a", "/b"))
    assert merge({"volumeMounts": [ours]}, {"volumeMounts": [theirs]}) == {"volumeMounts": [ours, theirs]}


def test_null_in_a_template_removes_our_setting():
    template = pod(podTemplate={"spec": {"securityContext": {"runAsUser": None}}})
    assert "runAsUser" not in template["spec"]["securityContext"]


@pytest.mark.parametrize("containers", ["worker", [1], [{"name": ["worker"]}], {"name": "worker"}])
def test_a_malformed_template_is_left_for_the_api_server_to_name(containers):
    assert pod(podTemplate={"spec": {"containers": containers}})["spec"]["containers"] == containers


def test_an_external_redis_is_reached_through_its_secrets():
    url, password, ca = ({"name": "cache", "key": key} for key in ("url", "password", "tls.crt"))
    redis = {"urlSecretRef": url, "passwordSecretRef": password, "caSecretRef": ca, "keyPrefix": "{shop}"}
    assert not any(name == "shop-dq-redis" for _, name in children(redis=redis))
    for name in ("shop-timer", "shop-worker-default"):
        variables = environment(name, redis=redis)
        assert variables["RQ_REDIS_URL"] == {"secretKeyRef": url}
        assert variables["RQ_DELAYED_REDIS_PASSWORD"] == {"secretKeyRef": password}
        assert variables["RQ_KEY_PREFIX"] == "{shop}"
        assert variables["RQ_DELAYED_REDIS_CA_FILE"] == (
            container(name, redis=redis)["volumeMounts"][-1]["mountPath"] + "/ca.crt"
        )


def test_with_sentinel_the_url_carries_the_user_the_database_and_tls():
    sentinel = {
        "addresses": ["a:1", "b:2"],
        "masterName": "main",
        "username": "a@b",
        "database": 3,
        "tls": True,
    }
    variables = environment(redis={"sentinel": sentinel})
    assert variables["RQ_REDIS_URL"] == "rediss://a%40b@sentinel/3"
    assert (variables["RQ_DELAYED_SENTINELS"], variables["RQ_DELAYED_SENTINEL_MASTER"]) == ("a:1 b:2", "main")


def test_an_object_is_ours_by_its_controller_or_else_by_our_labels():
    metadata = children()["Service", "shop-timer"]["metadata"]
    assert is_owned({"metadata": metadata | {"labels": {}}}, name="shop", uid="uid-1")
    assert not is_owned({"metadata": metadata}, name="shop", uid="uid-2")
    assert is_owned({"metadata": metadata | {"ownerReferences": []}}, name="shop", uid="uid-2")
    assert not is_owned({"metadata": {"name": "shop-timer"}}, name="shop", uid="uid-1")


def pool_deployment(generation=1, live=(), **pool):
    shop = resource(workers=[{"strategy": {"type": "Handover"}, **pool}])
    shop = shop.model_copy(update={"metadata": shop.metadata.model_copy(update={"generation": generation})})
    by_name = {each["metadata"]["name"]: each for each in live}
    return manifests.children(shop, Platform("redis:8"), live_deployments=by_name)[-1]


def test_under_handover_only_a_change_to_the_pods_makes_a_new_deployment():
    first = pool_deployment()
    limits = {"type": "Handover", "handover": {"maxWaitSeconds": 5}}
    assert pool_deployment(2, [first], autoscaling={"maxReplicas": 99}, strategy=limits) == first
    assert pool_deployment(2, [first], concurrency=2)["metadata"]["name"] != first["metadata"]["name"]


def test_a_template_that_returns_after_its_deployment_has_gone_is_a_new_version():
    first, again = (pool_deployment(generation)["spec"] for generation in (1, 3))
    assert first["selector"] != again["selector"]
    assert again["selector"]["matchLabels"].items() <= again["template"]["metadata"]["labels"].items()


def test_a_pools_env_is_its_own_and_wins_over_the_resources():
    def listed(**values):
        return [{"name": name, "value": value} for name, value in values.items()]

    shared, own = ({"secretRef": {"name": name}} for name in ("shared", "own"))
    mail = {"env": listed(A="mail", C="$(B)"), "envFrom": [own], "failureTTLSeconds": 60}
    spec = {"env": listed(A="all", B="$(A)"), "envFrom": [shared], "workers": [mail, {"name": "other"}]}

    assert container(**spec)["env"][-3:] == listed(A="mail", B="$(A)", C="$(B)")
    assert container(**spec)["envFrom"] == [shared, own]
    assert environment(**spec)["RQ_DELAYED_FAILURE_TTL"] == "60"
    for other in ("shop-timer", "shop-worker-other"):
        assert pod(other, **spec) == pod(other, **spec | {"workers": [{}, {"name": "other"}]})


def worker_template(**container):
    return {"spec": {"containers": [{"name": "worker", **container}]}}


LIMIT = {"limits": {"memory": "32Mi"}}


@pytest.mark.parametrize(
    ("pool", "resources"),
    [
        ({}, {"requests": {"cpu": "50m", "memory": "64Mi"}}),
        ({"resources": {}}, {}),
        ({"resources": LIMIT}, LIMIT),
        ({"podTemplate": worker_template(resources=LIMIT)}, LIMIT),
        ({"podTemplate": {"spec": {"resources": LIMIT}}}, {}),
    ],
)
def test_a_worker_gets_small_requests_unless_its_user_has_spoken_and_time_to_start(pool, resources):
    made = container(workers=[pool])
    assert made["resources"] == resources
    assert made["startupProbe"]["periodSeconds"] * made["startupProbe"]["failureThreshold"] == 300


def test_a_namespaces_default_requests_win_over_ours():
    limit_range = {"spec": {"limits": [{"type": "Container", "defaultRequest": {"memory": "2Gi"}}]}}
    made = manifests.children(
        resource(), platform_of(Platform(), Observed("shop", limit_ranges=[limit_range]))
    )[-1]
    assert made["spec"]["template"]["spec"]["containers"][0]["resources"] == {"requests": {"cpu": "50m"}}


def test_a_probe_of_the_users_takes_the_place_of_ours_and_the_startup_probe_follows_it():
    own = {"exec": {"command": ["true"]}}
    made = container(podTemplate=worker_template(livenessProbe=own))
    assert made["livenessProbe"] == own | {"periodSeconds": 10, "timeoutSeconds": 5, "failureThreshold": 6}
    assert made["startupProbe"] == own | {"periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 300}
    assert container(podTemplate=worker_template(startupProbe=own))["startupProbe"] == own
    slow = container(podTemplate=worker_template(livenessProbe={"initialDelaySeconds": 900}))
    assert slow["startupProbe"]["failureThreshold"] == 960
    assert "startupProbe" not in container(podTemplate=worker_template(livenessProbe=None))


READ_ONLY = {"securityContext": {"readOnlyRootFilesystem": True}}


@pytest.mark.parametrize(
    ("name", "spec", "volumes"),
    [
        ("shop-worker-default", {}, []),
        ("shop-worker-default", {"podTemplate": worker_template(**READ_ONLY)}, ["rq-delayed-tmp"]),
        (
            "shop-worker-default",
            {
                "podTemplate": worker_template(
                    **READ_ONLY, volumeMounts=[{"name": "own", "mountPath": "/tmp/"}]
                )
            },
            ["own"],
        ),
        ("shop-timer", {}, []),
        ("shop-timer", {"command": ["doppler", "run", "--"]}, ["rq-delayed-tmp"]),
    ],
)
def test_a_read_only_root_comes_with_a_tmp_wherever_the_users_code_runs(name, spec, volumes):
    mounts = container(name, **spec).get("volumeMounts", [])
    assert [mount["name"] for mount in mounts if mount["mountPath"].startswith("/tmp")] == volumes


@pytest.mark.parametrize("profile", [SecurityProfile.OPENSHIFT, SecurityProfile.STRICT])
def test_a_profile_leaves_every_pods_user_to_the_cluster(profile):
    made = manifests.children(resource(), Platform(security=profile))
    pods = [each["spec"]["template"]["spec"] for each in made if "template" in each["spec"]]
    assert [{"runAsUser", "runAsGroup", "fsGroup"} & pod["securityContext"].keys() for pod in pods] == [
        set()
    ] * 3
    read_only = [pod["containers"][0]["securityContext"].get("readOnlyRootFilesystem", False) for pod in pods]
    assert read_only == [True, True, profile is SecurityProfile.STRICT]
