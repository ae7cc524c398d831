"""An RQ queue that can hold its changes until a database transaction has committed.

A job is made, checked and serialized at the call, so that a bad one fails the transaction.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self, TypeVar

from redis.client import Pipeline
from rq.exceptions import InvalidJobOperation, NoSuchJobError
from rq.job import Job, JobStatus
from rq.queue import EnqueueData

from rq_delayed.api.coalescing import Caller
from rq_delayed.api.transactions import database_of
from rq_delayed.api.transactions.steps import Step, Transaction, Transactions
from rq_delayed.rq_adapter import held_jobs
from rq_delayed.rq_adapter.keyed_queue import KeyedQueue
from rq_delayed.rq_adapter.queue import check_distinct, check_prepared, check_without_parents
from rq_delayed.rq_adapter.versions import DuplicateJobError
from rq_delayed.store.batches.batches import refusals_explained
from rq_delayed.store.jobs.scheduling import score_of

T = TypeVar("T")

_SOON_SECONDS = 30  # a job that is due sooner may be due by the commit


class CommittingQueue(KeyedQueue):
    _transactions: Transactions | None = None
    _call: Caller | None = None  # if its steps must be awaited
    _give_way: Callable[[], None] | None = None  # to an event loop's other tasks
    _holds_pipelines = True  # if not, a call with one leaves it to its caller when the job is stored

    def after_commit(self, session: Any = None, *, using: str | None = None) -> Self:
        """Returns a copy of this queue whose changes wait until the open database transaction commits.

        If the transaction is rolled back, they are dropped. Outside a transaction, they are made at once.
        Give SQLAlchemy's `session`, or nothing for Django, where `using` names the database.

        A call that has to wait still returns its jobs. If only Redis could give its answer, as for
        `debounce`, it returns None.
        """
        return self._with(_transactions=database_of(session, using), _holds_pipelines=True)

    def create_job(self, *args: Any, **kwargs: Any) -> Job:
        if self._give_way:
            self._give_way()
        job = super().create_job(*args, **kwargs)
        if self._open():
            held_jobs.note_new(job)
        if job._dependency_ids:
            if dropped := held_jobs.dropped_among(kwargs.get("depends_on")):
                raise ValueError(f"job {dropped.id} was rolled back, so no job can depend on it")
            self._check_parents(job, None)
        return job

    def setup_dependencies(self, job: Job, pipeline: Pipeline | None = None) -> Job:
        """RQ calls it as it stores a job, which with a pipeline may be before the commit."""
        if job._dependency_ids and self._transactions and pipeline is not None:
            self._check_parents(job, pipeline)
        return super().setup_dependencies(job, pipeline)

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
        store = partial(self._at_once().schedule_job, job, datetime, None, unique)
        self._hold(transaction, [job], store, [datetime])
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
        self._hold(transaction, jobs, partial(queue._schedule_many, made, None), [due for due, _ in made])
        return jobs

    def _store_call(
        self, job: Job, name: str, called_at: datetime, delay: timedelta, max_wait: timedelta | None
    ) -> Job | None:
        if not (transaction := self._open()):
            return super()._store_call(job, name, called_at, delay, max_wait)
        held_jobs.freeze(job)
        store = partial(self._at_once()._store_call, job, name, called_at, delay, max_wait)
        transaction.hold(Step(store, f"debounce({name!r})", transaction, self._call))
        return None

    def _change(self, what: str, change: Callable[[], T]) -> T | Any:
        """For a call that adds no job, and whose arguments have been checked. None if it is held."""
        self._check_connection()
        if not (transaction := self._open()):
            return change()
        transaction.hold(Step(change, what, transaction, self._call))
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

    def _hold(
        self,
        transaction: Transaction,
        jobs: Sequence[Job],
        store: Callable[[], object],
        due_times: Sequence[datetime] = (),
    ) -> None:
        self._check_connection()
        for job in jobs:
            held_jobs.freeze(job)
        parents = {each: held_jobs.step_of(each) for job in jobs for each in job._dependency_ids}
        first_due = min(map(score_of, due_times), default=0)
        step = Step(store, "no job", transaction, self._call, jobs, first_due < time.time() + _SOON_SECONDS)
        stored = step.stored  # the step must not refer to itself: see held_jobs.py

        def take() -> None:
            for job in jobs:
                held_jobs.release(job)
            if lacking := [
                each for each, earlier in parents.items() if earlier and not earlier.stored.is_set()
            ]:
                raise NoSuchJobError(f"its parent {lacking[0]} was not stored")
            try:
                with refusals_explained(self._joining):
                    store()
            except DuplicateJobError:
                stored.set()  # there is such a job
                raise
            stored.set()

        step.take = take
        transaction.hold(step)
        for job in jobs:
            held_jobs.hold(job, step)

    def _check_parents(self, job: Job, pipeline: Pipeline | None) -> None:
        """RQ would take a parent that is not in Redis for one that has finished."""
        for job_id in job._dependency_ids:
            if (step := held_jobs.step_of(job_id)) and (
                pipeline is not None or step.transaction != self._open()
            ):
                raise ValueError(
                    f"job {job_id} is not in Redis, as its transaction has not committed: "
                    "add a job that depends on it with after_commit, in that transaction and with no pipeline"
                )

    def _check_can_wait(self, job_id: str) -> None:
        """Before a change to a job that this transaction adds. The two are stored one after the other."""
        if (step := held_jobs.step_of(job_id)) and step.starts_at_once and step.transaction == self._open():
            raise InvalidJobOperation(
                f"job {job_id} is added by this transaction, and could start before this change reaches it: "
                "decide before you add it, or add it in a savepoint and roll that back"
            )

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
