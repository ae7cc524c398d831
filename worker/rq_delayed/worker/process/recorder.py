"""The one way to record an attempt: its outcome goes into the next batch, and the answer ends it."""

import logging
import os
from collections.abc import Mapping
from itertools import chain
from typing import Protocol

from redis import RedisError

from rq_delayed.model import keys
from rq_delayed.model.attempts import Attempt, CutShort, OutcomeRejectedError, State
from rq_delayed.model.claims import Claim, TerminationKind
from rq_delayed.model.notes import Notes
from rq_delayed.model.outcomes import RUN_AGAIN, Kind, Outcome
from rq_delayed.model.text import raw
from rq_delayed.store.checkpoints.saving import save_checkpoints
from rq_delayed.store.jobs import large_values
from rq_delayed.store.jobs.commits import Answer, Request, commit_request, ownership_request
from rq_delayed.store.leases.lease import Lease, beat_jobs
from rq_delayed.store.session import Session, describe_bad_key
from rq_delayed.worker.process.batcher import Question
from rq_delayed.worker.process.cleanup import Cleanup
from rq_delayed.worker.process.job_log import log_job
from rq_delayed.worker.process.watchdog import Watchdog

ENDS = {
    Answer.RECORDED: State.RECORDED,
    Answer.SUPERSEDED: State.SUPERSEDED,
    Answer.DISOWNED: State.DISOWNED,
}


class Sender(Protocol):
    """Takes requests to Redis: the `ClaimLoop`, which says what these methods promise."""

    def ask(self, attempt: Attempt, request: Request) -> Question: ...

    def tell(self, attempt: Attempt) -> None: ...

    def ended(self, attempt: Attempt) -> None: ...


