import re
import shutil

import pytest
import yaml
from click.testing import CliRunner

from rq_delayed_operator.cli import operator
from support import manual
from support.chart import ALERTS, of_kind, rendered
from support.cluster import CHART, CommandError, run
from support.releases import RELEASES

pytestmark = pytest.mark.slow


def operator_rules(kind="ClusterRole", name="rq-operator"):
    [role] = [role for role in of_kind(kind) if role["metadata"]["name"] == name]
    return {resource: rule["verbs"] for rule in role["rules"] for resource in rule["resources"]}


def test_the_operator_may_create_secrets_and_do_nothing_else_with_them():
    assert operator_rules()["secrets"] == ["create"]
    assert "*" not in operator_rules()


@pytest.mark.parametrize(("part", "role"), [(0, ()), (1, ("Role", "rq-operator-election"))])
def test_the_manual_gives_the_operators_exact_rights(part, role):
    page = (manual.ROOT / "docs/reference/security.md").read_text().split("In its own namespace")[part]
    rows = re.findall(r"^\| (`[^|]+`) \| ([a-z, ]+) \|", page, re.MULTILINE)
    documented = {kind.strip("`"): verbs.split(", ") for kinds, verbs in rows for kind in kinds.split(", ")}
    assert documented == operator_rules(*role)


def test_chosen_namespaces_need_only_a_role_in_each():
    objects = rendered("--set", "watchNamespaces={shop,123},installCRD=false")
    assert [obj["kind"] for obj in objects if "namespace" not in obj["metadata"]] == []
    roles = [obj["metadata"] for obj in objects if obj["kind"] == "Role"]
    assert [role["namespace"] for role in roles if role["name"] == "rq-operator"] == ["shop", "123"]
    [deployment] = [obj for obj in objects if obj["kind"] == "Deployment"]
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    assert container["args"][-2:] == ["--namespace=shop", "--namespace=123"]


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ("watchNamespace={shop}", "watchNamespace"),
        ("watchNamespaces=shop", "watchNamespaces"),
        ("watchNamespaces={shop-*}", "watchNamespaces"),
        ("securityProfile=openshift", "securityProfile"),
        ("replicas=0", "replicas"),
        ("image.repo=x", "repo"),
        ("image.repository=", "repository"),
        ("monitoring.alerts=yes", "alerts"),
    ],
)
def test_a_mistake_in_the_values_is_refused_by_name(value, named):
    with pytest.raises(CommandError, match=rf"(?s)schema.*{named}"):
        rendered("--set", value)


def test_a_tag_that_yaml_reads_as_a_number_is_kept_or_refused(tmp_path):
    values = tmp_path / "values.yaml"
    values.write_text("image: {tag: 20270105}")
    [deployment] = of_kind("Deployment", "--values", str(values))
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"] == "rq-delayed:20270105"
    values.write_text("image: {tag: 1.10}")
    with pytest.raises(CommandError, match="tag"):
        rendered("--values", str(values))


def operator_pod(*args):
    [deployment] = of_kind("Deployment", *args)
    return deployment["spec"]["template"]["spec"]


@pytest.mark.parametrize("secrets", [(), ("one", "two")])
def test_the_operator_is_told_its_own_image(secrets):
    named = [f"imagePullSecrets[{index}].name={name}" for index, name in enumerate(secrets)]
    [container] = operator_pod("--set", ",".join(["image.tag=7,image.pullPolicy=Always", *named]))[
        "containers"
    ]
    with CliRunner().isolation(env={each["name"]: each.get("value") for each in container["env"]}):
        told = operator.make_context("operator", []).params
    assert told["image"] == container["image"] == "rq-delayed:7"
    assert (told["image_pull_policy"], told["image_pull_secrets"]) == ("Always", secrets)


@pytest.mark.parametrize("profile", ["OpenShift", "Strict"])
def test_a_security_profile_drops_the_charts_user_and_keeps_a_chosen_one(profile):
    assert operator_pod()["securityContext"]["runAsUser"] == 10001
    pod = operator_pod("--set", f"securityProfile={profile}")
    assert pod["securityContext"] == {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    assert f"--security-profile={profile}" in pod["containers"][0]["args"]
    pod = operator_pod("--set", f"securityProfile={profile},podSecurityContext.runAsUser=1000680000")
    assert pod["securityContext"]["runAsUser"] == 1000680000


def test_two_operators_are_replaced_and_evicted_one_at_a_time():
    assert of_kind("PodDisruptionBudget") == []
    objects = {obj["kind"]: obj.get("spec") for obj in rendered("--set", "replicas=2")}
    deployment, budget = objects["Deployment"], objects["PodDisruptionBudget"]
    [spread] = deployment["template"]["spec"]["topologySpreadConstraints"]
    assert deployment["replicas"] == 2
    assert deployment["strategy"]["rollingUpdate"]["maxUnavailable"] == budget["maxUnavailable"] == 1
    assert budget["selector"] == spread["labelSelector"] == deployment["selector"]


def test_each_release_has_a_lease_of_its_own():
    def lease(release):
        objects = yaml.safe_load_all(run("helm", "template", release, str(CHART), "--namespace", "ops"))
        [deployment] = [obj for obj in objects if obj and obj["kind"] == "Deployment"]
        [container] = deployment["spec"]["template"]["spec"]["containers"]
        return next(each["value"] for each in container["env"] if each["name"] == "RQ_DELAYED_LEASE")

    assert (lease("shop"), lease("billing")) == ("ops/shop-operator", "ops/billing-operator")


@pytest.mark.parametrize("commit", RELEASES)
def test_a_releases_values_give_what_todays_defaults_give(tmp_path, commit):
    """`helm upgrade --reuse-values` puts the installed chart's values.yaml in the place of the new one."""
    chart = shutil.copytree(CHART, tmp_path / "chart")
    released = run("git", "-C", str(manual.ROOT), "show", f"{commit}:charts/rq-delayed/values.yaml")
    (chart / "values.yaml").write_text(released)
    assert run("helm", "template", "rq", str(chart)) == run("helm", "template", "rq", str(CHART))


def test_monitoring_is_there_only_when_asked_for():
    assert [obj for obj in rendered() if obj["apiVersion"].startswith("monitoring")] == []
    [rules] = of_kind("PrometheusRule", "--set", "monitoring.alerts=true,monitoring.labels.release=mine")
    assert (
        rules["spec"]["groups"][0]["rules"][:-1]
        == yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"][:-1]
    )
    assert rules["metadata"]["labels"]["release"] == "mine"


def test_the_manuals_values_are_valid(tmp_path):
    examples = [block for block in manual.blocks("yaml") if block.startswith("# values.yaml")]
    assert examples
    for example in examples:
        (tmp_path / "values.yaml").write_text(example)
        run("helm", "lint", "--strict", str(CHART), "--values", str(tmp_path / "values.yaml"))
