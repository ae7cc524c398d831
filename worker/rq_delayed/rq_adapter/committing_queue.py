"""An RQ queue that can hold its changes until a database transaction has committed.

A job is made, checked and serialized at the call, so that a bad one fails the transaction.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self, TypeVar

from redis.client import Pipeline
from rq.job import Job, JobStatus
from rq.queue import EnqueueData

from rq_delayed.api.transactions import database_of
from rq_delayed.api.transactions.steps import Step, Transaction, Transactions
from rq_delayed.rq_adapter import held_jobs
from rq_delayed.rq_adapter.keyed_queue import KeyedQueue
from rq_delayed.rq_adapter.queue import check_distinct, check_prepared, check_without_parents
from rq_delayed.store.batches.batches import refusals_explained

T = TypeVar("T")


class CommittingQueue(KeyedQueue):
    _transactions: Transactions | None = None
    _holds_pipelines = True  # if not, a call with one leaves it to its caller when the job is stored

    def after_commit(self, session: Any = None, *, using: str | None = None) -> Self:
        """This queue, with each change held until the open transaction commits, and dropped if it doesn't.

        It takes SQLAlchemy's `session`, or else follows Django's database `using`. Outside a transaction,
        a change is made at once. A call that is held returns its jobs, or None if only Redis could answer.
        """
        return self._with(_transactions=database_of(session, using), _holds_pipelines=True)

    def create_job(self, *args: Any, **kwargs: Any) -> Job:
        if (
            (parents := kwargs.get("depends_on"))
            and (held := held_jobs.held_among(parents))
            and not self._open()
        ):
            raise ValueError(  # RQ would take a parent that is not in Redis for one that has finished
                f"job {held.id} is not in Redis, as its transaction has not committed: "
                "add a job that depends on it with after_commit too"
            )
        return super().create_job(*args, **kwargs)

    def enqueue_job(
        self, job: Job, pipeline: Pipeline | None = None, at_front: bool = False, unique: bool = False
    ) -> Job:
        if self._is_refused(job, pipeline, unique) or not (transaction := self._open(pipeline)):
            return super().enqueue_job(job, pipeline=pipeline, at_front=at_front, unique=unique)
        job.origin = self.name
        self._hold(transaction, [job], partial(self._at_once().enqueue_job, job, None, at_front, unique))
        return job

    def schedule_job(
        self, job: Job, datetime: datetime, pipeline: Pipeline | None = None, unique: bool = False
    ) -> Job:
        if (unique and not job._id) or not (transaction := self._open(pipeline)):
            return super().schedule_job(job, datetime, pipeline=pipeline, unique=unique)
        self._hold(transaction, [job], partial(self._at_once().schedule_job, job, datetime, None, unique))
        return job

    def enqueue_many(
        self, job_datas: Iterable[EnqueueData], pipeline: Pipeline | None = None, group_id: str | None = None
    ) -> list[Job]:
        if not (transaction := self._open(pipeline)):
            return super().enqueue_many(job_datas, pipeline=pipeline, group_id=group_id)
        jobs, datas, queue = self._make_ahead(job_datas, JobStatus.QUEUED, group_id)
        self._hold(transaction, jobs, partial(queue.enqueue_many, datas, group_id=group_id))
        return jobs

    def _enqueue_some(self, datas: Sequence[EnqueueData]) -> list[Job]:
        if not (transaction := self._open()):
            return super()._enqueue_some(datas)
        jobs, datas, queue = self._make_ahead(datas, JobStatus.QUEUED)
        self._hold(transaction, jobs, partial(queue._enqueue_some, datas))
        return jobs

    def _schedule_many(
        self, orders: Iterable[tuple[datetime, EnqueueData]], pipeline: Pipeline | None
    ) -> list[Job]:
        if not (transaction := self._open(pipeline)):
            return super()._schedule_many(orders, pipeline)
        orders = list(orders)
        jobs, datas, queue = self._make_ahead((data for _, data in orders), JobStatus.SCHEDULED)
        for data in datas:
            check_without_parents(data)
        made = [(due, data) for (due, _), data in zip(orders, datas, strict=True)]
        self._hold(transaction, jobs, partial(queue._schedule_many, made, None))
        return jobs

    def _store_call(
        self, job: Job, name: str, called_at: datetime, delay: timedelta, max_wait: timedelta | None
    ) -> Job | None:
        if not (transaction := self._open()):
            return super()._store_call(job, name, called_at, delay, max_wait)
        held_jobs.freeze(job)
        store = partial(self._at_once()._store_call, job, name, called_at, delay, max_wait)
        transaction.hold(Step(store, f"debounce({name!r})"))
        return None

    def _change(self, what: str, change: Callable[[], T]) -> T | Any:
        """For a call that adds no job, and whose arguments have been checked. None if it is held."""
        self._check_connection()
        if not (transaction := self._open()):
            return change()
        transaction.hold(Step(change, what))
        return None

    def _open(self, pipeline: Pipeline | None = None) -> Transaction | None:
        if self._transactions is None or (pipeline is not None and not self._holds_pipelines):
            return None
        if pipeline is not None:
            raise ValueError("after_commit takes no pipeline, which would be sent before the commit")
        return self._transactions.open_transaction()

    def _at_once(self, **attributes: object) -> Any:
        """The layer below this, so that a subclass's methods are not called a second time."""
        return super(CommittingQueue, self._with(_transactions=None, **attributes))

    def _hold(self, transaction: Transaction, jobs: Sequence[Job], store: Callable[[], object]) -> None:
        self._check_connection()
        for job in jobs:
            held_jobs.freeze(job)

        def take() -> None:
            for job in jobs:
                held_jobs.release(job)
            with refusals_explained(self._joining):
                store()

        transaction.hold(Step(take, "no job", jobs))
        for job in jobs:
            held_jobs.hold(job)

    def _make_ahead(
        self, given: Iterable[EnqueueData], status: JobStatus, group_id: str | None = None
    ) -> tuple[list[Job], list[EnqueueData], Any]:
        """Returns the jobs, their data with their ids, and a queue that makes those very jobs from it."""
        datas = list(given)
        check_prepared(datas)
        check_distinct(datas)
        jobs = [self._make(data._replace(at_front=False), status, group_id) for data in datas]
        by_id = {job.id: job for job in jobs}

        def create_job(*, job_id: str, status: JobStatus, **_: object) -> Job:
            by_id[job_id]._status = status
            return by_id[job_id]

        named = [data._replace(job_id=job.id) for data, job in zip(datas, jobs, strict=True)]
        return jobs, named, self._at_once(create_job=create_job)
