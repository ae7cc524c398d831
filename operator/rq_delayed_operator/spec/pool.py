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
    """Whether the operator sets the number of pods. With `false`, the Deployment starts with `minReplicas`
    and is then left to you, an HPA or KEDA, whose scale-downs give running jobs only the grace period."""
    min_replicas: int = Field(default=1, ge=0, le=1000)
    """The fewest pods that the pool has. With 0, an idle pool has none, and a job that was not scheduled
    ahead waits for a pod to start."""
    max_replicas: int = Field(default=10, ge=1, le=1000)
    """The most pods that the autoscaler asks for."""
    target_wait_seconds: float = Field(default=5, ge=0, le=DAY)
    """How long a job that is due may wait for a worker. A lower value starts more pods for the same jobs,
    and 0 asks for enough to run every waiting job at once."""
    lead_seconds: int = Field(default=60, ge=0, le=3600)
    """How long before scheduled jobs are due the operator starts pods for them. Make it longer than a pod
    takes to start, including any new node that it needs."""
    scale_down_delay_seconds: int = Field(default=60, ge=0, le=DAY)
    """How long the load must stay lower before the pool shrinks. Make it longer than the gaps between your
    bursts of jobs."""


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
    """The pool's name, in lower-case letters, digits and `-`. It is part of the names of its Deployments."""
    queues: list[Annotated[str, Field(max_length=128, pattern=r"^[^\x00-\x1f]+$")]] = Field(
        default=["default"], min_length=1, max_length=32, json_schema_extra={"x-kubernetes-list-type": "set"}
    )
    """The queues that the pool's workers take jobs from, in order of priority."""
    app: str | None = Field(default=None, min_length=1, max_length=4096)
    """The command with which your app starts its RQ worker, such as `manage.py rqworker high default`.
    rq-delayed uses it to set your app up, and then runs the jobs itself. If the command uses other queues,
    another serializer or another Redis than this resource names, the worker refuses to start and says
    which."""
    lifespan: str | None = Field(default=None, min_length=1, max_length=512)
    """A context manager or an ASGI app, as `MODULE:NAME`, that each job process enters when it starts and
    leaves when it ends. Use it to open connection pools that jobs share."""
    env: list[EnvVar] = Field(default=[], max_length=256, json_schema_extra=BY_NAME)
    """Environment variables for this pool's workers. If `spec.env` has the same variable, this value wins."""
    env_from: list[OpenObject] = Field(default=[], max_length=32)
    """ConfigMaps and Secrets whose keys become variables of this pool's workers, after those of
    `spec.envFrom`."""
    processes: int = Field(default=1, ge=1, le=256)
    """How many processes run jobs in each pod. Raise it to run more jobs at once, each in its own process."""
    concurrency: int = Field(default=1, ge=1, le=10_000)
    """How many jobs each process runs at once. Above 1, functions run in threads and coroutines on one
    event loop, so jobs share the process's global variables, and the process is reused from job to job."""
    max_jobs_per_process: int | None = Field(default=None, ge=0)
    """How many jobs a process runs before it is replaced. With 1, each job has its own process, as under
    RQ. With 0 there is no limit, which is much faster for short jobs. Any other number must be at least
    `concurrency`. The default is 1, but it is 0 if `concurrency` is above 1, if there is a `lifespan`, or
    if the worker class is a `SimpleWorker`."""
    unwind: bool | None = None
    """A job that has its own process is killed at a stop command or at the end of the grace period, as
    under RQ. With `true`, `Interrupted` is raised in the job first, so that its `finally` blocks run. A
    process that is reused for several jobs always raises it."""
    max_memory: str | None = Field(default=None, max_length=32, json_schema_extra=rules(_MEMORY_RULES))
    """A process that is reused for several jobs is replaced when it has grown past this size, such as
    `512Mi`, and its running jobs have ended. The size is for each process, so keep `processes` times this
    size well under the pod's memory limit. By default there is no limit."""
    termination_grace_period_seconds: int = Field(default=300, ge=1, le=7 * DAY)
    """How long running jobs get to finish once their pod has been sent SIGTERM, as in an eviction or a
    rolling update. When the operator scales a pool down, it waits for running jobs however long they take."""
    on_interrupt: Literal["Requeue", "Fail"] = "Requeue"
    """What happens to a job that is cut short by a crash or by the end of the grace period. `Requeue` runs
    it again. `Fail` marks it as failed, for jobs that must never run twice."""
    wait_for_code_seconds: int = Field(default=300, ge=0, le=DAY)
    """How long a job whose function a pod can't import waits for a pod that can, as when a producer is
    deployed before its workers. With 0, such a job fails at once."""
    failure_ttl_seconds: int | None = Field(default=None, ge=1, le=36_500 * DAY, alias="failureTTLSeconds")
    """How long a failed job is kept, unless it sets its own `failure_ttl`. The default is a year, as in
    RQ, which lets failed jobs fill Redis. A change does not affect jobs that have already failed."""
    protect_after_seconds: int = Field(default=60, ge=0, le=7 * DAY)
    """Once a job has run for this long, the operator annotates its pod so that node autoscalers don't
    evict it. 0 turns that off."""
    suspend: bool = False
    """With `true`, running jobs finish and the pool goes to zero pods. Its other jobs wait in their
    queues. This needs `autoscaling.enabled`."""
    args: list[Annotated[str, Field(max_length=4096)]] = Field(default=[], max_length=64)
    """More flags for `rq-delayed worker`. They win over the pool's fields, and the autoscaler takes
    `--processes` and `--concurrency` into account. A flag that the operator relies on, such as
    `--grace-period`, causes the condition `SpecWarning`."""
    resources: Resources | None = None
    """The worker container's CPU and memory. If neither this, a `podTemplate` nor a LimitRange gives any,
    it requests 50m and 64Mi. That fits one process with no app loaded, so set your own. `{}` requests
    nothing."""
    strategy: Strategy = Strategy()
    """How the pool's pods are replaced when you change their image or settings."""
    disruption_budget: DisruptionBudget | None = None
    """A PodDisruptionBudget, which limits how many of the pool's pods are evicted at once, as when a node
    is drained. By default there is none."""
    pod_template: PodTemplate = Field(default={})
    """Changes to this pool's pods, which are applied after `spec.podTemplate`. The container is named
    `worker`."""
    autoscaling: Autoscaling = Autoscaling()
    """How the number of pods follows the jobs that are running, waiting or due soon."""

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
