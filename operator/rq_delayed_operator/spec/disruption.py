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
    """How many extra pods may run during a rollout, as a number or a percentage."""
    max_unavailable: PodsOrPercent = 0
    """How many old pods may stop before new ones are ready, as a number or a percentage. With 0, an image
    that can't start costs the pool no capacity."""


class Handover(Model):
    max_wait_seconds: int = Field(default=86_400, ge=0, le=30 * 86_400)
    """How long an old pod may stay to finish its jobs, once it has stopped taking new ones. After that it
    gets SIGTERM and the grace period."""
    max_failures: int = Field(default=20, ge=0, le=10_000)
    """How many attempts a new version may have running or failed until it has shown that it works. At this
    number it gets almost no more jobs, and it is stopped if the previous version does better. 0 turns this
    trial off."""
    max_old_pods: int | None = Field(default=None, ge=0, le=10_000)
    """How many old pods may stay to finish their jobs. Past this number, the oldest get SIGTERM. The
    default is three times `maxReplicas`."""


class Strategy(Model):
    type: StrategyType | None = None
    """`Handover` runs the new version beside the old one, lets old pods finish their jobs, and stops a
    version whose jobs fail. `RollingUpdate` and `Recreate` work as in a Deployment, so running jobs get
    only the grace period. The default is `Handover`. It is `RollingUpdate` if autoscaling is off, if
    `rollingUpdate` is set, or if the pool already runs as one plain Deployment."""
    rolling_update: RollingUpdate = RollingUpdate()
    """How fast a `RollingUpdate` replaces pods."""
    handover: Handover = Handover()
    """How long a `Handover` waits for old pods, and how many failures it allows a new version."""


class DisruptionBudget(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            {"has(self.minAvailable) != has(self.maxUnavailable)": "set minAvailable or maxUnavailable"}
        )
    )

    min_available: PodsOrPercent | None = None
    """How many pods must stay ready, as a number or a percentage. Set either this or `maxUnavailable`."""
    max_unavailable: PodsOrPercent | None = None
    """How many pods may be missing at once, as a number or a percentage."""
