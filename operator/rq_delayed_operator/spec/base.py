"""What the models share: naming, validation rules, and the parts of a pod that users may set."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel

from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.quantity import Quantities

OPEN_OBJECT: Object = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
BY_NAME: Object = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        frozen=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )

    def to_object(self) -> Object:
        return self.model_dump(by_alias=True, exclude_none=True, mode="json")


def rules(message_by_rule: dict[str, str]) -> Object:
    """CEL rules, which the API server checks at `kubectl apply`."""
    return {
        "x-kubernetes-validations": [
            {"rule": rule, "message": message} for rule, message in message_by_rule.items()
        ]
    }


OpenObject = Annotated[Object, WithJsonSchema(OPEN_OBJECT)]
ObjectName = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]

# The full schema of a pod is too large for `kubectl apply`; the API server checks it in the Deployment.
PodTemplate = Annotated[
    Object,
    WithJsonSchema(
        {
            "type": "object",
            "properties": {
                "metadata": {**OPEN_OBJECT, "description": "Labels and annotations for the pods."},
                "spec": {
                    **OPEN_OBJECT,
                    "description": "Any part of a pod's spec.",
                    "properties": {
                        "terminationGracePeriodSeconds": {
                            "type": "integer",
                            "description": "Refused here, where the worker would not learn of it.",
                        }
                    },
                    **rules(
                        {
                            "!has(self.terminationGracePeriodSeconds)": (
                                "set terminationGracePeriodSeconds on the pool, so that its workers know it"
                            )
                        }
                    ),
                },
            },
        }
    ),
]


class Resources(Model):
    requests: Quantities | None = None
    """What the container is guaranteed, such as {cpu: 100m, memory: 256Mi}."""
    limits: Quantities | None = None
    """The most that the container may use."""


class SecretKey(Model):
    name: ObjectName
    """The name of a Secret in the resource's namespace."""
    key: str = Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")
    """The key in that Secret."""
