"""Takes the operator's pure plan from one snapshot to the next, by making its writes to objects in memory.

It has Kubernetes' versions and generations, so that a write from a stale snapshot fails as it would there.
"""

import itertools
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from rq_delayed_operator import names
from rq_delayed_operator.events.notice import Notice
from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.plan import children
from rq_delayed_operator.plan.passes import Memory, Plan, plan
from rq_delayed_operator.plan.snapshot import Answer, Setback, Snapshot
from rq_delayed_operator.plan.writes import (
    Annotate,
    AnnotateTemplate,
    Apply,
    Delete,
    GrowVolume,
    MakeSecret,
    Resize,
    SetStatus,
)
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.snapshot.objects import Observed, condition, is_ready
from support.controller import PLATFORM


def timestamp(seconds):
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


class Planned(NamedTuple):
    plan: Plan
    seen: dict
    """The objects of its snapshot."""

    @property
    def writes(self):
        return [write for stage in self.plan.stages for step in stage for write in step.writes]


class Cluster:
    def __init__(self, spec, *, annotations=None):
        self.now, self.chart = 1000, PLATFORM
        self.observed, self.events, self.secrets = Observed("shop"), [], set()
        self.objects = self.observed.objects
        self.refuses = lambda write: False
        self._versions = itertools.count(1)
        metadata = {"name": "shop", "namespace": "prod", "uid": "uid-1", "annotations": annotations or {}}
        self.store(
            names.DELAYED_QUEUE, {"metadata": metadata, "spec": spec, "status": {"observedGeneration": -1}}
        )
        self.restart_operator()

    def restart_operator(self):
        self._memory, self._answers, self._new_secrets, self._setbacks = Memory(), [], [], {}

    def edit(self, spec):
        self.store(names.DELAYED_QUEUE, self.observed.resource | {"spec": spec})

    def change(self, kind, name, patch):
        self.store(kind, merge(self.objects[kind][name], patch))

    def store(self, kind, obj):
        name = obj["metadata"]["name"]
        if obj == (old := self.objects[kind].get(name)):
            return
        metadata = {"uid": name, "creationTimestamp": timestamp(self.now), "generation": 1} | obj["metadata"]
        if old:
            metadata["generation"] = old["metadata"]["generation"] + (obj["spec"] != old["spec"])
        metadata["resourceVersion"] = str(next(self._versions))
        self.objects[kind][name] = obj | {"metadata": metadata}
        self.observed.revision += 1

    def set_pods(self, pods):
        """Also plays the workloads' controllers. Pods of other components than workers count as ready."""
        for name in self.objects[names.POD].keys() - {pod["metadata"]["name"] for pod in pods}:
            del self.objects[names.POD][name]
            self.observed.revision += 1
        for pod in pods:
            old = self.objects[names.POD].get(pod["metadata"]["name"], {"metadata": {}})
            self.store(names.POD, pod | {"metadata": old["metadata"] | pod["metadata"]})
        for kind in (names.DEPLOYMENT, names.STATEFUL_SET):
            for each in list(self.objects[kind].values()):
                count = ready = each["spec"]["replicas"]
                if names.POOL_LABEL in each["metadata"]["labels"]:
                    own = self.observed.pods_of(each)
                    count, ready = len(own), sum(map(is_ready, own))
                status = {"observedGeneration": each["metadata"]["generation"], "readyReplicas": ready}
                self.store(kind, each | {"status": status | {"replicas": count, "updatedReplicas": count}})

    def plan(self, reading):
        seen = {kind: dict(objects) for kind, objects in self.objects.items()}
        snapshot = Snapshot(
            self.now,
            replace(self.observed, objects=seen),
            self.chart,
            reading,
            self._answers,
            self._new_secrets,
            self._setbacks,
        )
        planned = plan(snapshot, self._memory)
        self._memory, self._answers, self._new_secrets, self._setbacks = planned.memory, [], [], {}
        self.events += planned.notices
        return Planned(planned, seen)

    def carry_out(self, planned, *, most_writes=None):
        made = itertools.count()
        for step in itertools.chain.from_iterable(planned.plan.stages):
            for write in step.writes:
                if next(made) == most_writes:
                    return
                if self.refuses(write):
                    self._setbacks[step.name] = Setback(
                        Problem("Rejected", f"{step.name} was rejected"), False
                    )
                    break
                if not self._write(write, planned.seen):
                    self._setbacks[step.name] = Setback(Problem("Progressing", "a conflict"), False)
                    break

    def settle(self, reading):
        """Makes passes until one changes no object, and returns their writes."""
        writes = []
        for _ in range(10):
            before = self.observed.revision, self._setbacks.keys()
            planned = self.plan(reading)
            self.carry_out(planned)
            writes += planned.writes
            if (self.observed.revision, self._setbacks.keys()) == before and not self._answers:
                return writes
        raise AssertionError(f"it never settles: {planned.writes}")

    def condition(self, type_="Ready"):
        return condition(self.observed.resource, type_)

    def told(self, reason):
        return [notice.message for notice in self.events if notice.reason == reason]

    def _write(self, write, seen):
        """False for a conflict."""
        match write:
            case Apply(kind, manifest, live):
                name = manifest["metadata"]["name"]
                if live is not self.objects[kind].get(name):
                    return False
                applied = children.as_update(manifest, live) if live else manifest
                metadata = merge((live or {}).get("metadata", {}), applied["metadata"])
                metadata["ownerReferences"] = applied["metadata"].get("ownerReferences", [])
                if live and (others := names.annotations(live["spec"].get("template", {}))):
                    applied = merge({"spec": {"template": {"metadata": {"annotations": others}}}}, applied)
                self.store(kind, {"status": {}} | (live or {}) | applied | {"metadata": metadata})
                self._answers.append(Answer(write, self.objects[kind][name]))
            case Annotate(kind, name, annotations, if_unchanged):
                if name not in self.objects[kind] or (
                    if_unchanged and self.objects[kind][name] is not seen[kind][name]
                ):
                    return False
                annotations = merge(names.annotations(self.objects[kind][name]), dict(annotations))
                obj = self.objects[kind][name]
                self.store(kind, obj | {"metadata": obj["metadata"] | {"annotations": annotations}})
            case AnnotateTemplate(kind, name, annotations):
                self.change(kind, name, {"spec": {"template": {"metadata": {"annotations": annotations}}}})
            case Resize(name, replicas):
                kind = names.DEPLOYMENT
                if (
                    replicas < seen[kind][name]["spec"]["replicas"]
                    and self.objects[kind][name] is not seen[kind][name]
                ):
                    return False
                self.change(kind, name, {"spec": {"replicas": replicas}})
            case Delete(kind, name):
                del self.objects[kind][name]
                self.observed.revision += 1
                return True
            case _:
                return self._write_other(write)
        seen[kind][name] = self.objects[kind][name]
        return True

    def _write_other(self, write):
        match write:
            case MakeSecret(with_password):
                if (name := with_password("secret")["metadata"]["name"]) not in self.secrets:
                    self.secrets.add(name)
                    self._new_secrets.append({"name": name, "creationTimestamp": timestamp(self.now)})
                    self.observed.revision += 1
            case GrowVolume(size):
                self.observed.claim = merge(
                    self.observed.claim, {"spec": {"resources": {"requests": {"storage": size}}}}
                )
                self.observed.revision += 1
            case SetStatus(status):
                self.objects[names.DELAYED_QUEUE]["shop"] = self.observed.resource | {
                    "status": status.to_object()
                }
            case _:
                assert isinstance(write, Notice)
                self.events.append(write)
        return True
