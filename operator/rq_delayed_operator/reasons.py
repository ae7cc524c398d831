"""Every reason that a condition or an Event can have. A test holds docs/reference/conditions.md to these."""

from dataclasses import dataclass
from typing import Literal, get_args

Stalling = Literal["InvalidSpec", "NameClash", "Rejected", "ReleaseFailed", "RolloutPaused", "TagReused"]
"""The resource is not ready, and only a person can mend that."""
Routine = Literal["AwaitingRestore", "OnTrial", "Progressing"]
"""It is not ready, and nothing is wrong."""
Unreadable = Literal["BadAnswer", "LoadTooLarge", "RedisUnavailable", "TimerUnreachable"]
FromKubelet = Literal["CreateContainerConfigError", "CreateContainerError", "RunContainerError"]
Failing = Literal[
    "CannotStart",
    "Crashing",
    "ImagePullFailed",
    "NotInstalled",
    "PodsNotReady",
    "PodsRefused",
    "ReconcileFailed",
    "RedisDiskFull",
    "RedisFull",
    "ReleaseFailing",
    "Unschedulable",
    "WorkersMissing",
]
Doubtful = Literal[
    "NoHandover",
    "NoImage",
    "NoPool",
    "NotFiring",
    "OtherRules",
    "OverridingFlag",
    "QueueName",
    "RedisNeedsRestart",
    "RedisSizes",
    "TinyAmount",
    "UnknownPool",
    "UnusedRules",
]
"""Of the conditions that warn, and leave the resource ready."""
Well = Literal["NoConcerns", "Read", "Running", "Serving", "Suspended"]
Reason = Literal[Stalling, Routine, Unreadable, FromKubelet, Failing, Doubtful, Well]

EventReason = Literal[
    "Cleared",
    "Crashed",
    "Edited",
    "Evicted",
    "HandoverCutShort",
    "JobKeepsRestarting",
    "JobsRecovered",
    "Paused",
    "RestartedByHand",
    "Reverted",
    "RollingOut",
    "Scaled",
    "VersionPassed",
]
"""An Event that tells of a condition has that condition's reason instead."""


@dataclass(frozen=True)
class Problem:
    reason: Reason
    message: str

    @property
    def stalls(self) -> bool:
        return self.reason in get_args(Stalling)
