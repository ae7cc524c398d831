"""A work horse: it runs the one attempt that it is handed, through the same runner as a lasting process.

Each page of memory that it writes to, if only to count a reference, must first be copied. That is most of
what a short job costs, so all that can be is built before the fork, or left to the job process.
"""

import os
from typing import Any

from rq_delayed.model import keys
from rq_delayed.model.attempts import Attempt, State
from rq_delayed.model.claims import Claim
from rq_delayed.model.outcomes import Outcome
from rq_delayed.store.jobs.commits import Request
from rq_delayed.worker.forking import die_with_parent
from rq_delayed.worker.horses.channel import Channel
from rq_delayed.worker.process.batcher import Question
from rq_delayed.worker.process.local import LocalJobs, Setting
from rq_delayed.worker.shared import Phase

# A work horse sends any number of requests, then its attempt's end, and once its exit handlers have run, that
# it is exiting. A message is one of these and its content, in built-in types: a class takes more pages.
REQUEST, END, EXITING = "request", "end", "exiting"
_FIELDS_OF_A_CHECKPOINT = (keys.STAMP_FIELD, keys.CHECKPOINT_FIELD)


def _end_of(attempt: Attempt) -> tuple[object, ...]:
    """What a work horse has changed in its copy of the attempt."""
    claim, outcome = attempt.claim, attempt.outcome
    fields = {name: claim.fields[name] for name in _FIELDS_OF_A_CHECKPOINT if name in claim.fields}
    function = claim.function if type(claim.function) is str else None
    return claim.execution, int(attempt.state), outcome and outcome.as_plain(), function, fields


def apply_end(end: tuple[Any, ...], attempt: Attempt) -> None:
    execution, state, outcome, attempt.claim.function, fields = end
    assert execution == attempt.claim.execution, "a work horse has told of another attempt"
    attempt.state, attempt.outcome = State(state), outcome and Outcome.from_plain(outcome)
    attempt.claim.fields.update(fields)


class Horse:
    """Made once, in the forker. To its `LocalJobs` it is the `Loop`."""

    def __init__(self, setting: Setting) -> None:
        self._report, self._always_watches = setting.report, not setting.settings.kills_jobs
        self._jobs = LocalJobs(setting, self)
        self._jobs.enter()
        self._jobs.serve_in_forks()

    def run(self, channel: Channel) -> None:
        """In a process that has just been forked."""
        os.setpgid(0, 0)
        die_with_parent()
        if self._always_watches:  # for a stop or the end of the grace period, at which its job unwinds
            self._jobs.start_watching()
        try:
            self.take_job(channel)
        except EOFError:  # the job process has gone
            os._exit(1)
        self._jobs.leave()
        self._jobs.exit_if_a_jobs_child()
        self._send(EXITING, None)

    def take_job(self, channel: Channel) -> None:
        self._channel = channel
        job: tuple[object, ...] | Question = channel.receive()
        self._report.job_pid = os.getpid()
        if isinstance(job, tuple):
            self._jobs.executor.start([Attempt(Claim.from_plain(job))])
        else:  # Redis has rejected what an earlier work horse left
            self._jobs.executor.settle(job)

    def ask(self, attempt: Attempt, request: Request) -> Question:
        self._send(REQUEST, request)
        question = Question(attempt, request)
        question.answer, question.bad_key = self._channel.receive()
        return question

    def tell(self, attempt: Attempt) -> None:
        self._send(END, _end_of(attempt))

    ended = tell

    def _send(self, kind: str, content: object) -> None:
        self._channel.reopen_if_closed()
        self._channel.send((kind, content))

    def release(self, attempt: Attempt) -> None:
        """An abandoned attempt ends this process instead."""

    def close(self, last_phase: Phase = Phase.DONE) -> None:
        """It takes no second job anyway."""
