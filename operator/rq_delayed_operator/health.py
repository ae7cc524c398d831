"""Reads from pods and workloads what is wrong, or what is not there yet."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from rq_delayed_operator import names
from rq_delayed_operator.names import Object
from rq_delayed_operator.observed import Observed, Problem, condition, is_up_to_date
from rq_delayed_operator.spec.resource import Spec

COMPONENTS = ("redis", "timer", "worker")
START_SECONDS = 60
"""A pod that is not ready after this long may never be, though it shows no fault."""
_STARTING = {None, "ContainerCreating", "PodInitializing"}
_PULL_FAILURES = {"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}
_NOT_FOUND = re.compile("not found|no such file", re.IGNORECASE)


def faults(observed: Observed) -> Iterator[Problem]:
    """What keeps pods from running, the deepest cause first."""
    pods = [pod for component in COMPONENTS for pod in observed.live_pods(component)]
    return faults_of(pods, observed.objects[names.DEPLOYMENT])


def faults_of(pods: Iterable[Object], deployments: Mapping[str, Object]) -> Iterator[Problem]:
    for pod in pods:
        status = pod["status"]
        for container in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
            if fault := _container_fault(container, _command(pod, container["name"])):
                yield Problem(fault.reason, f"Pod {pod['metadata']['name']}: {fault.message}")
    for name, deployment in deployments.items():
        if (failure := condition(deployment, "ReplicaFailure")).get("status") == "True":
            # Each attempt names another pod, which would make each a change of status.
            cause = re.sub(r'^pods "[^"]*" is ', "", failure.get("message", ""))
            yield Problem("PodsRefused", f"Deployment {name} can't create pods: {cause}")


def are_overdue(pods: Iterable[Object], now: float) -> bool:
    """Whether one has had its time to start."""
    made = (datetime.fromisoformat(pod["metadata"]["creationTimestamp"]) for pod in pods)
    return any(now - each.timestamp() >= START_SECONDS for each in made)


def _command(pod: Object, container: str) -> list[str]:
    specs = pod.get("spec", {}).get("containers", [])
    return next((each.get("command", []) for each in specs if each["name"] == container), [])


def _container_fault(container: Object, command: list[str]) -> Problem | None:
    waiting = container.get("state", {}).get("waiting", {})
    ended = container.get("state", {}).get("terminated") or container.get("lastState", {}).get("terminated")
    if waiting.get("reason") in _PULL_FAILURES:
        return Problem("ImagePullFailed", f"the image {container['image']} can't be pulled")
    if not container["ready"] and (lack := _lack(command, ended or waiting)):
        return Problem("NotInstalled", f"the image {container['image']} {lack}")
    if ended and not container["ready"] and container["restartCount"] >= 2:
        last_line = ended.get("message", "").strip().rpartition("\n")[2]
        how = f"{ended.get('reason', 'Error')}, exit code {ended['exitCode']}"
        return Problem("Crashing", f"{container['name']} keeps ending ({how}). {last_line}".strip())
    if not ended and waiting.get("reason") not in _STARTING:
        return Problem(waiting["reason"], waiting.get("message", waiting["reason"]))
    return None


def _lack(command: list[str], state: Object) -> str | None:
    """What the image lacks to run our command, going by the last words of the runtime or of a wrapper."""
    if command[-1:] != ["rq-delayed"]:
        return None
    program, words = command[0].replace("$$", "$"), state.get("message", "").strip().rpartition("\n")[2]
    no_package = "lacks rq-delayed: install it, and have its command on the image's PATH"
    if state.get("reason") not in ("StartError", "ContainerCannotRun", "CreateContainerError"):
        # Not any line with our name, which is in the paths of files that the worker may miss.
        named = re.search(r"""(^|[\s"'`\u2018])rq-delayed["'`\u2019]?(:|$)""", words)
        return no_package if len(command) > 1 and named and _NOT_FOUND.search(words) else None
    # runc and crun quote the program. Their other failures, such as a mount's, don't.
    if f'"{program}"' not in words and f"`{program}`" not in words:
        return None
    if len(command) == 1:
        return no_package if _NOT_FOUND.search(words) else None
    if not _NOT_FOUND.search(words):
        return f"can't run {program}, the first word of spec.command: {words}"
    cure = "make each word an item of its own" if " " in program else "install it, or give its path"
    return f"lacks {program}, the first word of spec.command: {cure}"


def unfinished(spec: Spec, observed: Observed) -> Iterator[Problem]:
    """The workloads that have yet to run the current spec."""
    name, deployments = observed.name, observed.objects[names.DEPLOYMENT]
    if spec.redis.to_manage:
        redis = observed.objects[names.STATEFUL_SET].get(names.redis_name(name))
        yield from _rollout("Redis", redis, observed.live_pods("redis"), enough=1)
    timer = deployments.get(names.timer_name(name))
    yield from _rollout("the timer", timer, observed.live_pods("timer"), enough=spec.timer.replicas)
    for pool in spec.workers:
        pods, enough = observed.live_pods("worker", pool.name), max(1, pool.autoscaling.min_replicas)
        yield from _rollout(f"the pool {pool.name}", observed.deployment(pool.name), pods, enough=enough)


def _rollout(what: str, workload: Object | None, pods: list[Object], *, enough: int) -> Iterator[Problem]:
    if (
        workload
        and is_up_to_date(workload)
        and workload["status"].get("readyReplicas", 0) >= min(enough, workload["spec"]["replicas"])
    ):
        return
    for pod in pods:
        if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
            yield Problem("Unschedulable", f"No node takes a pod of {what}: {scheduled.get('message', '')}")
    yield Problem("Progressing", f"Waiting for the pods of {what}")
