"""Tells of containers, pods and job processes that have died, with the likely cause."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rq_delayed_operator import names
from rq_delayed_operator.events.notice import Notice
from rq_delayed_operator.names import Object
from rq_delayed_operator.snapshot.health import last_words
from rq_delayed_operator.snapshot.load import Load
from rq_delayed_protocol.masking import mask_text

_BY_EXIT_CODE = {
    0: "it stopped by itself: it failed its liveness probe, or has a flag such as --burst or --max-jobs",
    134: "it aborted (SIGABRT), most likely in native code",
    137: "it was killed (SIGKILL): its node ran out of memory, or it hung and failed its liveness probe",
    139: "it crashed (SIGSEGV) in native code",
    143: "it got SIGTERM, most likely for failing its startup or liveness probe",
}


@dataclass
class Crashes:
    """What is there at the first look is taken as told, so a new operator repeats nothing."""

    _deaths: set[tuple[str, str]] | None = None
    """By pod's uid, each eviction and each container's last end."""
    _recovered: dict[str, int] = field(default_factory=dict)
    """By queue."""

    def of_pods(self, pods: Iterable[Object]) -> list[Notice]:
        deaths = {(pod["metadata"]["uid"], which): notice for pod in pods for which, notice in _deaths(pod)}
        told, self._deaths = self._deaths, set(deaths)
        return [] if told is None else [notice for death, notice in deaths.items() if death not in told]

    def of_jobs(self, load: Load) -> Iterator[Notice]:
        """A job process can die while its container lives, and a pod can vanish with its node."""
        before, self._recovered = (
            self._recovered,
            {name: each.recovered for name, each in load.queues.items()},
        )
        for name, queue in load.queues.items():
            if (count := queue.recovered - before.get(name, queue.recovered)) > 0:
                jobs = "A job" if count == 1 else f"{count:,} jobs"
                cause = f": {mask_text(queue.last_crash)}" if queue.last_crash else ""
                yield Notice.warning("JobsRecovered", f"{jobs} went back to {name!r} after a crash{cause}")


def _deaths(pod: Object) -> Iterator[tuple[str, Notice]]:
    name, status = pod["metadata"]["name"], pod["status"]
    if status.get("reason") == "Evicted":
        yield "evicted", Notice.warning("Evicted", f"Pod {name} was evicted: {status.get('message', '')}")
    elif not names.is_terminating(pod):
        for container in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
            ends = (container.get(when, {}).get("terminated") for when in ("state", "lastState"))
            ended = next(filter(None, ends), None)
            is_an_init_step = ended and not ended["exitCode"] and not _spec(pod, container["name"])
            if ended and not is_an_init_step:
                message = f"Pod {name}: {container['name']} ended, as {_cause(pod, container['name'], ended)}"
                yield f"{container['name']} {ended.get('finishedAt')}", Notice.warning("Crashed", message)


def _cause(pod: Object, container: str, ended: Object) -> str:
    if ended.get("reason") == "OOMKilled":
        limit = _spec(pod, container).get("resources", {}).get("limits", {}).get("memory")
        for_workers = ", lower processes or concurrency, or set maxMemory if its processes are reused"
        cure = "raise its memory" + (for_workers if container == "worker" else "")
        return f"it ran out of memory ({f'its limit is {limit}' if limit else 'it has no limit'}): {cure}"
    last_line = last_words(ended)
    failed = f"it failed with exit code {ended['exitCode']}" + (f": {last_line}" if last_line else "")
    return _BY_EXIT_CODE.get(ended["exitCode"], failed)


def _spec(pod: Object, container: str) -> Object:
    """Empty for an init container."""
    return next((each for each in pod["spec"]["containers"] if each["name"] == container), {})
