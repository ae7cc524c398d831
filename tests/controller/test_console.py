from dataclasses import replace

import pytest

from rq_delayed_operator import manifests, names
from rq_delayed_operator.events.conditions import changes
from rq_delayed_operator.manifests import console
from rq_delayed_operator.manifests.platform import SecurityProfile
from rq_delayed_operator.plan import children, secrets
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.spec import mistakes
from rq_delayed_operator.spec.status import Status
from support.controller import OWN_IMAGE, PLATFORM, reading, resource
from support.observations import add_pod, conditions, report, rolled_out, set_pods

SHOP = resource(console={})
SECRET = {"name": "cache", "key": "it"}


def pod(platform=PLATFORM, component="console", **spec):
    [template] = [
        each["spec"]["template"]
        for each in manifests.children(resource(**{"console": {}} | spec), platform)
        if each["metadata"]["name"] == f"shop-{component}" and each["kind"] == "Deployment"
    ]
    return template


def container(**spec):
    return pod(**spec)["spec"]["containers"][0]


def variables(**spec):
    listed = container(**spec)["env"]
    by_name = {each["name"]: each.get("value", each.get("valueFrom")) for each in listed}
    assert len(by_name) == len(listed)
    return by_name


def test_a_console_is_one_pod_and_a_service_and_changes_no_other_child():
    *others, service, deployment = manifests.children(SHOP, PLATFORM)
    assert others == manifests.children(resource(), PLATFORM)
    assert (deployment["spec"]["replicas"], deployment["spec"]["strategy"]) == (1, {"type": "Recreate"})
    assert service["spec"]["selector"] == deployment["spec"]["selector"]["matchLabels"]
    [port], [listening] = service["spec"]["ports"], container()["ports"]
    assert port["targetPort"] == listening["name"]
    assert port["port"] == listening["containerPort"] == int(variables()["RQ_DELAYED_PORT"]) == 9471


@pytest.mark.parametrize("spec", [{}, {"console": {"enabled": False, "readOnly": True}}])
def test_turning_it_off_removes_its_objects_and_its_condition(spec):
    observed, off = rolled_out(SHOP), resource(**spec)
    surplus = children.surplus(manifests.children(off, PLATFORM), observed)
    assert [children.title(obj) for _, obj in surplus] == [
        "Service shop-console",
        "Deployment shop-console",
    ]
    assert "ConsoleReady" not in conditions(report(observed, off.spec, reading(off.spec)))


def test_it_runs_the_operators_image_and_nothing_of_the_apps():
    platform = replace(PLATFORM, own_image=replace(OWN_IMAGE, pull_secrets=("ours", "both")))
    made = pod(
        platform,
        command=["doppler", "run", "--"],
        imagePullSecrets=[{"name": "both"}, {"name": "theirs"}],
        podTemplate={"spec": {"serviceAccountName": "shop", "containers": [{"name": "worker"}]}},
    )["spec"]
    [only] = made["containers"]
    assert (only["image"], only["imagePullPolicy"]) == ("operator:2", "IfNotPresent")
    assert only["command"] + only["args"] == ["rq-delayed", "console"]
    assert [each["name"] for each in made["imagePullSecrets"]] == ["both", "theirs", "ours"]
    assert "serviceAccountName" not in made
    assert variables(serializer="shop.Serializer")["RQ_DELAYED_SERIALIZER"] == ""


@pytest.mark.parametrize("upgrade", [{"name": "operator:3"}, {"version": "3.0"}])
def test_an_upgrade_of_the_operator_replaces_only_the_consoles_pod(upgrade):
    upgraded = replace(PLATFORM, own_image=replace(OWN_IMAGE, **upgrade))
    assert pod(upgraded) != pod()
    assert manifests.children(SHOP, upgraded)[:-1] == manifests.children(SHOP, PLATFORM)[:-1]


def test_a_release_of_the_app_leaves_the_console_running():
    assert pod(image="shop:2", workers=[{"queues": ["other"]}]) == pod()


def test_variables_that_describe_the_apps_image_are_overridden_even_if_env_from_has_them():
    theirs = {"PATH": "/venv/bin", "PYTHONPATH": "/srv", "RQ_CONFIG": "shop.rq", "TZ": "Asia/Tokyo"}
    given = variables(env=[{"name": name, "value": value} for name, value in theirs.items()])
    assert [given[name] for name in theirs] == ["/usr/local/bin", "", "", "Asia/Tokyo"]
    assert given["RQ_CONNECTION_CLASS"] == given["LD_PRELOAD"] == ""


@pytest.mark.parametrize(
    "redis",
    [
        {},
        {"urlSecretRef": SECRET, "keyPrefix": "{shop}"},
        {"url": "rediss://cache", "passwordSecretRef": SECRET, "caSecretRef": SECRET},
        {"sentinel": {"addresses": ["a:1"], "masterName": "main", "passwordSecretRef": SECRET}},
    ],
)
def test_it_reaches_redis_as_the_timer_does(redis):
    def connection(component):
        spec = pod(component=component, redis=redis)["spec"]
        [only] = spec["containers"]
        words = ("REDIS", "SENTINEL", "PREFIX", "RESOURCE", "redis-ca")
        parts = (*only["env"], *only.get("volumeMounts", []), *spec.get("volumes", []))
        return [each for each in parts if any(word in each["name"] for word in words)]

    assert connection("console") == connection("timer") != []


