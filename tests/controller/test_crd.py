import subprocess
import sys

import pytest
import yaml

from rq_delayed_operator.spec import crd
from support.cluster import CHART, run


def fields(schema, path=""):
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}", field
        yield from fields(field.get("items", field), f"{path}.{name}")


def rendered(*values):
    return list(filter(None, yaml.safe_load_all(run("helm", "template", "rq", str(CHART), *values))))


def test_the_charts_crd_is_the_one_that_the_models_generate():
    assert (CHART / "files" / "crd.yaml").read_text() == crd.render(), crd.HEADER


def test_every_field_has_a_description():
    [version] = crd.definition()["spec"]["versions"]
    all_fields = dict(fields(version["schema"]["openAPIV3Schema"]))
    assert ".spec.workers.autoscaling.leadSeconds" in all_fields
    assert [path for path, field in all_fields.items() if not field.get("description")] == []


@pytest.mark.slow
def test_the_operator_may_create_secrets_and_do_nothing_else_with_them():
    [role] = [obj for obj in rendered() if obj["kind"] == "ClusterRole"]
    assert [rule["verbs"] for rule in role["rules"] if {"secrets", "*"} & set(rule["resources"])] == [
        ["create"]
    ]


@pytest.mark.slow
def test_chosen_namespaces_need_only_a_role_in_each():
    objects = rendered("--set", "watchNamespaces={shop,123}")
    roles = [
        (obj["kind"], obj["metadata"].get("namespace")) for obj in objects if obj["kind"].endswith("Role")
    ]
    assert roles == [("Role", "shop"), ("Role", "123")]
    [deployment] = [obj for obj in objects if obj["kind"] == "Deployment"]
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    assert container["args"][-2:] == ["--namespace=shop", "--namespace=123"]


def test_without_kopf_the_command_says_in_one_line_what_to_install():
    code = "import sys; sys.modules['kopf'] = None; from rq_delayed_operator.cli import operator; operator()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "rq-delayed[operator]" in line