class BatchRecorder:
    """An `attempts.Recorder`, which says what those methods promise."""

    def __init__(self, lease: Lease, sender: Sender, watchdog: Watchdog, *, keeps_all_logs: bool) -> None:
        self._keeps_all_logs = keeps_all_logs
        self._lease, self._sender, self._watchdog = lease, sender, watchdog
        self.cleanup = Cleanup()
        self.is_in_jobs_child = False

    def exit_if_a_jobs_child(self) -> None:
        """A callback or a handler may fork too, and its child may return or raise into our code."""
        if self.is_in_jobs_child:
            os._exit(0)

    def load_large_values(self, attempt: Attempt) -> None:
        session = self._lease.session
        if not session.insist(lambda: large_values.fetch_left_out(session.redis, attempt.claim)):
            self.end_run(attempt)
            attempt.move(State.DISOWNED)
            raise CutShort

    def end_run(self, attempt: Attempt) -> None:
        self.exit_if_a_jobs_child()
        self._watchdog.disarm(attempt, ends_run=True)
        if attempt.state in (State.STOPPING, State.ABANDONED, State.DISOWNED):
            raise CutShort

    def owns_job(self, attempt: Attempt) -> bool:
        self.exit_if_a_jobs_child()
        if attempt.has_ended:
            return attempt.state is State.RECORDED
        answer = self._sender.ask(attempt, ownership_request(attempt.claim)).answer
        if answer is Answer.DISOWNED:
            attempt.move(State.DISOWNED)
            raise CutShort
        return answer is Answer.OWNED

    def may_save(self, attempt: Attempt) -> bool:
        if attempt.state in (State.COMMITTING, State.RECORDED) or self._lease.owns(attempt.claim.execution):
            return True
        log_job(
            logging.WARNING,
            attempt.claim,
            "no longer belongs to this attempt, so its call of save() is ignored",
        )
        return False

    def write_records(self) -> None:
        if self._lease.round_trips.has_deferred:
            session = self._lease.session
            beat_jobs(Session(session.app_redis, session.trouble), self._lease.id)

    def commit(self, attempt: Attempt, outcome: Outcome) -> None:
        self.exit_if_a_jobs_child()
        self._begin_commit(attempt, outcome)
        self.cleanup.after_job(others_run=True)  # what it printed is out before it shows as ended
        question = self._sender.ask(attempt, self._request(attempt, outcome))
        while question.answer is Answer.UNSTAGED:
            question = self._sender.ask(attempt, self._request(attempt, outcome))
        self.settle(question)
        if attempt.state is State.DISOWNED:
            raise CutShort

    def commit_at_end(self, attempt: Attempt, outcome: Outcome) -> None:
        # After a rejection, the slot has gone to another job, which this must not wait behind.
        if attempt.outcome or large_values.is_large(outcome):
            self.commit(attempt, outcome)
        else:
            self._begin_commit(attempt, outcome)

    def hand_back(self, attempt: Attempt) -> None:
        lease = self._lease
        [answer] = lease.session.insist(lambda: save_checkpoints(lease, [attempt.claim], goes_back=True))
        attempt.move(ENDS.get(answer, State.HANDED_BACK))

    def leave_interrupted(self, attempt: Attempt) -> None:
        """It tries only once, since the process is about to be killed."""
        try:
            save_checkpoints(self._lease, [attempt.claim], is_interrupted=True)
        except RedisError as error:
            self._lease.session.note(error)
        attempt.move(State.INTERRUPTED)

    def end(self, attempt: Attempt) -> None:
        """If its outcome is yet to be sent, the answer comes to `settle`."""
        self.exit_if_a_jobs_child()
        self._watchdog.remove(attempt)
        self.cleanup.after_job(others_run=self._watchdog.has_attempts)
        if attempt.state is State.COMMITTING:
            self._sender.tell(attempt)
        else:
            _drop_error(attempt)
            self._sender.ended(attempt)

    def settle(self, question: Question) -> None:
        assert question.answer
        question.attempt.move(ENDS.get(question.answer, State.FINALIZING))
        if question.answer is Answer.REJECTED:
            raise OutcomeRejectedError(
                f"The job's outcome can't be stored. {describe_bad_key(question.bad_key)}"
            )
        if not question.answered:
            _drop_error(question.attempt)

    def _begin_commit(self, attempt: Attempt, outcome: Outcome) -> None:
        if attempt.state is not State.FINALIZING:  # it was never run, or a callback was abandoned
            self.end_run(attempt)
        attempt.move(State.COMMITTING)
        attempt.outcome = outcome
        if attempt.notes:
            self._add_notes(attempt.notes, attempt.claim, outcome)
        if outcome.kind in RUN_AGAIN and (trace := attempt.claim.fields.get(keys.TRACE_FIELD)):
            _add_fields(attempt.claim, outcome, {keys.TRACE_FIELD: trace})  # this run may have started it
        if attempt.hosted:
            outcome.lacks_code = attempt.hosted.lacks_code
        if outcome.kind is not Kind.FINISHED:
            outcome.trace = outcome.error or (attempt.hosted.trace if attempt.hosted else None)
        if outcome.kind in (Kind.FAILED, Kind.RETRIED):
            outcome.error = _blame_on_version(attempt, outcome) if self._lease.terms.version else None

    def _add_notes(self, notes: Notes, claim: Claim, outcome: Outcome) -> None:
        has_failed = outcome.kind in (Kind.FAILED, Kind.RETRIED, Kind.STOPPED)
        notes.is_unsaved = False
        _add_fields(claim, outcome, notes.fields(with_log=has_failed or self._keeps_all_logs))

    def _request(self, attempt: Attempt, outcome: Outcome) -> Request:
        if outcome.is_last_resort or not large_values.is_large(outcome):
            return commit_request(attempt.claim, outcome)
        try:
            return large_values.stage(self._lease.session, attempt.claim, outcome, self._lease.terms)
        except RedisError as error:  # a permanent one
            attempt.move(State.FINALIZING)
            raise OutcomeRejectedError(f"The job's outcome can't be stored: {error}") from None


def _add_fields(claim: Claim, outcome: Outcome, fields: Mapping[bytes, bytes]) -> None:
    if fields and outcome.commands:  # first, as those may delete the job
        write = (b"HSET", raw(keys.job(claim.job_id)), *chain.from_iterable(fields.items()))
        outcome.commands = [write, *outcome.commands]
    elif fields:
        outcome.fields = {**outcome.fields, **fields}


def _blame_on_version(attempt: Attempt, outcome: Outcome) -> str | None:
    """A termination that came with the claim was counted at the hand-back, against whoever ran the job."""
    if attempt.claim.termination or (
        attempt.termination and attempt.termination.kind is not TerminationKind.TIMEOUT
    ):
        return None
    if outcome.trace is None and outcome.kind is Kind.FAILED:
        return "The job returned Retry, and has no retries left."
    return outcome.trace  # None for a job that has only asked to run again


def _drop_error(attempt: Attempt) -> None:
    """Its traceback holds the job's variables, and leads back to the attempt: a cycle."""
    if attempt.hosted:
        attempt.hosted.error = None
