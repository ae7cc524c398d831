import json
import subprocess
import sys

from rq_delayed_operator.spec import crd
from support.cluster import CHART


def fields(schema, path=""):
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}", field
        yield from fields(field.get("items", field), f"{path}.{name}")


def test_the_charts_crd_is_the_one_that_the_models_generate():
    assert (CHART / "files" / "crd.yaml").read_text() == crd.render(), crd.HEADER


def test_every_field_has_a_description():
    [version] = crd.definition()["spec"]["versions"]
    all_fields = dict(fields(version["schema"]["openAPIV3Schema"]))
    assert ".spec.workers.autoscaling.leadSeconds" in all_fields
    assert [path for path, field in all_fields.items() if not field.get("description")] == []


def test_the_crd_fits_in_the_annotation_that_kubectl_apply_keeps_it_in():
    assert len(json.dumps(crd.definition())) < 256 * 1024


def test_without_kopf_the_command_says_in_one_line_what_to_install():
    code = "import sys; sys.modules['kopf'] = None; from rq_delayed_operator.cli import operator; operator()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "rq-delayed[operator]" in line
