"""The chart and the example on a strict platform."""

from contextlib import ExitStack

import pytest
import yaml

from support import manual, policies
from support.cluster import OPERATOR, eventually, setting

pytestmark = pytest.mark.exclusive

CONTEXT, ID = "object.spec.securityContext", policies.ASSIGNED_ID
STRICT = policies.validating(
    "pods",
    {
        "expression": f"{CONTEXT}.?runAsUser.orValue(0) == {ID} && {CONTEXT}.?fsGroup.orValue(0) == {ID}"
        f" && !has({CONTEXT}.runAsGroup) && object.spec.containers.all(c, !has(c.securityContext.runAsUser))",
        "message": "no fixed user or group",
    },
    {
        "expression": "object.spec.containers.all(c, c.securityContext.readOnlyRootFilesystem)",
        "message": "the root must be read-only",
    },
)
LIMITS = {
    "LimitRange": {
        "limits": [
            {
                "type": "Container",
                "default": {"cpu": "1", "memory": "512Mi"},
                "defaultRequest": {"cpu": "70m", "memory": "96Mi"},
            }
        ]
    },
    "ResourceQuota": {
        "hard": {"requests.cpu": "1", "requests.memory": "2Gi", "limits.memory": "6Gi", "pods": "12"}
    },
}


@pytest.fixture
def strict(namespace, operator):
    with ExitStack() as stack:
        stack.callback(operator.install_chart, "--reset-values")
        for policy in (policies.assigning_users(), STRICT):
            stack.enter_context(policies.in_force(policy, namespace, operator))
        stack.callback(operator.kubectl, "delete", ",".join(LIMITS), "--all")
        for each in (namespace, operator):
            for kind, spec in LIMITS.items():
                each.apply({"apiVersion": "v1", "kind": kind, "metadata": {"name": "limits"}, "spec": spec})
        [pod] = operator.wait_rolled_out(OPERATOR)
        probe = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": pod["spec"]}
        dry_run = ("create", "--dry-run=server", "-f", "-")
        eventually(lambda: "no fixed user" in (operator.refusal(*dry_run, stdin=yaml.safe_dump(probe)) or ""))
        yield namespace


def test_one_value_takes_the_example_from_refused_to_running_jobs(strict, operator):
    example = yaml.safe_load((manual.ROOT / "examples" / "shop.yaml").read_text())
    example["spec"]["image"] = setting("APP_IMAGE")
    strict.apply(example)

    def redis_is_refused():
        message = strict.wait_reason("PodsRefused", name="shop")
        return "StatefulSet shop-dq-redis" in message and "no fixed user or group" in message

    eventually(redis_is_refused)

    operator.install_chart("--set", "securityProfile=Strict")
    strict.wait_ready("shop")
    pods = strict.list("pods") + operator.list("pods")
    assert {pod["spec"]["securityContext"]["runAsUser"] for pod in pods} == {ID}
    assert strict.pods("worker", "shop")[0]["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "70m"
    strict.call("schedule", 3, job="write_a_temporary_file", name="shop")
    eventually(lambda: strict.call("counts", name="shop")["finished"] == 3)
    info = "import jobs; print(jobs.connection().info()['maxmemory'])"
    assert int(strict.python(info, "shop")) == 256 * 2**20
