"""For an app whose classes override how RQ stores a job. No other app runs this file's code.

Our rules would bypass those overrides. So RQ's own code builds its transaction, with them, and the fence
takes the commands before they are sent and commits them as an outcome, if the attempt still owns its job.
"""

import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import rq.utils
from redis import RedisError
from redis.client import Pipeline
from rq.executions import Execution
from rq.job import Job, JobStatus

from rq_delayed.model.attempts import Attempt, OutcomeRejectedError
from rq_delayed.model.outcomes import Kind, Outcome, as_ttl
from rq_delayed.rq_adapter.queue import PreciseQueue
from rq_delayed.rq_adapter.worker import HostedWorker, Rule, attempt_of
from rq_delayed.store import scripts
from rq_delayed.store.session import Session

_KINDS = {JobStatus.FINISHED: Kind.FINISHED, JobStatus.FAILED: Kind.FAILED, JobStatus.STOPPED: Kind.STOPPED}


class _Uncommitted(BaseException):
    """Carries an error past the `except Exception` that RQ has around its transaction."""


class FencedQueue(PreciseQueue):
    """The commit releases dependents, in bounded steps and without RQ's races."""

    _is_fenced = True

    def enqueue_dependents(self, job: Job, *args: Any, **kwargs: Any) -> dict[str, list[str]]:
        return {} if attempt_of(job) else super().enqueue_dependents(job, *args, **kwargs)

    def move_dependents_to_ready(self, job: Job, *args: Any, **kwargs: Any) -> dict[str, list[str]]:
        return {} if attempt_of(job) else super().move_dependents_to_ready(job, *args, **kwargs)

    def schedule_job(self, job: Job, datetime: datetime, *args: Any, **kwargs: Any) -> Job:
        attempt = attempt_of(job)
        if attempt and not scripts.test_clock:  # RQ has added the interval to this machine's clock
            datetime += timedelta(seconds=attempt.claim.now - time.time())
        elif attempt and not datetime.tzinfo:  # in a user's test, where rq 2's Repeat ignores the moved time
            datetime = rq.utils.now() + timedelta(seconds=round(datetime.timestamp() - time.time()))
        return super().schedule_job(job, datetime, *args, **kwargs)


class FencedWorker(HostedWorker):
    session: Session  # the host sets it

    def commit(self, attempt: Attempt, rule: Rule, rqs_own: Callable[[], None], exc_string: str) -> None:
        job = attempt.hosted.job
        # RQ sets a retry's status outside its transaction, which would damage a job that has superseded this.
        if not self.recorder.owns_job(attempt):
            super().commit(attempt, rule, rqs_own, exc_string)
            return
        job.connection = self.connection  # for its short timeout
        before = dict(vars(job))  # RQ counts retries and repeats down in memory
        while not attempt.has_ended:
            try:
                rqs_own()
                return
            except _Uncommitted as wrapper:
                raise wrapper.args[0] from None
            except RedisError as error:  # from a read, or from a step after the transaction
                self.session.back_off(error)
            if not attempt.has_ended:
                vars(job).update(before)

    def cleanup_execution(self, job: Job, pipeline: Pipeline, execution: Execution | None = None) -> None:
        """RQ calls this with every transaction that ends an attempt."""
        if attempt := attempt_of(job):
            pipeline.execute = partial(self._commit_commands, attempt, pipeline)  # type: ignore[method-assign]

    def _commit_commands(self, attempt: Attempt, pipeline: Pipeline) -> list[Any]:
        del pipeline.execute
        job = attempt.hosted.job
        encode: Callable[[object], bytes] = self.connection.get_encoder().encode
        try:
            commands = [
                [bytes(encode(part)) for part in _storable(command)] for command, _ in pipeline.command_stack
            ]
            pipeline.reset()
            has_succeeded = any(b"successful_job_count" in command for command in commands)
            kind = _KINDS.get(job._status, Kind.REPEATED if has_succeeded else Kind.RETRIED)
            delay = int(job._status == JobStatus.SCHEDULED)  # for the log alone
            self.recorder.commit(
                attempt, Outcome(kind=kind, ended=attempt.claim.now, delay=delay, commands=commands)
            )
        except (OutcomeRejectedError, RedisError, ValueError) as error:
            raise _Uncommitted(error) from None
        return []


def _storable(command: tuple[Any, ...]) -> tuple[Any, ...]:
    is_endless = command[0] == "EXPIRE" and command[2] != 0 and as_ttl("ttl", command[2]) < 0
    return ("PERSIST", command[1]) if is_endless else command
