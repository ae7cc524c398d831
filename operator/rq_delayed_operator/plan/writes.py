"""The writes that a plan can ask for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from rq_delayed_operator.events.notice import Notice
from rq_delayed_operator.names import Kind, Object
from rq_delayed_operator.spec.status import Status


@dataclass(frozen=True)
class Apply:
    """Makes a child, or brings the `live` one in line. The next snapshot has the `Answer`."""

    kind: Kind
    manifest: Object
    live: Object | None


@dataclass(frozen=True)
class RestoreTemplate:
    kind: Kind
    name: str
    template: Object


@dataclass(frozen=True)
class Annotate:
    kind: Kind
    name: str
    annotations: Mapping[str, str | None]
    """None removes one."""
    if_unchanged: bool = False


@dataclass(frozen=True)
class AnnotateTemplate:
    """Restarts a workload's pods."""

    kind: Kind
    name: str
    annotations: Mapping[str, str]


@dataclass(frozen=True)
class Resize:
    """Only from the count that was looked at, and downwards only from the very state."""

    deployment: str
    replicas: int


@dataclass(frozen=True)
class Delete:
    kind: Kind
    name: str


@dataclass(frozen=True)
class MakeSecret:
    """Does nothing if it exists."""

    with_password: Callable[[str], Object]


@dataclass(frozen=True)
class GrowVolume:
    size: str


@dataclass(frozen=True)
class SetStatus:
    status: Status


Write = (
    Apply
    | RestoreTemplate
    | Annotate
    | AnnotateTemplate
    | Resize
    | Delete
    | MakeSecret
    | GrowVolume
    | SetStatus
    | Notice
)
"""A notice follows what it tells of, so it is told only if that was done."""


class NeededBy(Enum):
    """Decides the condition in which a step's failure shows."""

    JOBS = auto()
    CONSOLE = auto()
    NEITHER = auto()


@dataclass(frozen=True)
class Step:
    """Its writes are made in order, up to the first that fails. It fails alone, and waits alone."""

    name: str
    writes: Sequence[Write]
    needed_by: NeededBy = NeededBy.JOBS
