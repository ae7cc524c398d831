"""What every framework's transactions have in common."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from threading import Event
from typing import Protocol

from rq.exceptions import NoSuchJobError
from rq.job import Job

from rq_delayed.api.coalescing import Caller
from rq_delayed.errors import (
    BatchClosedError,
    NoSuchBatchError,
    NoSuchScheduleError,
    RunSkippedError,
    ScheduleSuspendedError,
    TooLateError,
)
from rq_delayed.rq_adapter.versions import DuplicateJobError

log = logging.getLogger(__name__)

# Redis has answered, and the answer is no. The caller is gone, and the transaction's other steps must run.
_REFUSALS = (
    *(DuplicateJobError, NoSuchJobError, TooLateError, BatchClosedError, NoSuchBatchError, ValueError),
    *(NoSuchScheduleError, RunSkippedError, ScheduleSuspendedError),
)
_MOST_NAMED = 100


@dataclass(eq=False)
class Step:
    """One call's change to Redis."""

    take: Callable[[], object]
    what: str  # for a call that adds no job, such as "set_schedule('report-7')"
    transaction: "Transaction"
    call: Caller | None  # if it must be awaited
    jobs: Sequence[Job] = ()
    starts_at_once: bool = False  # a worker may have its jobs before the next step
    stored: Event = field(default_factory=Event)

    @property
    def names(self) -> Iterable[str]:
        return (f"job {job.id} ({job.func_name})" for job in self.jobs) if self.jobs else [self.what]


class Transaction(Protocol):
    """Two are equal if they are of one connection or session."""

    def hold(self, step: Step) -> None:
        """Has `take_step` called once the outermost transaction commits, unless this one is rolled back."""


class Transactions(Protocol):
    def open_transaction(self) -> Transaction | None: ...


class Database(Transactions, Protocol):
    def check_awaits(self) -> None:
        """Raises if its commits can't wait for an event loop."""

    async def seen_from_loop(self) -> Transactions | None:
        """The one that this task has open, in a form that any thread can use."""


def take_step(step: Step, later: Callable[[], Iterable[Step]]) -> None:
    """An error gets `unstored_jobs`: this step's, which may have been stored, and those of `later` ones."""
    try:
        step.take()
    except _REFUSALS as refusal:
        log.warning("Skipped %s after the commit: %s", list_of([step]), refusal)
    except BaseException as error:
        left = [step, *later()]
        message = f"The transaction has committed, but Redis may lack {list_of(left)}."
        log.error("%s %s: %s", message, type(error).__name__, error)
        vars(error)["unstored_jobs"] = [job for each in left for job in each.jobs]
        error.add_note(f"{message} See this error's unstored_jobs.")
        raise


def list_of(steps: Sequence[Step]) -> str:
    names = list(chain.from_iterable(step.names for step in steps))
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
