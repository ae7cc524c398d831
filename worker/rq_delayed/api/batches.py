"""Batches: sets of jobs that are counted together, and that call back when all have ended."""

import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from secrets import token_hex
from typing import TYPE_CHECKING, Any, Self

from redis import RedisError
from rq import get_current_job
from rq.exceptions import InvalidJobOperation
from rq.job import JobStatus
from rq.queue import EnqueueData

from rq_delayed.api.members import Members
from rq_delayed.errors import BatchClosedError, NoSuchBatchError
from rq_delayed.logs.outages import Trouble
from rq_delayed.model import keys
from rq_delayed.model.attempts import current_attempt
from rq_delayed.model.durations import as_duration
from rq_delayed.rq_adapter.labels import label_of, read_stamped
from rq_delayed.rq_adapter.templates import fields_of
from rq_delayed.store.batches import batches
from rq_delayed.store.batches.batches import BatchRecord, Counts, State
from rq_delayed.store.session import Session

if TYPE_CHECKING:
    from rq_delayed.client import DelayedQueue

KEEP = timedelta(days=7)
MAX_DESCRIPTION_CHARACTERS = 1000
MAX_CALLBACK_BYTES = 100_000
LEASE_SECONDS = 30


@dataclass(frozen=True, kw_only=True)
class BatchStatus:
    """A batch at one moment, as `Batch.status` returns it."""

    id: str
    """The batch's id."""
    description: str | None
    """The description that was given to `queue.batch`."""
    queue: str
    """The name of the queue on which the batch was made."""
    state: State
    """The batch's state, as in `Batch.state`."""
    counts: Counts
    """How many members are in each state."""
    created_at: datetime
    """When the batch was made."""
    ended_at: datetime | None
    """When the batch ended, or None if it has not."""
    expires_at: datetime | None
    """When the batch's record expires, or None if that is not known yet."""
    on_complete_job_id: str | None
    """The id of the `on_complete` job, once that has been enqueued."""
    on_success_job_id: str | None
    """The id of the `on_success` job, once that has been enqueued."""

    @classmethod
    def of(cls, record: BatchRecord) -> Self:
        has_ended = record.state in ("canceled", "failed", "finished")
        return cls(
            id=record.id,
            description=record.description or None,
            queue=record.queue,
            state=record.state,
            counts=record.counts,
            created_at=datetime.fromtimestamp(record.created, UTC),
            ended_at=_moment(record.idle_since if has_ended else None),
            expires_at=_moment(None if record.state == "open" else record.expires_at),
            on_complete_job_id=record.on_complete_job,
            on_success_job_id=record.on_success_job,
        )


class Batch(Members):
    """A set of jobs, its members, that are counted together.

    You get one from `queue.batch`, `queue.fetch_batch` or `current_batch`. Each use of `counts`, `state` or
    `status` reads Redis, and raises `NoSuchBatchError` once the batch has expired.
    """

    def __repr__(self) -> str:
        return f"<Batch {self.id}>"

    @property
    def counts(self) -> Counts:
        """How many members are in each state, as a `Counts`."""
        return self.status().counts

    @property
    def state(self) -> State:
        """ "open" during the `with` block, or "abandoned" if that has raised or its process has died.

        After the block it is "running", and at last "finished" if all members have finished, or else
        "failed". After `cancel` it is "canceling", and then "canceled".
        """
        return self.status().state

    def status(self) -> BatchStatus:
        """Returns the batch's state, counts and times, all read at one moment."""
        for record in batches.read_batches(self._session, [self.id]):
            return BatchStatus.of(record)
        raise NoSuchBatchError(self.id)

    def cancel(self) -> int | Any:
        """Cancels the members that have not started, and returns how many those were.

        Running members go on, but they are not retried, and can add no members. `on_complete` is still
        enqueued, but `on_success` is not.
        """
        if any(each._open() for each in self._last_held):
            raise InvalidJobOperation(
                f"this transaction adds members to batch {self.id}, which could start first"
            )
        return self._queue._change(f"the cancellation of batch {self.id}", self._cancel)

    def requeue_failed(self) -> int | Any:
        """Runs the failed members again, and returns how many. `on_complete` is not enqueued again."""
        return self._queue._change(f"the requeueing of batch {self.id}", self._requeue_failed)

    def _cancel(self) -> int:
        if not batches.mark(self._session, self.id, "canceled"):
            raise NoSuchBatchError(self.id)
        return batches.cancel_members(self._session, self.id)

    def _requeue_failed(self) -> int:
        if self.state in ("canceling", "canceled"):
            raise BatchClosedError(f"batch {self.id} has been canceled, so none of its members can run")
        return batches.requeue_failed(self._session, self.id)

    @cached_property
    def _session(self) -> Session:
        return Session(self._queue.connection, Trouble())


