"""Generates the CustomResourceDefinition from the models."""

import json

import yaml

from rq_delayed_operator.names import DELAYED_QUEUE, GROUP, VERSION, Object
from rq_delayed_operator.spec.base import Model, rules
from rq_delayed_operator.spec.resource import Spec
from rq_delayed_operator.spec.status import Status

HEADER = "# Generated: python -m rq_delayed_operator.spec.crd > charts/rq-delayed/files/crd.yaml\n"

NAME_RULES = {
    "self.metadata.name.size() <= 40": "the name must be at most 40 characters, to fit in its children's",
    "self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')": (
        "the name must start with a letter and hold only lower-case letters, digits and '-'"
    ),
}

_BLANKS: tuple[object, ...] = (None, [], {})


def _without_blanks(default: object) -> object:
    if isinstance(default, dict):
        return {key: _without_blanks(value) for key, value in default.items() if value not in _BLANKS}
    if isinstance(default, list):
        return [_without_blanks(item) for item in default]
    return default


def _structural(schema: Object, definitions: Object) -> Object:
    """JSON Schema as Kubernetes takes it: with no references, and with optional in place of nullable."""
    schema = dict(schema)
    if "anyOf" in schema:
        [not_null] = [option for option in schema.pop("anyOf") if option != {"type": "null"}]
        schema = not_null | schema
    if "$ref" in schema:
        schema = definitions[schema.pop("$ref").rpartition("/")[2]] | schema
    schema.pop("title", None)
    if "description" in schema:
        schema["description"] = " ".join(schema["description"].split())  # kubectl wraps it by itself
    if (default := schema.pop("default", None)) not in _BLANKS:
        schema["default"] = _without_blanks(default)
    if "properties" in schema:
        schema["properties"] = {
            name: _structural(field, definitions) for name, field in schema["properties"].items()
        }
    for key in {"items", "additionalProperties"} & schema.keys():
        schema[key] = _structural(schema[key], definitions)
    return schema


def _schema(model: type[Model]) -> Object:
    schema = model.model_json_schema()
    definitions = schema.pop("$defs")
    return _structural(schema, definitions)


def definition() -> Object:
    ready = '.status.conditions[?(@.type=="Ready")]'
    columns = [
        {"name": "Ready", "type": "string", "jsonPath": f"{ready}.status"},
        {"name": "Healthy", "type": "string", "jsonPath": '.status.conditions[?(@.type=="Healthy")].status'},
        *(
            {"name": count.title(), "type": "integer", "jsonPath": f".status.{count}"}
            for count in ("scheduled", "waiting", "running", "pods")
        ),
        {"name": "Failed", "type": "integer", "jsonPath": ".status.failed"},
        # kubectl shows a date as the time since, so the wait grows with no write.
        {"name": "Oldest", "type": "date", "jsonPath": ".status.oldestWaitingSince"},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "Message", "type": "string", "jsonPath": f"{ready}.message", "priority": 1},
    ]
    schema = {
        "type": "object",
        "description": "A timer and autoscaled workers for delayed and ordinary RQ jobs.",
        "required": ["spec"],
        "properties": {
            "spec": _schema(Spec),
            "status": _schema(Status) | {"default": _without_blanks(Status().to_object())},
        },
        **rules(NAME_RULES),
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{DELAYED_QUEUE.plural}.{GROUP}",
            # Deleting the CRD would delete every DelayedQueue.
            "annotations": {"helm.sh/resource-policy": "keep"},
        },
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": DELAYED_QUEUE.name, "plural": DELAYED_QUEUE.plural, "shortNames": ["dq"]},
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": columns,
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


def render() -> str:
    unshared = json.loads(json.dumps(definition()))  # Or YAML would write anchors.
    return HEADER + yaml.safe_dump(unshared, sort_keys=False, width=110)


if __name__ == "__main__":
    print(render(), end="")
