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
    """How many timer pods run. All of them are active, so with two, a restart of one delays no job."""
    resources: Resources = Resources(requests={"cpu": "20m", "memory": "64Mi"})
    """The timer container's CPU and memory."""
    pod_template: PodTemplate = Field(default={})
    """Changes to the timer's pods, whose container is named `timer`."""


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
    """An image that has your jobs' code and rq-delayed installed. Workers and timers run `rq-delayed` in
    it, in place of its entrypoint."""
    command: list[Annotated[str, Field(max_length=4096, pattern=r"^[^\x00]*$")]] = Field(
        default=[], max_length=32, json_schema_extra=rules(_COMMAND_RULES)
    )
    """A wrapper through which workers and timers are started, such as `[doppler, run, --]`. The operator
    appends `rq-delayed` and its arguments, and neither a shell nor Kubernetes expands your words. The
    wrapper must pass the environment on, and must `exec` its arguments or else forward SIGTERM and wait
    for its child. `kubectl exec` does not go through it. With a wrapper, the timer, whose root filesystem
    is read-only, gets an `emptyDir` at `/tmp`."""
    image_pull_secrets: list[PullSecret] = Field(default=[], max_length=16, json_schema_extra=BY_NAME)
    """The Secrets with which images are pulled, as in a pod."""
    env: list[EnvVar] = Field(default=[], max_length=256, json_schema_extra=BY_NAME)
    """Environment variables for workers and timers, as in a pod. The console gets only those that it
    reads."""
    env_from: list[OpenObject] = Field(default=[], max_length=32)
    """ConfigMaps and Secrets whose keys become variables of workers and timers, as in a pod. The console
    gets only the keys that it reads."""
    serializer: str = Field(default="pickle", max_length=256, pattern=r"^(pickle|json|[^\s.]+(\.[^\s.]+)+)$")
    """How jobs are serialized: `pickle`, `json`, or the dotted path of your own serializer. Producers must
    use the same one."""
    pod_template: PodTemplate = Field(default={})
    """Changes to the pods of every pool, whose container is named `worker`. The timer, Redis and the
    console each have a `podTemplate` of their own, and don't get this one."""
    redis: Redis = Redis()
    """The Redis that holds the jobs. Give at most one of `managed`, which is the default, `url`,
    `urlSecretRef` and `sentinel`. You can't switch to or from the managed Redis later, because its jobs
    would be left behind."""
    timer: Timer = Timer()
    """Settings for the timer, the process that moves due jobs to their queues, fires schedules, and
    recovers the jobs of workers that have died."""
    workers: list[Pool] = Field(default=[Pool()], min_length=1, max_length=16, json_schema_extra=BY_NAME)
    """The pools of workers. A pool is a set of identical pods that serve the same queues and scale
    together. By default, one pool serves the queue named `default`."""
    queues: list[Queue] = Field(default=[], max_length=MAX_RULES, json_schema_extra=BY_NAME)
    """Pauses and limits for queues, which hold over all pods. A queue needs no entry here to be served.
    The timers copy these rules to Redis, so an edit replaces the timer's pods and no worker's, and takes
    effect once a new timer runs. A pool that is new, has no pods or is given another queue waits until
    that queue's rules are in Redis."""
    schedules: list[Schedule] = Field(default=[], max_length=100, json_schema_extra=BY_NAME)
    """Recurring jobs. Each due time enqueues one ordinary RQ job, however many timers run. All schedules
    together may take 100,000 bytes as JSON."""
    console: Console | None = None
    """The console, a web page for queues, errors and workers that asks for a token. It runs only if this
    field is present. Its one pod uses the operator's image, with the chart's pull policy and with the pull
    Secrets of the chart and of this resource, which must exist in this namespace. It gets the Redis
    settings, but neither `command` nor `serializer`. If it can't start, the condition `ConsoleReady` says
    why, and the resource stays ready."""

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
