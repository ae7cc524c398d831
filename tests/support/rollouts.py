"""A model of one pool for the rollout's pure functions: Kubernetes, the workers and Redis's counts."""

import itertools
from dataclasses import dataclass, field

from rq_delayed_operator import health
from rq_delayed_operator.load import FailedReading, Reading
from rq_delayed_operator.rollout.plan import plan, step_of, uninformed_pods
from rq_delayed_operator.rollout.trial import PROBES
from rq_delayed_operator.rollout.versions import Notes, Version, serving_fleet
from rq_delayed_operator.scaling.decision import Memory, decide
from rq_delayed_operator.scaling.fleet import Fleet, Mark, Pod
from support.controller import process, reading, resource

START_SECONDS = 4
CAP = 20
RETRY_SECONDS = 60
SLOTS = 3


@dataclass
class Worker:
    name: str
    born: int
    mark: Mark = field(default_factory=Mark)
    jobs: list = field(default_factory=list)
    """The seconds that each has left."""
    told_of_pass: bool = False
    is_stalling: bool = False
    """It fails its readiness probe, with its jobs still running."""


@dataclass
class Release:
    """A Deployment. Its image's name starts with good, raises, crashes or hangs."""

    image: str
    name: str
    replicas: int
    born: int
    notes: Notes = field(default_factory=Notes)
    digest: str = ""
    pods: list = field(default_factory=list)
    outcomes: dict = field(
        default_factory=lambda: {"finished": 0, "failed": 0, "failedInARow": 0, "probes": 0}
    )


