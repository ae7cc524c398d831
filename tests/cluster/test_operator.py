"""What the operator does with a resource. The tests share one, and the last of them deletes it."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.chart import metrics_in_alerts
from support.cluster import (
    PATIENCE,
    CommandError,
    becomes,
    condition,
    delayed_queue,
    eventually,
    is_ready,
    operator_page,
    setting,
    temporary_namespace,
    worker_names,
)
from support.controller import ROLLING

CHILDREN = "deployments,statefulsets,services,poddisruptionbudgets"
POOL = ROLLING | {"terminationGracePeriodSeconds": PATIENCE, "autoscaling": {"maxReplicas": 1}}
SPEC = {"timer": {"replicas": 1}, "workers": [POOL]}


@pytest.fixture(scope="module")
def app():
    with temporary_namespace() as namespace:
        namespace.deploy(**SPEC)
        yield namespace


def test_everything_runs_under_restricted_pod_security(app, operator):
    for namespace in (app, operator):
        with pytest.raises(CommandError, match="violates PodSecurity"):
            namespace.kubectl("run", "root", "--image=none", "--dry-run=server")
    pods = app.list("pods") + operator.list("pods")
    components = {pod["metadata"]["labels"]["app.kubernetes.io/component"] for pod in pods}
    assert components == {"operator", "redis", "timer", "worker"}
    eventually(lambda: all(map(is_ready, app.list("pods") + operator.list("pods"))))


def test_kubectl_get_shows_the_jobs_and_the_pods(app):
    app.call("schedule", 3, delay=7 * 86400)
    header = app.kubectl("get", "dq").splitlines()[0].split()
    assert " ".join(header) == "NAME READY HEALTHY SCHEDULED WAITING RUNNING PODS FAILED OLDEST AGE"
    row = ["app", "True", "True", "3", "0", "0", "1", "0"]
    becomes(lambda: app.kubectl("get", "dq", "--no-headers").split()[:8], row)


def test_the_operator_serves_the_metrics_that_its_alerts_need(app, operator):
    families = text_string_to_metric_families(operator_page(operator, "metrics"))
    samples = [sample for family in families for sample in family.samples]
    assert {name for name in metrics_in_alerts() if "_operator_" in name} <= {each.name for each in samples}
    ours = {
        (
            each.name.removeprefix("rq_delayed_operator_"),
            each.labels.get("pool") or each.labels.get("type"),
        ): each.value
        for each in samples
        if each.labels.get("namespace") == app.name
    }
    assert ours["reconciles_total", None] > ours["reconcile_errors_total", None]
    assert ours["desired_replicas", "default"] == ours["condition", "Ready"] == 1


def test_timers_are_spread_and_a_pool_can_set_its_own_budget_and_strategy(app):
    [timer], [worker] = app.pods("timer"), worker_names(app)
    assert timer["spec"]["topologySpreadConstraints"][0]["topologyKey"] == "kubernetes.io/hostname"
    eventually(lambda: app.get("pdb", "app-timer")["status"]["disruptionsAllowed"] == 1)

    own = {"disruptionBudget": {"minAvailable": "100%"}, "strategy": {"type": "Recreate"}}
    app.deploy(**SPEC | {"workers": [POOL | own]})
    assert app.get("deployment", "app-worker-default")["spec"]["strategy"] == {"type": "Recreate"}
    eventually(lambda: app.get("pdb", "app-worker-default")["status"]["currentHealthy"] == 1)
    with pytest.raises(CommandError, match="disruption budget"):
        app.evict(worker, "dryRun=All")

    app.deploy(**SPEC)
    eventually(lambda: not app.get("pdb", "app-worker-default"))
    app.evict(worker, "dryRun=All")
    assert worker_names(app) == {worker}


def test_the_managed_redis_wants_its_password(app):
    with pytest.raises(CommandError, match="AuthenticationError"):
        app.python("import redis; redis.Redis('app-dq-redis').ping()")


def test_a_deleted_or_edited_child_is_mended(app):
    uid = app.get("service", "app-timer")["metadata"]["uid"]
    app.kubectl("delete", "service", "app-timer")
    app.kubectl(
        "patch",
        "deployment",
        "app-worker-default",
        "-p",
        '{"spec": {"strategy": {"rollingUpdate": {"maxSurge": 9}}}}',
    )
    app.kubectl("label", "statefulset", "app-dq-redis", "rq-delayed.io/name-")

    eventually(lambda: (service := app.get("service", "app-timer")) and service["metadata"]["uid"] != uid)
    eventually(
        lambda: (
            app.get("deployment", "app-worker-default")["spec"]["strategy"]["rollingUpdate"]["maxSurge"] != 9
        )
    )
    eventually(lambda: app.list("statefulsets", "rq-delayed.io/name=app"))


def test_a_service_that_loses_its_address_is_mended_and_does_not_end_the_operator(app, operator):
    name_only = {
        "type": "ExternalName",
        "externalName": "localhost",
        "ipFamilies": None,
        "ipFamilyPolicy": None,
    }
    app.kubectl("patch", "service", "app-timer", "--type=merge", "-p", json.dumps({"spec": name_only}))
    eventually(lambda: app.get("service", "app-timer")["spec"].get("clusterIP"))
    assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in operator.list("pods")] == [0]


def test_an_edit_rolls_out_to_the_pool_that_it_concerns(app):
    def timers():
        return [pod["metadata"]["uid"] for pod in app.pods("timer")]

    workers, timers_before = worker_names(app), timers()
    edited = app.deploy(
        **SPEC | {"workers": [POOL | {"concurrency": 3, "resources": {"requests": {"cpu": 0.05}}}]}
    )
    assert edited["status"]["observedGeneration"] == edited["metadata"]["generation"] > 1
    eventually(lambda: not worker_names(app) & workers)
    becomes(lambda: [process["slots"] for process in app.call("load")["workers"]], [3])
    assert timers() == timers_before


def test_a_clash_is_a_condition_until_the_name_is_free_and_a_removed_pool_goes(app):
    app.kubectl("create", "deployment", "app-worker-extra", "--image=theirs", "--replicas=0")
    [pool] = app.get("dq", "app")["spec"]["workers"]
    app.apply(delayed_queue(**SPEC | {"workers": [pool, {"name": "extra", "suspend": True, **ROLLING}]}))
    stalled = eventually(lambda: condition(app.get("dq", "app"), "Stalled"))
    assert stalled["reason"] == "NameClash"
    assert "Deployment app-worker-extra" in stalled["message"]
    assert app.get("deployment", "app-worker-extra")["metadata"]["generation"] == 1

    app.kubectl("delete", "deployment", "app-worker-extra")
    assert [pool["replicas"] for pool in app.wait_ready()["status"]["pools"]] == [1, 0]

    assert len(app.deploy(**SPEC | {"workers": [pool]})["status"]["pools"]) == 1
    eventually(lambda: not app.get("deployment", "app-worker-extra"))


@pytest.mark.parametrize(
    ("template", "reason", "cause"),
    [
        ({"nodeSelecter": {"a": "b"}}, "Rejected", "nodeSelecter"),
        ({"restartPolicy": "Never"}, "Rejected", "restartPolicy"),
        ({"hostNetwork": True}, "PodsRefused", "PodSecurity"),
        (
            {"containers": [{"name": "worker", "image": "absent:1", "imagePullPolicy": "Never"}]},
            "ImagePullFailed",
            "absent:1",
        ),
        ({"containers": [{"name": "worker", "image": "REDIS_IMAGE"}]}, "NotInstalled", "lacks rq-delayed"),
        (
            {"containers": [{"name": "worker", "envFrom": [{"secretRef": {"name": "absent"}}]}]},
            "CreateContainerConfigError",
            'secret "absent" not found',
        ),
    ],
)
def test_a_broken_edit_is_named_and_stops_no_worker(app, template, reason, cause):
    workers = worker_names(app)
    patch = json.dumps({"spec": {"podTemplate": {"spec": template}}})
    app.kubectl(
        "patch", "dq", "app", "--type=merge", "-p", patch.replace("REDIS_IMAGE", setting("REDIS_IMAGE"))
    )

    def named():
        ready = condition(app.get("dq", "app"), "Ready")
        return ready["reason"] == reason and cause in ready["message"]

    eventually(named)
    app.kubectl("patch", "dq", "app", "--type=merge", "-p", '{"spec": {"podTemplate": null}}')
    app.wait_ready()
    becomes(lambda: worker_names(app), workers)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"redis": {"url": "redis://cache"}}, "would strand its jobs"),
        ({"redis": {"keyPrefix": "other"}}, "changing keyPrefix"),
        ({"redis": {"managed": {"storageClassName": "fast"}}}, "storageClassName is fixed"),
    ],
)
def test_a_change_that_cannot_be_made_is_refused(app, change, message):
    with pytest.raises(CommandError, match=message):
        app.kubectl("patch", "dq", "app", "--type=merge", "-p", json.dumps({"spec": change}))


@pytest.mark.parametrize(
    ("name", "spec", "message"),
    [
        ("a" * 41, {}, "at most 40 characters"),
        ("1st", {}, "must start with a letter"),
        ("new", {"workers": [{"autoscaling": {"minReplicas": 11}}]}, "minReplicas must not be greater"),
        ("new", {"workers": [{}, {}]}, "Duplicate value"),
        ("new", {"workers": [{"name": f"p{n}"} for n in range(17)]}, "at most 16 items"),
        ("new", {"workers": [{"suspend": True, "autoscaling": {"enabled": False}}]}, "suspend needs"),
        ("new", {"workers": [{"strategy": {"rollingUpdate": {"maxSurge": "0%"}}}]}, "must not both be 0"),
        ("new", {"workers": [{"concurrency": 2, "maxJobsPerProcess": 1}]}, "raise processes"),
        ("new", {"workers": [{"maxJobsPerProcess": -1}]}, "maxJobsPerProcess"),
        ("new", {"workers": [{"maxMemory": "512m"}]}, "such as 512Mi"),
        ("new", {"workers": [{"maxMemory": "0Gi"}]}, "such as 512Mi"),
        ("new", {"workers": [{"disruptionBudget": {}}]}, "minAvailable or maxUnavailable"),
        ("new", {"workers": [{"disruptionBudget": {"minAvailable": "half"}}]}, "minAvailable"),
        ("new", {"redis": {"managed": {}, "url": "redis://cache"}}, "only one of"),
        ("new", {"redis": {"url": "cache:6379"}}, "must start with redis://"),
        ("new", {"redis": {"url": "redis://:hunter2@cache"}}, "use urlSecretRef"),
        ("new", {"redis": {"url": "redis://cache?password=hunter2"}}, "use urlSecretRef"),
        ("new", {"redis": {"passwordSecretRef": {"name": "a", "key": "b"}}}, "need one of url"),
        ("new", {"env": [{"name": "RQ_REDIS_URL", "value": "x"}]}, "the operator sets this variable"),
        ("new", {"podTemplate": {"spec": {"terminationGracePeriodSeconds": 1}}}, "on the pool"),
    ],
)
def test_a_mistake_is_refused_at_apply_in_plain_words(app, name, spec, message):
    with pytest.raises(CommandError, match=message) as refusal:
        app.apply(delayed_queue(name, **spec))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("pool", [{"concurrency": 2, "maxJobsPerProcess": 0}, {"unwind": True}])
def test_a_pool_may_choose_its_kind_of_process(app, pool):
    written = json.dumps(delayed_queue("new", workers=[pool]))
    assert app.refusal("create", "--dry-run=server", "-f", "-", stdin=written) is None


def test_a_deleted_redis_secret_is_made_again_and_everything_restarts_with_it(app):
    password = app.get("secret", "app-dq-redis")["data"]["password"]
    pods = {pod["metadata"]["uid"] for pod in app.list("pods")}
    app.kubectl("delete", "secret", "app-dq-redis")
    app.kubectl("rollout", "restart", "deployment/app-timer")
    eventually(lambda: not pods & {pod["metadata"]["uid"] for pod in app.list("pods")})
    app.wait_rolled_out("app-worker-default")
    app.wait_ready()
    assert app.get("secret", "app-dq-redis")["data"]["password"] != password
    becomes(lambda: app.call("counts")["scheduled"], 3)


def test_redis_outlasts_the_drain_of_a_deleted_resource_and_a_new_one_resumes_its_jobs(app):
    [held] = app.call("schedule", job="hold", seconds=0.2)
    eventually(lambda: app.call("events", held))
    [worker] = worker_names(app)

    app.kubectl("delete", "dq", "app")
    eventually(lambda: not app.list("pods", "app.kubernetes.io/component=timer"))
    eventually(lambda: "deletionTimestamp" in app.get("pods", worker)["metadata"])
    # On a new connection, so the Service is there too.
    app.kubectl("exec", worker, "--", "python", "-c", "import jobs; jobs.connection().ping()")
    # Not from the worker's pod, which would end under the command.
    release = "REDISCLI_AUTH=$REDIS_PASSWORD redis-cli set test:released 1"
    app.kubectl("exec", "app-dq-redis-0", "--", "sh", "-c", release)
    becomes(lambda: [each["kind"] for each in app.list(f"{CHILDREN},pods")], ["Service"])

    app.deploy(**SPEC)
    assert [event["event"] for event in app.call("events", held)] == ["start", "end"]
    assert app.call("counts") == {"scheduled": 3, "waiting": 0, "running": 0, "finished": 1, "failed": 0}
