"""A work horse: it runs the one attempt that it is handed, through the same runner as a lasting process.

Each page of memory that it writes to, if only to count a reference, must first be copied. That is most of
what a short job costs, so all that can be is built before the fork, or left to the job process.
"""

import os
from typing import NamedTuple

from rq_delayed.model import keys
from rq_delayed.model.attempts import Attempt, State
from rq_delayed.model.claims import Claim
from rq_delayed.model.outcomes import Outcome
from rq_delayed.store.jobs.commits import Request
from rq_delayed.worker.forking import die_with_parent
from rq_delayed.worker.horses.channel import Channel
from rq_delayed.worker.process.batches import Question
from rq_delayed.worker.process.executors import Executor
from rq_delayed.worker.process.local import LocalJobs, Setting
from rq_delayed.worker.shared import Phase

EXITING = "exiting"  # after its `End`, once its exit handlers have run
_FIELDS_OF_A_CHECKPOINT = (keys.STAMP_FIELD, keys.CHECKPOINT_FIELD)


class End(NamedTuple):
    """What a work horse has changed in its copy of the attempt. Any message before this is a `Request`."""

    state: int
    outcome: Outcome | None
    function: str | None
    fields: dict[bytes, bytes]

    @classmethod
    def of(cls, attempt: Attempt) -> "End":
        claim = attempt.claim
        fields = {name: claim.fields[name] for name in _FIELDS_OF_A_CHECKPOINT if name in claim.fields}
        function = claim.function if type(claim.function) is str else None
        return cls(int(attempt.state), attempt.outcome, function, fields)

    def apply_to(self, attempt: Attempt) -> None:
        attempt.state, attempt.outcome, attempt.claim.function = (
            State(self.state),
            self.outcome,
            self.function,
        )
        attempt.claim.fields.update(self.fields)


class Horse:
    """Made once, in the forker. To its `LocalJobs` it is the `Loop`."""

    def __init__(self, setting: Setting) -> None:
        self._report = setting.report
        self._jobs = LocalJobs(setting, self)
        self._jobs.enter()

    def run(self, channel: Channel) -> None:
        """In a process that has just been forked."""
        self._channel = channel
        os.setpgid(0, 0)
        die_with_parent()
        self._jobs.adopt_process()
        try:
            self._jobs.serve(self._take_job)
        except EOFError:  # the job process has gone
            os._exit(1)
        self._jobs.leave()
        channel.send(EXITING)

    def rehearse(self, channel: Channel) -> None:
        self._channel = channel
        self._take_job(self._jobs.executor)

    def _take_job(self, executor: Executor) -> None:
        job: tuple[object, ...] | Question = self._channel.receive()
        self._report.job_pid = os.getpid()
        if isinstance(job, tuple):
            executor.start([Attempt(Claim.from_plain(job))])
        else:  # Redis has rejected what an earlier work horse left
            executor.settle(job)

    def ask(self, attempt: Attempt, request: Request) -> Question:
        self._channel.send(request)
        question = Question(attempt, request)
        question.answer, question.bad_key = self._channel.receive()
        return question

    def tell(self, attempt: Attempt) -> None:
        self._channel.send(End.of(attempt))

    ended = tell

    def release(self, attempt: Attempt) -> None:
        """An abandoned attempt ends this process instead."""

    def close(self, last_phase: Phase = Phase.DONE) -> None:
        """It takes no second job anyway."""