class World:
    def __init__(self, *, min_replicas=1, **handover):
        self.handover = {"maxFailures": CAP, **handover}
        self.autoscaling = {
            "minReplicas": min_replicas,
            "maxReplicas": max(3, min_replicas),
            "scaleDownDelaySeconds": 5,
        }
        self.suspend = self.outage = self.operator_is_down = self.timer_is_down = False
        self.now, self.waiting, self.releases = 1, [], {}
        self.flow = None
        """What the timer reports of the queue's rules. With any, no job starts."""
        self.cut_short = []
        """Busy pods that Kubernetes deleted, as (pod, time, how many newer ones were lingering)."""
        self._numbers, self._memory = itertools.count(), Memory()
        self.deploy("good:0")
        self.add_jobs(CAP)
        self.run(START_SECONDS + 20)

    @property
    def spec(self):
        strategy = {"type": "Handover", "handover": self.handover}
        pool = {"concurrency": SLOTS, "strategy": strategy, "autoscaling": self.autoscaling}
        return resource(workers=[pool | {"suspend": self.suspend}]).spec

    def deploy(self, image, *, as_tag=None):
        self.wanted = image
        if image not in self.releases:
            name, replicas = f"v{next(self._numbers)}", self.autoscaling["minReplicas"]
            self.releases[image] = Release(
                as_tag or image, name, replicas, self.now, digest=f"sha256:{image}"
            )

    def add_jobs(self, count, seconds=1):
        self.waiting += [seconds] * count

    def stage(self, image):
        return self.releases[image].notes.stage

    def is_ready(self, release, pod):
        starts = "crashes" not in release.digest and "hangs" not in release.digest
        return starts and not pod.is_stalling and self.now - pod.born >= START_SECONDS

    def claimers(self):
        """The releases that have a pod which takes jobs, now or when a slot is free."""
        return [
            image
            for image, release in self.releases.items()
            if (release.outcomes.get("passed") or release.outcomes["failed"] < CAP)
            and any(self.is_ready(release, pod) and not pod.mark.token for pod in release.pods)
        ]

    def run(self, seconds):
        for _ in range(seconds):
            self.tick()

    def tick(self, writes=None):
        """With `writes`, the operator is killed after that many, and starts again."""
        self.now += 1
        for release in self.releases.values():
            self._run_kubernetes(release)
        self._run_workers()
        if self.operator_is_down:
            return
        self._run_operator(
            FailedReading("TimerUnreachable", "") if self.timer_is_down else self.read(), writes
        )
        if writes is not None:
            self._memory = Memory()
            self._run_operator(None, None)

    def _run_kubernetes(self, release):
        while len(release.pods) < release.replicas:
            release.pods.append(Worker(f"pod-{next(self._numbers)}", self.now))
        while len(release.pods) > release.replicas:
            # Its real order, and then the worst choice.
            pod = min(
                release.pods,
                key=lambda pod: (self.is_ready(release, pod), pod.mark.released_at is None, -len(pod.jobs)),
            )
            if pod.jobs:
                others = [each for other in self.releases.values() for each in other.pods if each is not pod]
                newer = sum(bool(o.mark.token) and o.mark.retired_at >= pod.mark.retired_at for o in others)
                self.cut_short.append((pod, self.now, newer))
                self.waiting += pod.jobs
            release.pods.remove(pod)

    def _run_workers(self):
        ready = [(r, pod) for r in self.releases.values() for pod in r.pods if self.is_ready(r, pod)]
        for release, pod in ready:
            release.outcomes["passed"] = release.outcomes.get("passed") or pod.told_of_pass
            for _ in range(pod.jobs.count(1)):
                self._count(release.outcomes, failed=self.outage or "raises" in release.digest)
            pod.jobs = [left - 1 for left in pod.jobs if left > 1]
        for release, pod in sorted(ready * SLOTS, key=lambda each: hash((each[1].born, self.now))):
            if self.flow:
                break
            if self.waiting and len(pod.jobs) < SLOTS and not pod.mark.token and self._admits(release):
                pod.jobs.append(self.waiting.pop(0))

    def _admits(self, release):
        """As trial.lua does."""
        outcomes, running = release.outcomes, sum(len(pod.jobs) for pod in release.pods)
        if outcomes["passed"] or outcomes["failed"] + running < CAP:
            return True
        if running or not outcomes["failedInARow"]:
            return not running
        failed_at = outcomes["lastFailedAt"]
        others = (each.outcomes.get("lastFinishedAt", 0) for each in self.releases.values())
        if outcomes["probes"] < PROBES and max(others) > failed_at:
            outcomes["probes"] += 1
            return True
        return self.now - failed_at >= RETRY_SECONDS

    def _count(self, outcomes, *, failed):
        if failed:
            outcomes.setdefault("firstFailedAt", self.now)
            outcomes.update(lastFailedAt=self.now, error="KeyError: 'price'")
        else:
            outcomes.update(lastFinishedAt=self.now, probes=0)
        outcomes["failed" if failed else "finished"] += 1
        outcomes["failedInARow"] = outcomes["failedInARow"] + 1 if failed else 0

    def read(self):
        workers = [
            process(
                pod.name,
                slots=SLOTS,
                running=len(pod.jobs),
                retired="" if pod.jobs else pod.mark.token,
            )
            for release in self.releases.values()
            for pod in release.pods
            if self.is_ready(release, pod)
        ]
        queue = {"waiting": len(self.waiting), "running": sum(each["running"] for each in workers)}
        counts = {release.name: release.outcomes for release in self.releases.values()}
        return reading(
            self.spec,
            self.now,
            queues={"default": queue | {"flow": self.flow}},
            workers=workers,
            versions=counts,
        )

    def _version(self, image, release):
        pods = tuple(Pod(pod.name, self.is_ready(release, pod), pod.mark) for pod in release.pods)
        has_started = any(self.now - pod.born >= START_SECONDS for pod in release.pods)
        is_overdue = any(self.now - pod.born >= health.OVERDUE_SECONDS for pod in release.pods)
        return Version(
            deployment=image,
            name=release.name,
            image=release.image,
            fleet=Fleet(release.replicas, pods),
            notes=release.notes,
            max_failures=CAP,
            running_digest=release.digest if has_started else "",
            cannot_start=(has_started and "crashes" in release.digest)
            or (is_overdue and not any(pod.ready for pod in pods)),
            created_at=f"{release.born:09}",
        )

    def _run_operator(self, read, writes):
        versions = [self._version(image, release) for image, release in self.releases.items()]
        versions.sort(key=lambda each: (each.deployment != self.wanted, -each.notes.order))
        pools = self.spec.workers
        decision = decide(pools[0], pools, serving_fleet(versions), read, self._memory)
        self._memory = decision.memory
        load = read.load if isinstance(read, Reading) else None
        self.plan = plan(pools[0], versions, decision.replicas, load, self.now)
        for target, name, value in itertools.islice(self._changes(load, has_read=bool(read)), writes):
            if name:
                setattr(target, name, value)
            else:
                del self.releases[target]

    def _changes(self, load, *, has_read):
        """In the order of the operator's scaler."""
        pods = {pod.name: pod for release in self.releases.values() for pod in release.pods}
        for version in self.plan.versions:
            if version.notes != self.releases[version.deployment].notes:
                yield self.releases[version.deployment], "notes", version.notes
        for version in self.plan.versions:
            step = step_of(version, self.plan, load, self.now, has_read=has_read)
            for pod, mark in step.marks.items():
                yield pods[pod], "mark", mark
            if step.replicas != version.fleet.replicas:
                yield self.releases[version.deployment], "replicas", step.replicas
        for pod in uninformed_pods(self.plan, load) if load else ():
            yield pods[pod], "told_of_pass", True
        for image in self.plan.spent:
            yield image, None, None
