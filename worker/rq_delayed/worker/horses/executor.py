"""Hands a job process's attempts to its work horses, and takes what they ask to Redis.

They live and die together: if a work horse exits before its job has ended, the job process exits too. So the
supervisor sees to a crash, a kill and the end of the grace period as it does for a lasting process.
"""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from redis import RedisError

from rq_delayed.model.attempts import Attempt, State
from rq_delayed.store.jobs import large_values
from rq_delayed.store.jobs.commits import Answer, commit_request
from rq_delayed.worker import forking
from rq_delayed.worker.exit_handlers import run_exit_handlers
from rq_delayed.worker.horses.horse import END, REQUEST, apply_end
from rq_delayed.worker.horses.team import Team
from rq_delayed.worker.process import sigterm
from rq_delayed.worker.process.batcher import Question
from rq_delayed.worker.process.claim_loop import ClaimLoop, Work
from rq_delayed.worker.process.executors import maintain
from rq_delayed.worker.process.job_log import log_job, log_start
from rq_delayed.worker.process.local import Setting
from rq_delayed.worker.process.recorder import ENDS
from rq_delayed.worker.shared import Phase
from rq_delayed.worker.stops import NO_NAMES

# A work horse that has not taken its job by then is stuck in what the app runs after a fork.
TAKING_SECONDS = 10
# An outcome waits this long for its work horse's exit handlers, so that one round trip can commit it and
# claim the next job. As under RQ, that starts only once the last one's process has gone, with its locks.
QUICK_EXIT_SECONDS = 0.005
# After this long, the job process leaves too, and the supervisor's limits for that apply.
SLOW_EXIT_SECONDS = 1
# A work horse reads larger arguments from Redis itself. For smaller ones, connecting would cost it more.
MOST_BYTES_HANDED_OVER = 512 * 1024
# A call of up to this size is unpacked for it too, which spares it zlib's pages.
TINY_PAYLOAD_BYTES = 1024


class HorseExecutor:
    """The claim loop's `Work`, where each job has a process of its own."""

    is_inline = True

    def __init__(self, setting: Setting, loop: ClaimLoop) -> None:
        self._setting, self._report, self._loop = setting, setting.report, loop
        self._has_team = False
        self._has_had_job = False  # the work horse whose turn it is
        self._is_exiting = False  # it has also run its exit handlers

    def enter(self) -> None:
        self._horses, self._has_team = Team(self._setting), True
        self._setting.app.host.name_worker(self._setting.lease.terms.name)
        sigterm.handle_signals(self._setting.flags, self._loop.close, lambda: False)

    def serve(self, take_jobs: Callable[[Work], None]) -> None:
        take_jobs(self)

    def leave(self) -> None:
        if self._has_team:
            self._pass_turn()
            if self._horses.has_lost_one() and not (self._report.claimed or self._setting.flags.draining):
                cause = self._report.failure.decode(errors="replace")
                self._report.fail(cause or "a work horse died as it started")
            self._horses.kill()
        run_exit_handlers()

    def room(self, wanted: int) -> int:
        if self._horses.has_lost_one():
            self._loop.close()
            return 0
        return wanted

    def maintain(self, *, in_background: bool) -> None:
        maintain(self._setting.app)

    def start(self, attempts: list[Attempt]) -> int:
        [attempt] = attempts
        claim = attempt.claim
        if claim.left_out and sum(claim.left_out.values()) <= MOST_BYTES_HANDED_OVER:
            with suppress(RedisError):  # the work horse then asks itself, and sees to whatever is wrong
                large_values.fetch_left_out(self._setting.lease.session.redis, claim)
        claim.unpack_if_small(TINY_PAYLOAD_BYTES)
        if not attempt.termination:
            log_start(claim, with_description=not self._setting.settings.disable_job_desc_logging)
        self._run(attempt, claim.as_plain())
        return 1

    def settle(self, question: Question) -> None:
        assert question.answer
        if question.answer is Answer.REJECTED:
            self._run(question.attempt, replace(question, answered=None))
        else:
            question.attempt.move(ENDS[question.answer])

    def _run(self, attempt: Attempt, job: object) -> None:
        self._pass_turn()
        if not self._hand_over(attempt, job):
            self._give_up(attempt)
        self._report.job_names, self._has_had_job = NO_NAMES, True
        if attempt.state is State.COMMITTING and attempt.outcome:
            if self._exits_within(QUICK_EXIT_SECONDS):
                self._loop.tell(attempt)
                return
            self.settle(self._loop.ask(attempt, commit_request(attempt.claim, attempt.outcome)))
        self._loop.ended(attempt)
        if not self._exits_within(SLOW_EXIT_SECONDS):
            self._loop.close()

    def _hand_over(self, attempt: Attempt, job: object) -> bool:
        """Returns once the attempt has ended there. False if the work horse has died, or never took it."""
        with suppress(EOFError, ConnectionError):
            self._horses.send(job)
            while (message := self._horses.receive(TAKING_SECONDS)) or self._report.job_pid:
                if not message:
                    continue
                kind, content = message
                if kind == END:
                    apply_end(content, attempt)
                    return True
                if kind == REQUEST:
                    question = self._loop.ask(attempt, content)
                    self._horses.send((question.answer, question.bad_key))
        return False

    def _give_up(self, attempt: Attempt) -> NoReturn:
        if self._report.job_pid:
            self._report.job_exit_code, self._report.has_job_died = self._horses.wait_for_exit(), True
        else:
            log_job(logging.WARNING, attempt.claim, "goes back: its work horse died or hung before it began")
            self._report.claimed -= 1
            self._report.phase = Phase.UNFIT
        self.leave()
        os._exit(1)

    def _exits_within(self, seconds: float) -> bool:
        if not self._is_exiting:
            with suppress(EOFError):
                if not self._horses.receive(seconds):
                    return False
            self._is_exiting = True
            self._let_go()
        return True

    def _pass_turn(self) -> None:
        if self._has_had_job:
            self._horses.pass_turn()
            self._let_go()
            self._has_had_job = self._is_exiting = False

    def _let_go(self) -> None:
        pid, self._report.job_pid = self._report.job_pid, 0
        if pid and self._setting.flags.interrupting:  # its job may have been cut short
            forking.kill_group(pid)
