"""What is wrong, in the one form that `info`, the console, the metrics and the resource all show."""

from dataclasses import dataclass
from typing import Literal

from rq_delayed_protocol.limits import Message, Name, Reason
from rq_delayed_protocol.records import Record

# The gravest first. A test holds docs/reference/concerns.md to these.
Code = Literal[
    "RedisRefusesWrites",
    "RedisFull",
    "Suspended",
    "WorkerLost",
    "UnservedQueue",
    "NoWorker",
    "NoTimer",
    "JobsOverdue",
    "WorkersCrashing",
    "WorkerHeldUp",
    "JobsFailing",
    "JobsWaiting",
    "JobsAbandoned",
    "JobsHandedBack",
    "JobsStranded",
    "RunsMissed",
    "RulesIgnored",
    "RedisSaveFailing",
    "RedisNearlyFull",
    "EvictionPolicy",
]
Kind = Literal["redis", "queue", "worker", "schedule"]


@dataclass(frozen=True, kw_only=True)
class Concern(Record):
    code: Reason
    """Any one word, as the timer may be newer than the operator."""
    kind: Name
    subject: Name
    """The name of the queue, the schedule, or the worker's pod or machine. Empty for Redis."""
    problem: Message
    """What is wrong. Like the next two, it has no full stop."""
    detail: Message = ""
    """The figures of this moment."""
    advice: Message

    @property
    def message(self) -> str:
        """Without the figures, for where each change would cost a write."""
        return f"{self.problem}. {self.advice}."

    @property
    def in_full(self) -> str:
        return f"{self.problem}: {self.detail}. {self.advice}." if self.detail else self.message
