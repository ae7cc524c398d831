"""How many of a pool's pods a rollout or an eviction may take at once."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, WithJsonSchema

from rq_delayed_operator.spec.base import Model, rules

StrategyType = Literal["RollingUpdate", "Recreate", "Handover"]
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


class Handover(Model):
    max_wait_seconds: int = Field(default=86_400, ge=0, le=30 * 86_400)
    """How long an old pod stays for its jobs once it has stopped claiming. Then they get the grace period."""
    max_failures: int = Field(default=20, ge=0, le=10_000)
    """How many jobs a new version may fail before it stops claiming. 0 takes every version on trust."""
    max_old_pods: int | None = Field(default=None, ge=0, le=10_000)
    """How many old pods may stay for their jobs: three times maxReplicas if omitted. The oldest go first."""


class Strategy(Model):
    type: StrategyType | None = Field(
        default=None,
        description="Handover waits for long jobs, and stops a broken release. Recreate never runs two "
        "versions at once. If omitted it is Handover, unless autoscaling is off, rollingUpdate is set or the "
        "pool has been running without it: then it is RollingUpdate.",
    )
    rolling_update: RollingUpdate = RollingUpdate()
    """The pace of a RollingUpdate."""
    handover: Handover = Handover()
    """The limits of a Handover."""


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
