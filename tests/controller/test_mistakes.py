import pytest

from rq_delayed_operator import manifests
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.plan.children import is_held_back
from rq_delayed_operator.spec import mistakes
from support.controller import name_of, resource

BAD = {"limits": {"memory": "512MB"}}
BAD_SIDECAR = {"spec": {"containers": [{"name": "proxy", "image": "proxy:1", "resources": BAD}]}}


@pytest.mark.parametrize(
    ("spec", "field", "held"),
    [
        ({"workers": [{"name": "a", "resources": BAD}, {}]}, "spec.workers[a].resources", ["worker-a"]),
        ({"timer": {"resources": BAD}}, "spec.timer.resources", ["timer"]),
        ({"redis": {"managed": {"resources": BAD}}}, "spec.redis.managed.resources", ["dq-redis"]),
        (
            {"podTemplate": BAD_SIDECAR, "workers": [{"name": "a"}, {"name": "b"}]},
            "spec.podTemplate.spec.containers[0].resources",
            ["worker-a", "worker-b"],
        ),
    ],
)
def test_a_mistake_names_its_field_and_holds_back_only_what_it_concerns(spec, field, held):
    shop = resource(**spec)
    found = mistakes.find(shop.spec)
    assert [each.problem.message.partition(",")[0] for each in found] == [f"{field}.limits.memory is '512MB'"]
    children = manifests.children(shop, Platform())
    assert [name_of(each) for each in children if is_held_back(each, found)] == [
        f"shop-{name}" for name in held
    ]


def said(**resources):
    return [each.problem.message for each in mistakes.find(resource(workers=[{"resources": resources}]).spec)]


@pytest.mark.parametrize(
    "amount", ["512m", 512, 0.5, "512K", "512mi", "1,5Gi", "-1Gi", "1e999999999", "", True, {}]
)
def test_a_limit_on_memory_that_cannot_work_is_a_mistake(amount):
    [message] = said(limits={"memory": amount})
    assert "512Mi" in message


@pytest.mark.parametrize(
    "amount", ["512Mi", " 1G ", "1.5Gi", "129e6", 2**29, 1e16, "1181116006400m", 0, None]
)
def test_any_form_that_kubernetes_takes_is_none(amount):
    assert said(limits={"memory": amount, "cpu": 0.5, "example.com/gpu": 1}, requests={"cpu": "50m"}) == []


def test_cores_written_as_bytes_and_amounts_elsewhere_in_a_pod_are_checked():
    assert "500,000,000 cores" in said(requests={"cpu": "500M"})[0]
    volume = {"spec": {"volumes": [{"name": "a", "emptyDir": {"sizeLimit": "1GB"}}]}}
    [found] = mistakes.find(resource(podTemplate=volume).spec)
    assert found.problem.message.startswith("spec.podTemplate.spec.volumes[0].emptyDir.sizeLimit is '1GB'")


@pytest.mark.parametrize(
    "probe", [{"periodSeconds": 0.5}, {"httpGet": {"port": [80]}}, {"tcpSocket": {"port": 2**40}}]
)
def test_a_number_that_a_pod_cannot_hold_is_named(probe):
    template = {"spec": {"containers": [{"name": "timer", "livenessProbe": probe}]}}
    [found] = mistakes.find(resource(timer={"podTemplate": template}).spec)
    assert found.problem.message.startswith("spec.timer.podTemplate.spec.containers[0].livenessProbe.")


def test_a_small_volume_and_an_annotation_that_looks_like_an_amount_are_no_mistakes():
    template = {
        "metadata": {"annotations": {"example.com/proxy.resources.limits.cpu": "none"}},
        "spec": {"volumes": [{"name": "a", "emptyDir": {"sizeLimit": "512Ki"}}]},
    }
    spec = resource(podTemplate=template).spec
    assert mistakes.find(spec) == mistakes.doubts(spec) == []
