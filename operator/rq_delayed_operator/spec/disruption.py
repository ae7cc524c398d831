"""How many of a pool's pods a rollout or an eviction may take at once."""

from typing import Annotated, Literal

from pydantic import ConfigDict, WithJsonSchema

from rq_delayed_operator.spec.base import Model, rules

PodsOrPercent = Annotated[
    int | str,
    WithJsonSchema({"x-kubernetes-int-or-string": True, "minimum": 0, "pattern": "^(100|[1-9]?[0-9])%$"}),
]


class RollingUpdate(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            {
                "[self.maxSurge, self.maxUnavailable].exists(pods, pods != 0 && pods != '0%')": (
                    "maxSurge and maxUnavailable must not both be 0: no pod could be replaced"
                )
            }
        )
    )

    max_surge: PodsOrPercent = "50%"
    """How many pods may run beyond the replicas, as a number or a percentage."""
    max_unavailable: PodsOrPercent = 0
    """How many old pods may stop before new ones are ready. With 0, a broken image costs no capacity."""


class Strategy(Model):
    type: Literal["RollingUpdate", "Recreate"] = "RollingUpdate"
    """Recreate starts no new pod until all old ones have drained, so two versions never run at once."""
    rolling_update: RollingUpdate = RollingUpdate()
    """The pace of a RollingUpdate."""


class DisruptionBudget(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            {"has(self.minAvailable) != has(self.maxUnavailable)": "set minAvailable or maxUnavailable"}
        )
    )

    min_available: PodsOrPercent | None = None
    """How many pods must stay ready, as a number or a percentage."""
    max_unavailable: PodsOrPercent | None = None
    """How many pods may be missing, as a number or a percentage."""
