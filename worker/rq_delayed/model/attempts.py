"""One run of one job, from its claim to its end."""

from contextvars import ContextVar
from enum import IntEnum, auto
from typing import Any, Protocol

from rq_delayed.model.claims import Claim, Termination
from rq_delayed.model.notes import Notes
from rq_delayed.model.outcomes import Outcome


class State(IntEnum):
    CLAIMED = auto()
    RUNNING = auto()  # its function is
    STOPPING = auto()  # told to stop, by a command, at a checkpoint or at the end of the grace period
    FINALIZING = auto()  # its function has ended, and its callbacks and handlers run
    COMMITTING = auto()  # its outcome is on the way to Redis
    # The ends:
    RECORDED = auto()
    SUPERSEDED = auto()  # its job's id was enqueued anew, and the new job stands
    DISOWNED = auto()  # its job was canceled or deleted, or has gone to another worker
    INTERRUPTED = auto()  # the supervisor hands its job back once this process is gone
    HANDED_BACK = auto()  # it stopped at a checkpoint, and its job is on its queue again
    UNSTARTED = auto()  # there was no thread for it, and its job goes back to its queue
    ABANDONED = auto()  # it would not stop, and whatever it does now counts for nothing


_MOVES = {
    State.CLAIMED: {State.RUNNING, State.STOPPING, State.FINALIZING, State.UNSTARTED},
    State.RUNNING: {State.STOPPING, State.FINALIZING, State.ABANDONED},
    State.STOPPING: {
        State.FINALIZING,
        State.INTERRUPTED,
        State.HANDED_BACK,
        State.SUPERSEDED,
        State.DISOWNED,
        State.ABANDONED,
    },
    State.FINALIZING: {State.COMMITTING, State.DISOWNED, State.ABANDONED, State.UNSTARTED},
    # It is finalized again if Redis rejects the outcome.
    State.COMMITTING: {State.RECORDED, State.SUPERSEDED, State.DISOWNED, State.FINALIZING},
}


class Attempt:
    __slots__ = (
        "checkpoints",
        "claim",
        "has_ended_late",
        "hosted",
        "notes",
        "outcome",
        "span",
        "spawned",
        "state",
        "termination",
    )

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.state = State.FINALIZING if claim.termination else State.CLAIMED
        self.termination: Termination | None = claim.termination  # why it is ended from outside
        self.outcome: Outcome | None = None
        self.hosted: Any = None  # rq_adapter's objects for it, which most attempts never need
        self.checkpoints: Any = None  # the job process's record of its checkpoints, once it has made one
        self.spawned: Any = None  # the same, of its threads and subprocesses
        self.span: Any = None  # tracing's, if the app has that on
        self.notes: Notes | None = None  # once it has logged, or reported its progress
        self.has_ended_late = False  # it is abandoned, and its function has ended after all

    def move(self, state: State) -> None:
        assert state in _MOVES.get(self.state, ()), f"an attempt can't go from {self.state!r} to {state!r}"
        self.state = state

    def take_notes(self) -> Notes:
        self.notes = self.notes or Notes(self.claim)
        return self.notes

    @property
    def has_ended(self) -> bool:
        return self.state not in _MOVES

    @property
    def needs_outcome(self) -> bool:
        return not (self.has_ended or self.state is State.COMMITTING)


current_attempt: ContextVar[Attempt | None] = ContextVar("current_attempt", default=None)


class CutShort(BaseException):
    """Leaves RQ's code for an attempt that is to run no callback and commit nothing. Its state says why.

    It is no `Exception`, so that an app's `except Exception` lets it through.
    """


class OutcomeRejectedError(Exception):
    """Redis can't store an outcome, and has stored none of it."""


class Recorder(Protocol):
    """All that a running attempt asks of Redis. Each call blocks, and may raise `CutShort`."""

    def load_large_values(self, attempt: Attempt) -> None:
        """Completes a claim that has left some of the job's fields out."""

    def end_run(self, attempt: Attempt) -> None:
        """The job's function has ended, and it is too late to stop it."""

    def owns_job(self, attempt: Attempt) -> bool:
        """False if the attempt is superseded."""

    def may_save(self, attempt: Attempt) -> bool:
        """Like `owns_job`, but from inside the job's own code, and it changes nothing."""

    def write_records(self) -> None:
        """Has Redis write the records of executions that it has deferred."""

    def commit(self, attempt: Attempt, outcome: Outcome) -> None:
        """Returns once the attempt is recorded or superseded. Raises `OutcomeRejectedError`."""

    def commit_at_end(self, attempt: Attempt, outcome: Outcome) -> None:
        """Spares a wait where none of the app's code is to follow. It may leave the attempt committing."""

    def hand_back(self, attempt: Attempt) -> None:
        """Returns the job of an attempt that has stopped at a checkpoint to its queue, with that value."""

    def leave_interrupted(self, attempt: Attempt) -> None:
        """Stores its last checkpoint, and that it did start. The supervisor hands the job back later."""

    def end(self, attempt: Attempt) -> None:
        """Frees the attempt's slot. It is the last call."""
