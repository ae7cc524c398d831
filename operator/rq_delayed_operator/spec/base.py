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

_MERGING = (
    "Any part of a pod's spec, which is merged over the pod that the operator makes. Maps merge by key, "
    "lists by `name`, and `volumeMounts` by `mountPath`. Other lists are replaced, and so is the handler of "
    "a probe or a hook. `null` removes one of the operator's settings, but a patch can't carry it, so use "
    "`kubectl create` or `kubectl replace` for that."
)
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
                    "description": _MERGING,
                    "properties": {
                        "terminationGracePeriodSeconds": {
                            "type": "integer",
                            "description": "Refused here. Set it on the pool, so that its workers know it.",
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
    """The amounts that the container is guaranteed, such as `{cpu: 100m, memory: 256Mi}`. An amount that
    can't work is refused, such as `512MB`, or `512m` of memory, which means half a byte."""
    limits: Quantities | None = None
    """The most that the container may use, in the same form."""


class SecretKey(Model):
    name: ObjectName
    """The name of a Secret in the resource's namespace."""
    key: str = Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")
    """The key in that Secret that holds the value."""
