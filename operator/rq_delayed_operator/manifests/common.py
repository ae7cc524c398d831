"""The parts that all of a resource's children share."""

from collections.abc import Sequence

from rq_delayed_operator import names
from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.names import Kind, Object
from rq_delayed_operator.spec.resource import DelayedQueue

USER_ID = 10001


def literal(text: object) -> str:
    """Keeps the kubelet from expanding $(NAME) in an argument or a variable."""
    return str(text).replace("$", "$$")


def labels(selector: dict[str, str]) -> dict[str, str]:
    return selector | {names.MANAGED_BY_LABEL: names.MANAGER}


def reference(resource: DelayedQueue) -> Object:
    return {**names.DELAYED_QUEUE.header, "name": resource.metadata.name, "uid": resource.metadata.uid}


def child(resource: DelayedQueue, kind: Kind, name: str, selector: dict[str, str], spec: Object) -> Object:
    metadata = {
        "name": name,
        "namespace": resource.metadata.namespace,
        "labels": labels(selector),
        "ownerReferences": [{**reference(resource), "controller": True, "blockOwnerDeletion": True}],
    }
    return {**kind.header, "metadata": metadata, "spec": spec}


def service(resource: DelayedQueue, name: str, selector: dict[str, str], port_name: str, port: int) -> Object:
    spec = {
        "type": "ClusterIP",
        "selector": selector,
        "ports": [{"name": port_name, "port": port, "targetPort": port_name}],
    }
    return child(resource, names.SERVICE, name, selector, spec)


def probe(path: str, *, period: int) -> Object:
    # Patient, because jobs may be using all of the pod's CPU.
    return {
        "httpGet": {"path": path, "port": "http"},
        "periodSeconds": period,
        "timeoutSeconds": 5,
        "failureThreshold": 6,
    }


def pod_template(
    resource: DelayedQueue,
    selector: dict[str, str],
    platform: Platform,
    *,
    container: Object,
    spec: Object,
    overrides: Sequence[Object] = (),
) -> Object:
    """A pod of one container that passes the `restricted` Pod Security level."""
    unprivileged = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    user = {"runAsUser": USER_ID, "runAsGroup": USER_ID} if platform.security.fixes_user else {}
    template: Object = {
        "metadata": {"labels": labels(selector)},
        "spec": {
            "containers": [
                merge(
                    {"securityContext": unprivileged, "terminationMessagePolicy": "FallbackToLogsOnError"},
                    container,
                )
            ],
            # A Service named rq-delayed would otherwise set RQ_DELAYED_PORT.
            "enableServiceLinks": False,
            "imagePullSecrets": [secret.to_object() for secret in resource.spec.image_pull_secrets],
            "securityContext": {"runAsNonRoot": True, **user, "seccompProfile": {"type": "RuntimeDefault"}},
        },
    }
    # Our labels come last: the pods are found by them.
    for override in ({"spec": spec}, *overrides, {"metadata": {"labels": labels(selector)}}):
        template = merge(template, override)
    return template
