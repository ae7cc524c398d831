"""Has RQ's finishing code write only for the attempt that owns the job, and outlast outages."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from typing import Any

from redis import Redis, RedisError, WatchError
from redis.client import Pipeline
from rq import Queue
from rq.executions import Execution
from rq.job import Job, JobStatus
from rq.worker import BaseWorker

from rq_delayed.store.claims import Claim
from rq_delayed.store.leases import Lease
from rq_delayed.store.scheduling import PreciseQueue
from rq_delayed.store.scripts import run_script

# Redis drops a connection that sends one value of over 512 MiB, and the write would be retried for ever.
MAX_VALUE_BYTES = 256 * 1024 * 1024


class Disowned(BaseException):
    """The attempt no longer owns its job. No `Exception`, because RQ swallows those while it records."""


class _Uncommitted(BaseException):
    """Redis failed, and the writes did not land."""


@dataclass
class Recording:
    """One attempt, while RQ's code has it."""

    lease: Lease
    claim: Claim
    execution: Execution
    when_run: Callable[[], None]  # called once the job's function has ended; raises to record nothing
    stopped: bool = False
    outcome: str = "failed"
    committed: bool = False

    @property
    def _owner(self) -> dict[str, object]:
        return {"lease": self.lease.id, "execution": self.claim.execution}

    def ownership(self) -> bytes:
        answer: bytes = self.lease.session.insist_on("commit", self._owner)
        return answer

    def commit(self, pipeline: Pipeline) -> list[Any]:
        """Stands in for `pipeline.execute`. The script runs inside the transaction, so RQ's WATCH holds."""
        del pipeline.execute
        commands = [command for command, _ in pipeline.command_stack]
        values = list(chain(*commands))
        if any(isinstance(value, str | bytes) and len(value) > MAX_VALUE_BYTES for value in values):
            raise ValueError(
                f"the job's result is too large to store: the limit is {MAX_VALUE_BYTES:,} bytes"
            )
        pipeline.command_stack = []
        args = {"outcome": self.outcome, "seconds": self.claim.elapsed, "lengths": list(map(len, commands))}
        run_script(pipeline, "commit", self._owner | args, *values)
        try:
            (answer,) = pipeline.execute()
        except RedisError as error:
            if not isinstance(error, WatchError):
                self.lease.session.back_off(error)
            answer = self.ownership()  # only the reply may have been lost
            if answer == b"owned":
                raise _Uncommitted from error
        if answer == b"disowned":
            raise Disowned
        self.committed = True
        return []


recording: ContextVar[Recording | None] = ContextVar("recording", default=None)


class FencedQueue(PreciseQueue):
    def enqueue_dependents(self, job: Job, *args: Any, **kwargs: Any) -> dict[str, list[str]]:
        """RQ calls this after it has committed a failure. Our commit has done it already."""
        current = recording.get()
        if current and current.committed and job.id == current.claim.job_id:
            return {}
        return super().enqueue_dependents(job, *args, **kwargs)


class FencedWorker(BaseWorker):
    """Goes just above `BaseWorker`, so that a subclass's overrides run first and reach these by `super()`."""

    def _set_connection(self, connection: Redis) -> Redis:
        return connection  # RQ would raise its timeout to minutes

    # RQ keeps these two per worker. Ours runs many jobs at once.
    @property
    def execution(self) -> Execution | None:
        current = recording.get()
        return current.execution if current else None

    @execution.setter
    def execution(self, execution: Execution | None) -> None:
        pass

    @property
    def _stopped_job_id(self) -> str | None:
        current = recording.get()
        return current.claim.job_id if current and current.stopped else None

    @_stopped_job_id.setter
    def _stopped_job_id(self, job_id: str | None) -> None:
        pass

    def prepare_job_execution(self, job: Job, remove_from_intermediate_queue: bool = False) -> None:
        """The claim has written all of this."""

    def handle_execution_ended(self, job: Job, queue: Queue, heartbeat_ttl: int) -> None:
        """Comes before every callback, so that a disowned attempt runs none."""
        current = recording.get()
        assert current
        current.when_run()
        job.started_at = datetime.fromtimestamp(current.claim.started, UTC)
        job.ended_at = datetime.fromtimestamp(current.claim.started + current.claim.elapsed, UTC)
        job.connection = self.connection
        if current.ownership() != b"owned":
            raise Disowned

    def cleanup_execution(self, job: Job, pipeline: Pipeline, execution: Execution | None = None) -> None:
        """RQ calls this on every pipeline that ends an attempt."""
        if current := recording.get():
            pipeline.execute = partial(current.commit, pipeline)  # type: ignore[method-assign]

    def handle_job_success(self, job: Job, queue: Queue, *args: Any, **kwargs: Any) -> None:
        _record("finished", job, partial(super().handle_job_success, job, queue, *args, **kwargs))

    def handle_job_failure(self, job: Job, queue: Queue, *args: Any, **kwargs: Any) -> None:
        _record("failed", job, partial(super().handle_job_failure, job, queue, *args, **kwargs))

    def handle_job_retry(self, job: Job, queue: Queue, *args: Any, **kwargs: Any) -> None:
        _record("failed", job, partial(super().handle_job_retry, job, queue, *args, **kwargs))


def _record(outcome: str, job: Job, write: Callable[[], None]) -> None:
    current = recording.get()
    if current is None:  # RQ's maintenance, failing a stock worker's job
        write()
        return

    session = current.lease.session
    current.outcome = outcome
    before = dict(vars(job))  # RQ counts retries and repeats down in memory
    job.set_status = partial(_set_status_in_pipeline_only, job)  # type: ignore[method-assign]
    while not current.committed:
        try:
            write()
            break
        except RedisError as error:
            session.back_off(error)
        except _Uncommitted:
            pass
        if not current.committed:
            vars(job).update(before)
    del job.set_status


def _set_status_in_pipeline_only(job: Job, status: JobStatus, pipeline: Pipeline | None = None) -> None:
    """A retry sets the status outside its pipeline, and then again inside it."""
    job._status = status
    if pipeline is not None:
        type(job).set_status(job, status, pipeline=pipeline)
