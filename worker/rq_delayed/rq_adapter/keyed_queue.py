"""An RQ queue whose jobs can have a key, or be debounced."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Self

import rq.utils
from redis.client import Pipeline
from rq import Queue
from rq.job import Job, JobStatus
from rq.queue import EnqueueData
from rq.serializers import resolve_serializer

from rq_delayed.logs.outages import Trouble
from rq_delayed.model import keys
from rq_delayed.model.calls import name_of
from rq_delayed.rq_adapter.clients import check_reads_bytes
from rq_delayed.rq_adapter.labels import add_label
from rq_delayed.rq_adapter.once_queue import OnceQueue
from rq_delayed.rq_adapter.overrides import overridden
from rq_delayed.rq_adapter.queue import check_prepared
from rq_delayed.store.debounce.calls import store_call
from rq_delayed.store.jobs import changes, waiting
from rq_delayed.store.jobs.entries import entry_of, script_slices, store_at_once
from rq_delayed.store.jobs.gathering import gather
from rq_delayed.store.replies import read_reply
from rq_delayed.store.scripts import run_script
from rq_delayed.store.session import Session

# With these a job would not be the one of its name, or would not wait where a later call can replace it.
_NOT_WITH_DEBOUNCE = ("depends_on", "job_id", "pipeline", "unique")
_PICKLE = resolve_serializer(None)
_NEED_REDIS = ("at_front", "depends_on", "rate_limit", "unique")
_ENQUEUES = ("enqueue_job", "_enqueue_job", "_enqueue_async_job", "_persist_job", "push_job_id")


class KeyedQueue(OnceQueue):
    _job_key: str | None = None

    def create_job(self, *args: Any, **kwargs: Any) -> Job:
        is_default = self.serializer is _PICKLE and self.job_class is Job
        maker = self._with(serializer=None) if is_default else self  # spares the job RQ's slow check of it
        job = super(KeyedQueue, maker).create_job(*args, **kwargs)
        if job._dependency_ids and any(map(keys.BATCH_ID.fullmatch, job._dependency_ids)):
            raise ValueError("a job can't depend on a batch: make it the batch's on_complete or on_success")
        if job._instance is not None:
            add_label(job, keys.FUNCTION_FIELD.decode(), name_of(str(job.func_name), job._instance))
        if self._job_key:
            add_label(job, keys.KEY_FIELD, self._job_key)
        if self._joining:
            add_label(job, keys.BATCH_FIELD.decode(), self._joining["batch"]["id"])
        return job

    @property
    def count(self) -> int:
        """RQ knows only its own list, which jobs leave for their keys' lanes or a process of their own."""
        return int(super().count) + sum(place.count() for place in self._places_aside())

    def get_job_ids(self, offset: int = 0, length: int = -1) -> list[str]:
        if not any(place.count() for place in self._places_aside()):
            return super().get_job_ids(offset, length)
        total = self.count
        start = offset if offset >= 0 else max(0, total + offset)
        stop = start + length if length >= 0 else total + length + 1
        return waiting.ids_in(waiting.queued_places(self.connection, self.name), start, stop)

    def fetch_job(self, job_id: str) -> Job | None:
        check_reads_bytes(self.connection, "a job")
        return super().fetch_job(job_id)

    def remove(self, job_or_id: Job | str, pipeline: Pipeline | None = None) -> Any:
        if pipeline is not None:  # whose caller expects the one reply of RQ's command
            return super().remove(job_or_id, pipeline)
        args = {"queue": self.name, "id": job_or_id.id if isinstance(job_or_id, Job) else job_or_id}
        return read_reply(changes.Progress, run_script(self.connection, "jobs.unlist", args)).changed

    def empty(self) -> int:
        """RQ's list goes first, as jobs move from there to the other places."""
        self._refuse_key("be emptied")
        removed = int(super().empty())  # type: ignore[no-untyped-call]
        ids = waiting.walk(self._places_aside())
        session, size = Session(self.connection, Trouble()), changes.JOBS_PER_CHUNK
        for first in range(0, len(ids), size):
            removed += changes.delete(session, changes.Chunk("waiting", self.name, ids[first : first + size]))
        return removed

    def _places_aside(self) -> list[waiting.Place]:
        return waiting.queued_places(self.connection, self.name)[:-1]

    def _refuse_key(self, action: str) -> None:
        if self._job_key:
            raise ValueError(f"one key can't {action}, only a whole queue: call it without with_key")

    def _with(self, **attributes: object) -> Self:
        """As `copy`, in a tenth of the time."""
        other = object.__new__(type(self))
        other.__dict__.update(vars(self), **attributes)
        return other

    def _sibling(self, queue: "Self | str") -> Self:
        """Another queue of this Redis. One that is only named gets this one's settings, but for its key."""
        if isinstance(queue, str):
            return self._with(name=queue, _key=self.key.removesuffix(self.name) + queue, _job_key=None)
        if not isinstance(queue, KeyedQueue):
            raise TypeError(f"another queue is a DelayedQueue or a name, not {type(queue).__name__}")
        return queue

    def _enqueue_some(self, datas: Sequence[EnqueueData]) -> list[Job]:
        """`enqueue_many`, in a third of the time where it can be, and then maybe in several steps."""
        check_prepared(datas)
        ids = [data.job_id for data in datas if data.job_id]
        is_plain = len(set(ids)) == len(ids) and not any(data.depends_on or data.at_front for data in datas)
        if not (is_plain and self._can_gather({})):
            return self.enqueue_many(datas)
        jobs, now = [self._make(data, JobStatus.QUEUED) for data in datas], rq.utils.now()
        for job in jobs:
            job.enqueued_at = now
        entries = [entry_of(job, None) for job in jobs]
        for part in script_slices(entries):
            store_at_once(self.connection, self.name, entries[part], **self._joining)
        return jobs

    def _enqueue_gathered(self, f: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Job:
        """`enqueue`, for a job that needs no look at Redis first: see `_can_gather`."""

        def enqueue_job(job: Job, **_: object) -> Job:
            job.enqueued_at = rq.utils.now()
            return job if gather(self, job, None) else self.enqueue_job(job)

        return self._with(enqueue_job=enqueue_job).enqueue(f, *args, **kwargs)

    def _can_gather(self, options: Mapping[str, Any]) -> bool:
        """Whether storing the job's hash and listing its id is all that RQ would do."""
        is_custom = (
            overridden(self.job_class, ("save", "set_status", "cleanup"))
            or overridden(Queue, _ENQUEUES)
            or self.job_class.key_for("ID") != keys.job("ID")
        )
        return self.is_async and not is_custom and not any(map(options.get, _NEED_REDIS))

    def _enqueue_job(self, job: Job, pipeline: Pipeline | None = None, *args: Any, **kwargs: Any) -> Job:
        if not (self._job_key and self.is_async):
            return super()._enqueue_job(job, pipeline, *args, **kwargs)
        add_label(job, keys.KEY_FIELD, self._job_key)  # it may have been made elsewhere
        writes = self.connection.pipeline() if pipeline is None else pipeline
        super()._enqueue_job(job, writes, *args, **kwargs)
        if args[0] if args else kwargs.get("at_front"):
            writes.hset(job.key, keys.FRONT_FIELD, "1")  # RQ's list would not tell, once the job is sorted
        # As `mark_keyed` in store/flow/flow.lua. A claim would find out only when the job reached the head.
        writes.hset(keys.flow(self.name), "keyed", "1")
        writes.sadd(keys.FLOWS, self.name)
        if pipeline is None:
            writes.execute()
        return job

    def _debounce(
        self,
        name: str,
        delay: timedelta,
        max_wait: timedelta | None,
        call: Sequence[Any],
        options: Mapping[str, Any],
    ) -> Job:
        if given := [option for option in _NOT_WITH_DEBOUNCE if options.get(option) is not None]:
            raise ValueError(f"debounce can't be given {given[0]}")
        now = rq.utils.now()
        maker = self._with(
            schedule_job=lambda job, *_, **__: self._store_call(job, name, now, delay, max_wait)
        )
        return maker.enqueue_at(now + delay, *call, **options)

    def _store_call(
        self, job: Job, name: str, called_at: datetime, delay: timedelta, max_wait: timedelta | None
    ) -> Job | None:
        def store() -> None:
            job._status = JobStatus.SCHEDULED
            add_label(job, keys.DEBOUNCE_FIELD, name)
            job._id = store_call(self.connection, job, name, called_at, delay, max_wait)

        self._inside_patches(job, called_at + delay, store)
        return job
