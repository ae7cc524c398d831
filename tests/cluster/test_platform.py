"""What needs the API server alone: users' rights, explanations, and the manifests of the manual."""

import json

import pytest
import yaml

from support import manual
from support.cluster import CommandError, delayed_queue, eventually, temporary_namespace


@pytest.fixture(scope="module")
def empty():
    with temporary_namespace() as namespace:
        yield namespace


def dry_run(namespace, text, *flags):
    return namespace.kubectl(
        "create", "--dry-run=server", "--warnings-as-errors", *flags, "-f", "-", stdin=text
    )


def test_view_may_see_resources_and_edit_may_make_them(empty):
    for role in ("view", "edit"):
        empty.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
        eventually(lambda role=role: not empty.refusal("get", "dq", f"--as={role}"))
    resource = json.dumps(delayed_queue())
    eventually(lambda: "created" in dry_run(empty, resource, "--as=edit"))
    with pytest.raises(CommandError, match="forbidden"):
        dry_run(empty, resource, "--as=view")


def test_kubectl_explains_a_field(empty):
    explained = eventually(lambda: empty.kubectl("explain", "dq.spec.workers.autoscaling.leadSeconds"))
    assert "Make it longer than a pod takes to start" in " ".join(explained.split())


def test_a_resource_that_the_operator_has_not_seen_does_not_look_healthy(empty):
    created = json.loads(dry_run(empty, json.dumps(delayed_queue()), "-o", "json"))
    assert created["status"]["observedGeneration"] != created["metadata"]["generation"]


def test_a_variable_that_resources_set_before_it_had_a_field_is_still_taken(empty):
    resource = delayed_queue(env=[{"name": "RQ_DELAYED_MAX_JOBS_PER_PROCESS", "value": "1"}])
    assert "created" in dry_run(empty, json.dumps(resource))


def whole(block):
    """A block of the manual is a manifest, a part of `spec`, or what its first line says."""
    part = yaml.safe_load(block)
    if block.startswith("# In a producer's container"):
        pod = yaml.safe_load((manual.ROOT / "examples" / "dashboard.yaml").read_text())
        pod["spec"]["template"]["spec"]["containers"][0].update(part)
        return json.dumps(pod)
    return block if "kind" in part else json.dumps(delayed_queue(**part))


def test_every_manifest_in_the_manual_and_the_examples_is_valid(empty):
    blocks = [
        block
        for block in manual.blocks("yaml")
        if not block.startswith(("# values.yaml", "# schedules.yaml"))
    ]
    examples = [file.read_text() for file in manual.ROOT.glob("examples/*.yaml")]
    assert blocks
    assert examples
    for manifest in [*map(whole, blocks), *examples]:
        assert "created" in dry_run(empty, manifest)
