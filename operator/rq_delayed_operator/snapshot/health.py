"""Reads from pods and workloads what is wrong."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

from rq_delayed_operator import names
from rq_delayed_operator.names import Kind, Object
from rq_delayed_operator.reasons import FromKubelet, Problem, Reason
from rq_delayed_operator.snapshot.objects import (
    Observed,
    condition,
    container_status,
    has_old_pods,
    is_ready,
    seconds_since,
    seconds_so,
)
from rq_delayed_protocol.masking import mask_text

COMPONENTS = ("redis", "timer", "worker")
"""Those that jobs need."""
OVERDUE_SECONDS = 60
"""A pod that is not ready after this long may never be, though it shows no fault."""
SLOW_SECONDS = 15
"""A pod that is not ready after this long is worth a look at its Events."""
_STARTING = {None, "ContainerCreating", "PodInitializing"}
_PULL_FAILURES = {"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}
_NO_ROOM = re.compile("No space left on device|Short write while writing to the AOF")
_NOT_FOUND = re.compile("not found|no such file", re.IGNORECASE)


def faults(observed: Observed) -> Iterator[Problem]:
    """What keeps the pods that jobs need from running, the deepest cause first."""
    if (redis := _podless_redis(observed)) and (said := observed.warnings.get(redis["metadata"]["uid"])):
        cause = said.rpartition(" failed error: ")[2]
        yield Problem("PodsRefused", f"StatefulSet {redis['metadata']['name']} can't create its pod: {cause}")
    yield from filter(None, map(_full_disk, observed.live_pods("redis")))
    yield from faults_of(_live_pods(observed), _deployments(observed))


def _full_disk(redis: Object) -> Problem | None:
    """A Redis that syncs each write exits when it can't, and so refuses a job that it could not keep."""
    state = container_status(redis, "redis")
    ended = state.get("state", {}).get("terminated") or state.get("lastState", {}).get("terminated") or {}
    if state.get("ready") or not _NO_ROOM.search(ended.get("message", "")):
        return None
    cure = "raise spec.redis.managed.storage"
    return Problem("RedisDiskFull", f"Redis has exited, as its volume is full: {cure}")


def refused_workloads(observed: Observed) -> Iterator[tuple[Kind, Object]]:
    """Those whose pods the API server refuses, as under a full quota."""
    if (redis := _podless_redis(observed)) and observed.warnings.get(redis["metadata"]["uid"]):
        yield names.STATEFUL_SET, redis
    for deployment in observed.objects[names.DEPLOYMENT].values():
        if condition(deployment, "ReplicaFailure").get("status") == "True":
            yield names.DEPLOYMENT, deployment


def console_faults(observed: Observed) -> Iterator[Problem]:
    yield from pauses(observed, of_console=True)
    yield from faults_of(observed.live_pods("console"), _deployments(observed, of_console=True))


def pauses(observed: Observed, *, of_console: bool = False) -> Iterator[Problem]:
    for name, deployment in _deployments(observed, of_console=of_console).items():
        if deployment["spec"].get("paused") and has_old_pods(deployment):
            cure = f"kubectl rollout resume deployment/{name}"
            yield Problem("RolloutPaused", f"Deployment {name} is paused, so it keeps its old pods: {cure}")


def unexplained(observed: Observed, now: float) -> list[Object]:
    """What is not coming up, for a cause that Kubernetes tells only in Events. The deepest comes first."""
    redis = _podless_redis(observed)
    return ([redis] if redis else []) + [
        pod
        for pod in _live_pods(observed) + observed.live_pods("console")
        if pod["spec"].get("nodeName")
        and not is_ready(pod)
        and seconds_so(pod, now) >= SLOW_SECONDS
        and not any(faults_of([pod], {}))
    ]


def last_warning(events: Iterable[Object]) -> str:
    latest = max(events, key=lambda event: event.get("lastTimestamp") or "", default={})
    return str(latest.get("message", ""))


def last_words(state: Object) -> str:
    """Of a container. They are often the last line of its log, which the app may have written."""
    return mask_text(state.get("message", "").strip().rpartition("\n")[2])


def _live_pods(observed: Observed) -> list[Object]:
    return [pod for component in COMPONENTS for pod in observed.live_pods(component)]


def _deployments(observed: Observed, *, of_console: bool = False) -> dict[str, Object]:
    every = observed.objects[names.DEPLOYMENT].items()
    return {name: each for name, each in every if names.is_console(each) == of_console}


def _podless_redis(observed: Observed) -> Object | None:
    redis = observed.redis()
    return redis if redis and not observed.pods("redis") else None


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
            # Kubernetes keeps the words of the first refusal, whose count of the quota is soon out of date.
            cause = re.sub(r", used: .*, limited: ", ", limited: ", cause)
            yield Problem("PodsRefused", f"Deployment {name} can't create pods: {cause}")


def are_overdue(pods: Iterable[Object], now: float) -> bool:
    """Whether one has had its time to start."""
    return any(seconds_since(pod["metadata"]["creationTimestamp"], now) >= OVERDUE_SECONDS for pod in pods)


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
        last_line = last_words(ended)
        how = f"{ended.get('reason', 'Error')}, exit code {ended['exitCode']}"
        return Problem("Crashing", f"{container['name']} keeps ending ({how}). {last_line}".strip())
    if not ended and waiting.get("reason") not in _STARTING:
        reason: Reason = waiting["reason"] if waiting["reason"] in get_args(FromKubelet) else "CannotStart"
        return Problem(reason, waiting.get("message", waiting["reason"]))
    return None


def _lack(command: list[str], state: Object) -> str | None:
    """What the image lacks to run our command, going by the last words of the runtime or of a wrapper."""
    if command[-1:] != ["rq-delayed"]:
        return None
    program, words = command[0].replace("$$", "$"), last_words(state)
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