class NewBatch(Batch):
    """It can end only once its `with` block has, and never if that raises."""

    def __init__(
        self,
        queue: "DelayedQueue",
        *,
        on_complete: EnqueueData | None = None,
        on_success: EnqueueData | None = None,
        callback_queue: "DelayedQueue | str | None" = None,
        description: str | None = None,
        keep: timedelta | float = KEEP,
    ) -> None:
        if not queue.is_async:
            raise ValueError("a batch needs a worker: in tests, use TestWorker in place of is_async=False")
        if not isinstance(description, str | None):
            raise TypeError(f"a description is text, not {type(description).__name__}")
        if len(description or "") > MAX_DESCRIPTION_CHARACTERS:
            raise ValueError(f"a description takes up to {MAX_DESCRIPTION_CHARACTERS:,} characters")
        super().__init__(queue, f"batch-{token_hex(10)}")
        self._trace = queue._trace_batch(self.id)
        target = queue._sibling(queue.name if callback_queue is None else callback_queue)
        given = {"on_complete": on_complete, "on_success": on_success}
        self._callbacks = {
            name: _template(target._with(_trace=self._trace), name, data)
            for name, data in given.items()
            if data is not None
        }
        if len({each["id"] for each in self._callbacks.values()}) < len(self._callbacks):
            raise ValueError("on_complete and on_success can't have the same job_id")
        seconds = as_duration("keep", keep, least=timedelta(seconds=1)).total_seconds()
        self._settings = {"queue": queue.name, "description": description or "", "keep": seconds}
        self._was_entered = False
        self._has_left = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, name="rq-delayed batch", daemon=True)

    def __enter__(self) -> Self:
        self._open(self._queue)
        self._renewer.start()
        return self

    def __exit__(self, error_class: object, *_: object) -> None:
        self._has_left.set()
        self._renewer.join()
        self._close(self._queue, has_raised=bool(error_class))

    def _open(self, queue: "DelayedQueue") -> None:
        if self._was_entered:
            raise RuntimeError(
                "a batch can be used in only one `with` block: call queue.batch(...) for another"
            )
        self._was_entered = True
        settings = {"lease": LEASE_SECONDS, **self._settings}
        queue._change(
            f"batch {self.id}",
            partial(batches.open_batch, self._session, self.id, self._callbacks, **settings),
        )

    def _close(self, queue: "DelayedQueue", *, has_raised: bool) -> bool:
        """Returns False if that waits for a commit, as it must after members that do."""
        last = next((each for each in self._last_held if each._open()), queue)
        last._change(f"the end of batch {self.id}", partial(self._renew, 0) if has_raised else self._seal)
        return not last._open()

    def _seal(self) -> None:
        if not batches.mark(self._session, self.id, "sealed"):
            raise NoSuchBatchError(self.id)

    def _renew(self, seconds: float) -> None:
        with suppress(RedisError):  # a lease lapses by itself
            batches.renew(self._session, self.id, seconds)

    def _keep_renewing(self) -> None:
        while not self._has_left.wait(LEASE_SECONDS / 3):
            self._renew(LEASE_SECONDS)


def current_batch() -> Batch | None:
    """Returns the batch of which the running job is a member or a callback, or else None.

    Jobs that you add through it go to the running job's queue. In a thread that the job starts it returns
    None, so pass the batch to the thread. The batch's methods block, even in a coroutine.
    """
    from rq_delayed.client import DelayedQueue

    if not (job := get_current_job()):
        return None
    fields, attempt = (keys.BATCH_FIELD, keys.CALLBACK_FIELD), current_attempt.get()
    if attempt and attempt.claim.job_id == job.id:
        labels = [attempt.claim.fields.get(field) for field in fields]
    else:  # under RQ's own worker
        labels = read_stamped(job.connection, job.id, *fields)
    if not (stored := next(filter(None, labels), None)):
        return None
    # Only an app whose django-rq makes our queues has imported that module.
    queue_class = getattr(sys.modules.get("rq_delayed.django"), "Queue", DelayedQueue)
    queue = queue_class(job.origin, job.connection, serializer=job.serializer, job_class=type(job))
    return Batch(queue, stored.partition(b" ")[2].decode(), job)


def _template(queue: "DelayedQueue", name: str, data: EnqueueData) -> dict[str, Any]:
    if not hasattr(data, "_asdict"):
        raise TypeError(f"{name} must be made by queue.prepare_data(function, [argument, ...])")
    if data.depends_on:
        raise ValueError(f"{name} takes no depends_on")
    job = queue._make(data, JobStatus.QUEUED)
    fields = fields_of(job, with_meta=True) if len(job.data) <= MAX_CALLBACK_BYTES else [job.data]
    if (size := sum(map(len, fields))) > MAX_CALLBACK_BYTES:
        raise ValueError(f"{name} takes {size:,} bytes, and the limit is {MAX_CALLBACK_BYTES:,}")
    template = {"id": job.id, "queue": queue.name, "fields": fields, "key": queue._job_key or False}
    return template | {"trace": label_of(job, keys.TRACE_FIELD.decode()) or False}


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
