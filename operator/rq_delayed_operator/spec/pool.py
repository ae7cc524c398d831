"""`spec.workers`: a pool of workers and how it scales."""

from contextlib import suppress
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from rq_delayed_operator.spec.base import BY_NAME, Model, OpenObject, PodTemplate, Resources, rules
from rq_delayed_operator.spec.disruption import DisruptionBudget, Strategy, StrategyType
from rq_delayed_operator.spec.environment import EnvVar

DAY = 86_400
_DEFAULT_PACE = Strategy().rolling_update

# Stricter than a pod's quantity, where 512m is half a byte and 512 is as many bytes.
_MEMORY_RULES = {
    "self.matches('^[0-9]+([.][0-9]+)?(k|Ki|[MGT]i?)$') && self.matches('[1-9]')": (
        "maxMemory must be an amount of memory with its unit, such as 512Mi or 1.5Gi"
    )
}


class Autoscaling(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            {"self.minReplicas <= self.maxReplicas": "minReplicas must not be greater than maxReplicas"}
        )
    )

    enabled: bool = True
    """False leaves the Deployment's replicas to you, an HPA or KEDA. It then starts with minReplicas."""
    min_replicas: int = Field(default=1, ge=0, le=1000)
    """The fewest pods. With 0 an idle pool has none."""
    max_replicas: int = Field(default=10, ge=1, le=1000)
    """The most pods."""
    target_wait_seconds: float = Field(default=5, ge=0, le=DAY)
    """How long a due job may wait for a free slot. A lower value starts more pods for the same jobs."""
    lead_seconds: int = Field(default=60, ge=0, le=3600)
    """How long before jobs fall due their pods are started. Make it longer than a pod takes to start."""
    scale_down_delay_seconds: int = Field(default=60, ge=0, le=DAY)
    """How long demand must stay lower before pods are retired."""


