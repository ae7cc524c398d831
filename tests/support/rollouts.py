"""A model of all that the operator's plan acts on: Kubernetes, one pool's workers, and Redis's counts."""

import itertools
from dataclasses import dataclass, field

from rq_delayed_operator import names
from rq_delayed_operator.rollout.trial import PROBES
from rq_delayed_operator.rollout.versions import Notes, Stage
from rq_delayed_operator.scaling.fleet import Mark
from rq_delayed_operator.snapshot.load import FailedReading
from rq_delayed_operator.snapshot.objects import container, variable
from support.controller import process, reading, resource
from support.planning import Cluster, timestamp

START_SECONDS = 4
CAP = 20
RETRY_SECONDS = 60
SLOTS = 3
_ONE_POOL = resource().spec


@dataclass
class Worker:
    name: str
    born: int
    annotations: dict = field(default_factory=dict)
    jobs: list = field(default_factory=list)
    """The seconds that each has left."""
    is_stalling: bool = False
    """It fails its readiness probe, with its jobs still running."""

    @property
    def mark(self):
        return Mark.of(self.annotations)


@dataclass
class Release:
    """A Deployment. What its image stands for starts with good, raises, crashes or hangs."""

    deployment: dict
    digest: str
    born: int
    pods: list = field(default_factory=list)
    outcomes: dict = field(
        default_factory=lambda: {"finished": 0, "failed": 0, "failedInARow": 0, "probes": 0, "passed": False}
    )

    @property
    def name(self):
        return self.deployment["spec"]["template"]["metadata"]["labels"][names.VERSION_LABEL]

    @property
    def replicas(self):
        return self.deployment["spec"]["replicas"]

    @property
    def notes(self):
        return Notes.of(names.annotations(self.deployment), Stage.TRIAL)

    @property
    def is_capped(self):
        has_cap = variable(container(self.deployment, "worker"), "RQ_DELAYED_TRIAL_FAILURES")
        return has_cap and not self.outcomes["passed"]


class World:
    def __init__(self, *, min_replicas=1, first="good:0", **handover):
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
        self._numbers, self._tags = itertools.count(), {}
        self.deploy(first)
        self.cluster = Cluster(self.spec)
        self.add_jobs(CAP)
        self.run(START_SECONDS + 20)

    @property
    def spec(self):
        """It names no strategy, so this is the default."""
        pool = {
            "concurrency": SLOTS,
            "strategy": {"handover": self.handover},
            "autoscaling": {**self.autoscaling},
        }
        return {
            "image": self._tags[self.wanted],
            "redis": {"url": "redis://cache"},
            "workers": [pool | {"suspend": self.suspend, "env": [{"name": "RELEASE", "value": self.wanted}]}],
        }

    def deploy(self, image, *, as_tag=None):
        self.wanted = image
        self._tags.setdefault(image, as_tag or image)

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
            if (not release.is_capped or release.outcomes["failed"] < CAP)
            and any(self.is_ready(release, pod) and not pod.mark.token for pod in release.pods)
        ]

    def run(self, seconds):
        for _ in range(seconds):
            self.tick()

    def tick(self, *, writes=None, is_stale=False):
        """With `writes`, the operator is killed after that many, and starts again.

        If `is_stale`, it plans before this second's changes, and writes after them.
        """
        self.now += 1
        cluster = self.cluster
        cluster.now = self.now
        cluster.edit(self.spec)
        early = cluster.plan(self.read()) if is_stale and not self.operator_is_down else None
        for release in self.releases.values():
            self._run_kubernetes(release)
        self._run_workers()
        self._show_pods()
        if self.operator_is_down:
            return
        if early:
            cluster.carry_out(early)
        elif writes is None:
            self.last_writes = cluster.settle(self.read())
        else:
            cluster.carry_out(cluster.plan(self.read()), most_writes=writes)
            cluster.restart_operator()
            cluster.settle(None)
        self._take_up_writes()

    def evict(self, release, pod):
        release.pods.remove(pod)
        self.waiting += pod.jobs

    def _take_up_writes(self):
        live = {
            variable(container(each, "worker"), "RELEASE"): each
            for each in self.cluster.observed.deployments("default")
        }
        for image in self.releases.keys() - live.keys():
            assert not self.releases.pop(image).pods, "a Deployment was deleted with its pods"
        for image, deployment in live.items():
            self.releases.setdefault(image, Release(deployment, f"sha256:{image}", self.now))
            self.releases[image].deployment = deployment
            for pod in self.releases[image].pods:
                pod.annotations = names.annotations(self.cluster.objects[names.POD][pod.name])

    def _show_pods(self):
        pods = [self._pod(release, pod) for release in self.releases.values() for pod in release.pods]
        self.cluster.set_pods(pods)

    def _pod(self, release, pod):
        has_started, is_ready = self.now - pod.born >= START_SECONDS, self.is_ready(release, pod)
        state = {"name": "worker", "image": "", "ready": is_ready, "restartCount": 0}
        if has_started:
            state["imageID"] = release.digest
        if has_started and "crashes" in release.digest:
            state |= {"restartCount": 2, "lastState": {"terminated": {"exitCode": 1}}}
        metadata = {
            "name": pod.name,
            "uid": pod.name,
            "labels": release.deployment["spec"]["template"]["metadata"]["labels"],
            "annotations": pod.annotations,
            "ownerReferences": [{"name": f"{release.deployment['metadata']['name']}-abc"}],
            "creationTimestamp": timestamp(pod.born),
        }
        conditions = [{"type": "Ready", "status": str(is_ready)}]
        return {
            "metadata": metadata,
            "spec": {"containers": [{"name": "worker"}]},
            "status": {"conditions": conditions, "containerStatuses": [state]},
        }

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
            release.outcomes["passed"] = (
                release.outcomes["passed"] or names.VERDICT_ANNOTATION in pod.annotations
            )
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
        if not release.is_capped or outcomes["failed"] + running < CAP:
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
        if self.timer_is_down:
            return FailedReading("TimerUnreachable", "")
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
            _ONE_POOL,
            self.now,
            queues={"default": queue | {"flow": self.flow}},
            workers=workers,
            versions=counts,
        )
