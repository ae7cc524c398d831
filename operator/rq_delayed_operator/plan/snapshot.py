"""All that a plan may go by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.names import Object
from rq_delayed_operator.plan.writes import Apply
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.snapshot.load import FailedReading, Load, Reading
from rq_delayed_operator.snapshot.objects import Observed


class Answer(NamedTuple):
    """What the API server has made of a child, with its defaults."""

    write: Apply
    result: Object


class Setback(NamedTuple):
    """Of a step that has failed, and not succeeded since."""

    problem: Problem
    is_paused: bool


@dataclass(frozen=True)
class Snapshot:
    now: float
    observed: Observed
    chart: Platform
    reading: Reading | FailedReading | None = None
    """None until the first has succeeded or failed."""
    answers: Sequence[Answer] = ()
    """To the last plan."""
    new_secrets: Sequence[Object] = ()
    """The metadata of those that it has made."""
    setbacks: Mapping[str, Setback] = field(default_factory=dict)
    """By step."""
    unread: Problem | None = None
    """Why the objects could not be read again, though they have changed."""
    load_report_seconds: float = 5
    """How seldom the status is written for a change in the counts of jobs alone."""

    @property
    def load(self) -> Load | None:
        return self.reading.load if isinstance(self.reading, Reading) else None

    def is_paused(self, step: str) -> bool:
        return step in self.setbacks and self.setbacks[step].is_paused