class Pool(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            {
                "!self.suspend || self.autoscaling.enabled": (
                    "suspend needs autoscaling.enabled: otherwise the operator does not set the replicas"
                ),
                "!has(self.strategy.type) || self.strategy.type != 'Handover' || self.autoscaling.enabled": (
                    "Handover needs autoscaling.enabled: for a fixed size, make minReplicas equal maxReplicas"
                ),
                "!has(self.maxJobsPerProcess) || self.maxJobsPerProcess == 0"
                " || self.maxJobsPerProcess >= self.concurrency": (
                    "maxJobsPerProcess must be 0 or at least concurrency, or some slots could never be "
                    "filled: lower concurrency, and raise processes to run as many jobs at once"
                ),
            }
        )
    )

    name: str = Field(default="default", max_length=15, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")
    """The pool's name. Its Deployment is <resource>-worker-<name>, with a suffix under Handover."""
    queues: list[Annotated[str, Field(max_length=128, pattern=r"^[^\x00-\x1f]+$")]] = Field(
        default=["default"], min_length=1, max_length=32, json_schema_extra={"x-kubernetes-list-type": "set"}
    )
    """The queues that the pool serves, in order of priority."""
    app: str | None = Field(default=None, min_length=1, max_length=4096)
    """Your app's own worker command, such as "manage.py rqworker high default". It must serve `queues`."""
    lifespan: str | None = Field(default=None, min_length=1, max_length=512)
    """MODULE:NAME of a context manager or an ASGI app, which each job process enters once."""
    env: list[EnvVar] = Field(default=[], max_length=256, json_schema_extra=BY_NAME)
    """Environment variables for this pool's workers. One that spec.env has too gets this value."""
    env_from: list[OpenObject] = Field(default=[], max_length=32)
    """ConfigMaps and Secrets for this pool's workers, after those of spec.envFrom."""
    processes: int = Field(default=1, ge=1, le=256)
    """Job processes that run at once in each pod."""
    concurrency: int = Field(default=1, ge=1, le=10_000)
    """Jobs that each process runs at once. Above 1, processes last, and their jobs share globals."""
    max_jobs_per_process: int | None = Field(
        default=None,
        ge=0,
        description="A process is replaced after this many jobs, or never with 0. If omitted, each job has "
        "a process of its own, as under RQ, unless concurrency is above 1, there is a lifespan or the "
        "worker is a SimpleWorker.",
    )
    unwind: bool | None = Field(
        default=None,
        description="True raises Interrupted in a job that has its own process, at a stop or the end of the "
        "grace period, so that its `finally` runs. Otherwise it is killed, as under RQ. A lasting process "
        "always raises it.",
    )
    max_memory: str | None = Field(default=None, max_length=32, json_schema_extra=rules(_MEMORY_RULES))
    """A lasting process that grows past this, such as 512Mi, is replaced once its jobs have ended."""
    termination_grace_period_seconds: int = Field(default=300, ge=1, le=7 * DAY)
    """How long running jobs get to finish in a rollout or an eviction. A scale-down waits without limit."""
    on_interrupt: Literal["Requeue", "Fail"] = "Requeue"
    """What becomes of a job cut short by a crash or by the grace period. Fail never runs it again."""
    wait_for_code_seconds: int = Field(default=300, ge=0, le=DAY)
    """How long a job that a pod can't import waits for a pod that can. With 0 it fails at once."""
    failure_ttl_seconds: int | None = Field(default=None, ge=1, le=36_500 * DAY, alias="failureTTLSeconds")
    """How long a failed job that sets no failure_ttl is kept. A year if omitted, as in RQ."""
    protect_after_seconds: int = Field(default=60, ge=0, le=7 * DAY)
    """Node autoscalers are kept off a pod while it has a job that has run this long. 0 turns that off."""
    suspend: bool = False
    """True drains the pool to zero pods. Its jobs wait."""
    args: list[Annotated[str, Field(max_length=4096)]] = Field(default=[], max_length=64)
    """More flags for `rq-delayed worker`."""
    resources: Resources | None = None
    """The worker container's CPU and memory. If omitted it requests 50m and 64Mi; {} requests nothing."""
    strategy: Strategy = Strategy()
    """How an edit replaces the pool's pods."""
    disruption_budget: DisruptionBudget | None = None
    """Limits how many of the pool's pods are evicted at once, in a node's drain for example."""
    pod_template: PodTemplate = Field(default={})
    """Merged over this pool's pod, after spec.podTemplate."""
    autoscaling: Autoscaling = Autoscaling()
    """How the number of pods follows the load."""

    @property
    def flags(self) -> dict[str, str]:
        """Each flag in `args`, with the word after it. They win over the fields."""
        words = [part for arg in self.args for part in (arg.split("=", 1) if arg[:2] == "--" else [arg])]
        return {word: after for word, after in zip(words, [*words[1:], ""], strict=False) if word[:1] == "-"}

    @property
    def slots(self) -> int:
        """The jobs that one pod runs at once."""
        if not self.args:  # This is asked many times a second.
            return self.processes * self.concurrency
        concurrency = self._in_force("--concurrency", self.concurrency)
        per_process = self._in_force("--max-jobs-per-process", self.max_jobs_per_process or 0) or concurrency
        return max(1, self._in_force("--processes", self.processes) * min(concurrency, per_process))

    def _in_force(self, flag: str, field: int) -> int:
        with suppress(KeyError, ValueError):  # The worker refuses what is no number.
            return min(int(self.flags[flag]), 10**6)
        return field

    @property
    def strategy_type(self) -> StrategyType:
        """The default is not in the CRD, where it would be stored in each resource for good."""
        rolls = not self.autoscaling.enabled or self.strategy.rolling_update != _DEFAULT_PACE
        return self.strategy.type or ("RollingUpdate" if rolls else "Handover")

    @property
    def hands_over(self) -> bool:
        return self.strategy_type == "Handover"

    @property
    def trial_failures(self) -> int:
        """The cap of a version that has a predecessor, or 0 if it has no trial."""
        return self.strategy.handover.max_failures if self.hands_over else 0