def test_its_fields_become_variables_and_never_lift_a_guard_that_env_sets():
    given = variables(console={"readOnly": True, "hideArguments": True, "publicURL": "https://ops/shop"})
    assert given["RQ_DELAYED_READ_ONLY"] == given["RQ_DELAYED_HIDE_ARGUMENTS"] == "true"
    assert (given["RQ_DELAYED_PUBLIC_URL"], given["RQ_DELAYED_CONSOLE_HOST"]) == ("https://ops/shop", "*")
    assert "RQ_DELAYED_READ_ONLY" not in variables()
    assert variables(env=[{"name": "RQ_DELAYED_READ_ONLY", "value": "1"}])["RQ_DELAYED_READ_ONLY"] == "1"


@pytest.mark.parametrize("profile", SecurityProfile)
def test_its_pod_is_restricted_under_every_profile(profile):
    spec = pod(replace(PLATFORM, security=profile))["spec"]
    [only] = spec["containers"]
    assert spec["automountServiceAccountToken"] is False
    assert spec["securityContext"].pop("runAsUser", None) == (10001 if profile.fixes_user else None)
    assert spec["securityContext"]["runAsNonRoot"]
    assert spec["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    assert only["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": True,
    }
    assert [mount["mountPath"] for mount in only["volumeMounts"]] == ["/tmp"]


def test_the_token_is_in_a_secret_that_goes_with_the_deployment():
    deployment = rolled_out(SHOP).objects[names.DEPLOYMENT]["shop-console"]
    secret = console.secret(SHOP, deployment, "a token")
    source = variables()["RQ_DELAYED_CONSOLE_TOKEN"]["secretKeyRef"]
    assert (secret["metadata"]["name"], secret["stringData"]) == (source["name"], {source["key"]: "a token"})
    assert [each["uid"] for each in secret["metadata"]["ownerReferences"]] == [deployment["metadata"]["uid"]]


def test_a_token_is_made_only_while_no_console_runs():
    def made(shop=SHOP):
        return [step.name for step in secrets.steps(shop, observed, "")]

    observed = rolled_out(SHOP)
    running = add_pod(observed, "console", ready=True)
    assert (made(), made(resource())) == (["Making Secret shop-console"], [])
    running["status"]["phase"] = "Running"
    assert not made()
    running["metadata"]["deletionTimestamp"] = "now"
    assert made()
    missing = {"reason": "CreateContainerConfigError", "message": 'secret "shop-console" not found'}
    add_pod(observed, "console", name="next", state={"waiting": missing})
    assert made() == ["Making Secret shop-console"]


def cannot_pull(observed, _):
    add_pod(observed, "console", state={"waiting": {"reason": "ErrImagePull"}})


def has_no_node(observed, _):
    add_pod(observed, "console", node=None)


def is_over_quota(_, deployment):
    deployment["status"]["conditions"] = [{"type": "ReplicaFailure", "status": "True", "message": "quota"}]


def is_paused(_, deployment):
    set_pods(deployment, 1, updated=0)
    deployment["spec"]["paused"] = True


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        (lambda *_: None, "Progressing"),
        (cannot_pull, "ImagePullFailed"),
        (has_no_node, "Unschedulable"),
        (is_over_quota, "PodsRefused"),
        (is_paused, "RolloutPaused"),
        (lambda *_: [Problem("NameClash", "Service shop-console exists")], "NameClash"),
    ],
)
def test_a_console_that_cannot_start_is_reported_and_leaves_the_resource_ready(trouble, reason):
    observed = rolled_out(SHOP)
    deployment = observed.objects[names.DEPLOYMENT]["shop-console"]
    set_pods(deployment, 1, ready=0)
    problems = trouble(observed, deployment) or ()
    status = report(observed, SHOP.spec, reading(SHOP.spec), console_problems=problems)
    assert conditions(status) == {
        "Ready": ("True", "Running"),
        "LoadAvailable": ("True", "Read"),
        "ConsoleReady": ("False", reason),
    }
    [event] = [each for each in changes(Status(), status) if each.topic == "ConsoleReady"]
    assert (event.reason, event.is_warning) == (reason, reason != "Progressing")


def test_a_console_that_serves_says_what_of_the_apps_it_goes_without():
    shop = resource(console={}, command=["vault", "--"], env=[{"name": "RQ_CONFIG", "value": "shop.rq"}])
    *_, serving = report(rolled_out(shop), shop.spec, reading(shop.spec)).conditions
    assert (serving.type, serving.status, serving.reason) == ("ConsoleReady", "True", "Serving")
    assert serving.message.endswith("without RQ_CONFIG, spec.command")


def test_a_mistake_in_its_settings_holds_back_only_the_console():
    bad = {"resources": {"limits": {"memory": "512m"}}}
    shop = resource(console=bad)
    [found] = mistakes.find(shop.spec)
    assert found.is_the_consoles
    assert found.problem.message.startswith("spec.console.resources.limits.memory")
    held = [each for each in manifests.children(shop, PLATFORM) if children.is_held_back(each, [found])]
    assert [each["metadata"]["name"] for each in held] == ["shop-console"]
    assert mistakes.find(resource(console=bad | {"enabled": False}).spec) == []
