"""The DelayedQueue itself."""

from typing import Annotated

from pydantic import Field

from rq_delayed_operator.spec.base import (
    BY_NAME,
    Model,
    ObjectName,
    OpenObject,
    PodTemplate,
    Resources,
    rules,
)
from rq_delayed_operator.spec.console import Console
from rq_delayed_operator.spec.environment import EnvVar
from rq_delayed_operator.spec.pool import Pool
from rq_delayed_operator.spec.queues import Queue
from rq_delayed_operator.spec.redis import Redis
from rq_delayed_operator.spec.schedule import Schedule
from rq_delayed_protocol.rules import MAX_RULES


class PullSecret(Model):
    name: ObjectName
    """The name of a Secret in the resource's namespace."""


class Timer(Model):
    replicas: int = Field(default=2, ge=1, le=10)
    """Timer pods. All are active, so with two a restart delays no job."""
    resources: Resources = Resources(requests={"cpu": "20m", "memory": "64Mi"})
    """The timer container's CPU and memory."""
    pod_template: PodTemplate = Field(default={})
    """Merged over the timer's pod, lists by name. The container is named timer."""


_COMMAND_RULES = {
    "self.size() == 0 || self[0] != ''": "command must start with a program, such as [doppler, run, --]",
    # After `sh -c SCRIPT`, the next word is only the script's name for itself.
    "!('rq-delayed' in self) || '-c' in self"
    " || (self[self.size() - 1] != 'rq-delayed' && !('worker' in self))": (
        "leave rq-delayed out of command: the operator adds it, with its arguments"
    ),
    "self.size() == 0 || !self[self.size() - 1].contains('$@') || self[self.size() - 1].contains('$0')": (
        "add a word after the script, such as sh: the shell takes the first one as $0, not as part of $@"
    ),
}


class Spec(Model):
    """The jobs' image, their Redis, and the workers that run them."""

    image: str = Field(max_length=512, pattern=r"^\S+$")
    """An image with your jobs' code and rq-delayed installed. Workers and timers run it."""
    command: list[Annotated[str, Field(max_length=4096, pattern=r"^[^\x00]*$")]] = Field(
        default=[], max_length=32, json_schema_extra=rules(_COMMAND_RULES)
    )
    """Put before `rq-delayed` in workers and timers, such as [doppler, run, --]. It must pass SIGTERM on."""
    image_pull_secrets: list[PullSecret] = Field(default=[], max_length=16, json_schema_extra=BY_NAME)
    """Secrets for pulling the images."""
    env: list[EnvVar] = Field(default=[], max_length=256, json_schema_extra=BY_NAME)
    """Environment variables for workers and timers. The console gets only those that it reads."""
    env_from: list[OpenObject] = Field(default=[], max_length=32)
    """ConfigMaps and Secrets for workers and timers, as in a pod. The console gets only the keys it reads."""
    serializer: str = Field(default="pickle", max_length=256, pattern=r"^(pickle|json|[^\s.]+(\.[^\s.]+)+)$")
    """How jobs are serialized: pickle, json or a dotted path. Producers must use the same."""
    pod_template: PodTemplate = Field(default={})
    """Merged over every pool's pod, lists by name, and over no other. The container is named worker."""
    redis: Redis = Redis()
    """Where the jobs are kept: one of managed (the default), url, urlSecretRef and sentinel."""
    timer: Timer = Timer()
    """The timer, which moves due jobs to their queues and recovers the jobs of dead workers."""
    workers: list[Pool] = Field(default=[Pool()], min_length=1, max_length=16, json_schema_extra=BY_NAME)
    """Pools of workers. If omitted, one pool serves the queue named default."""
    queues: list[Queue] = Field(default=[], max_length=MAX_RULES, json_schema_extra=BY_NAME)
    """Pauses and limits for queues, over all pods. An edit restarts no worker."""
    schedules: list[Schedule] = Field(default=[], max_length=100, json_schema_extra=BY_NAME)
    """Recurring jobs."""
    console: Console | None = None
    """A web page for queues, errors and workers, behind a token. There is none if this is omitted."""

    @property
    def console_to_run(self) -> Console | None:
        return self.console if self.console and self.console.enabled else None

    @property
    def served_queues(self) -> list[str]:
        """Sorted, so that a change of priorities does not restart the timer."""
        return sorted({queue for pool in self.workers for queue in pool.queues})


class Metadata(Model):
    name: str
    namespace: str
    uid: str
    generation: int
    annotations: dict[str, str] = Field(default={})


class DelayedQueue(Model):
    metadata: Metadata
    spec: Spec
