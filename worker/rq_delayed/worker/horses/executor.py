"""A job process's side of its work horses.

They live and die together: if a work horse ends without its last message, the job process exits too. So the
supervisor sees to a crash, a kill and the end of the grace period as it does for a lasting process.
"""

import math
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from select import POLLIN, poll  # now, before gevent can replace it
from typing import NoReturn

from rq_delayed.errors import SetupError
from rq_delayed.model.attempts import Attempt, State
from rq_delayed.store.jobs.commits import Answer, commit_request
from rq_delayed.worker import forking
from rq_delayed.worker.exit_handlers import run_exit_handlers
from rq_delayed.worker.horses.channel import Channel
from rq_delayed.worker.horses.forker import EXIT, fork_horses
from rq_delayed.worker.horses.horse import End
from rq_delayed.worker.process import sigterm
from rq_delayed.worker.process.batches import Question
from rq_delayed.worker.process.claim_loop import ClaimLoop, Work
from rq_delayed.worker.process.executors import maintain
from rq_delayed.worker.process.job_log import log_start
from rq_delayed.worker.process.local import Setting
from rq_delayed.worker.process.recorder import ENDS
from rq_delayed.worker.shared import Phase
from rq_delayed.worker.stops import NO_NAMES

# As under RQ, the next job starts only once the last one's process has gone, with its memory and its locks.
# An outcome waits this long for that, so that one round trip can commit it and claim the next job.
QUICK_EXIT_SECONDS = 0.005
# After this long, the job process leaves too, and the supervisor's limits for that apply.
SLOW_EXIT_SECONDS = 1


class HorseExecutor:
    """The claim loop's `Work`, where each job has a process of its own."""

    is_inline = True

    def __init__(self, setting: Setting, loop: ClaimLoop) -> None:
        self._setting, self._report, self._loop = setting, setting.report, loop
        self._forker = 0
        self._turn = 0  # the channel of the work horse that has the job, or else gets the next
        self._exit_codes: list[int | None] = [None, None]  # by channel
        self._is_leaving = False  # that work horse has sent its last message

    def enter(self) -> None:
        """Call it before any thread."""
        self._channels, far_ends = zip(Channel.pair(), Channel.pair(), strict=True)
        self._exits, exits = os.pipe()

        def become_forker() -> None:
            for channel in self._channels:
                channel.close()
            os.close(self._exits)
            fork_horses(self._setting, far_ends, exits)

        try:
            self._forker = forking.fork("forker", become_forker)
        except OSError as error:
            raise SetupError(f"can't fork a work horse: {error.strerror}") from None
        for channel in far_ends:
            channel.close()
        os.close(exits)
        self._on_exit, self._on_either = (
            _poll_of(self._exits),
            [_poll_of(self._exits, channel.descriptor) for channel in self._channels],
        )
        self._setting.app.host.name_worker(self._setting.lease.terms.name)
        sigterm.handle_signals(self._setting.flags, self._loop.close, lambda: False)

    def serve(self, take_jobs: Callable[[Work], None]) -> None:
        take_jobs(self)

    def leave(self) -> None:
        if self._is_leaving:
            self._wait_for_exit(math.inf)
        if self._forker:
            os.kill(self._forker, signal.SIGKILL)
        if any(self._exit_codes) and not self._report.claimed and not self._setting.flags.draining:
            self._report.fail(
                self._report.failure.decode(errors="replace") or "a work horse died as it started"
            )
        run_exit_handlers()

    def room(self, wanted: int) -> int:
        if self._on_exit.poll(0):
            self._read_exit()
        return 0 if self._is_leaving or self._has_exited() else wanted

    def maintain(self, *, in_background: bool) -> None:
        maintain(self._setting.app)

    def start(self, attempts: list[Attempt]) -> int:
        [attempt] = attempts
        attempt.claim.unpack_if_small()
        if not attempt.termination:
            log_start(attempt.claim, with_description=not self._setting.settings.disable_job_desc_logging)
        self._run(attempt, attempt)
        return 1

    def settle(self, question: Question) -> None:
        if question.answer is Answer.REJECTED:
            self._run(question.attempt, replace(question, answered=None))
        else:
            assert question.answer
            question.attempt.move(ENDS[question.answer])

    def _run(self, attempt: Attempt, job: Attempt | Question) -> None:
        if self._is_leaving:
            self._wait_for_exit(math.inf)
        if not (end := self._hand_over(attempt, job)):
            self._give_up()
        self._report.job_names, self._is_leaving = NO_NAMES, True
        end.apply_to(attempt)
        is_committing = attempt.state is State.COMMITTING
        if self._wait_for_exit(QUICK_EXIT_SECONDS) and is_committing:
            self._loop.tell(attempt)
            return
        if is_committing:
            assert attempt.outcome
            self.settle(self._loop.ask(attempt, commit_request(attempt.claim, attempt.outcome)))
        self._loop.ended(attempt)
        if self._is_leaving and not self._wait_for_exit(SLOW_EXIT_SECONDS):
            self._loop.close()

    def _hand_over(self, attempt: Attempt, job: Attempt | Question) -> End | None:
        """Takes the work horse's requests to Redis, until its last message. None if it dies first."""
        channel, events = self._channels[self._turn], self._on_either[self._turn]
        with suppress(EOFError, ConnectionError):
            channel.send(job)
            while ready := dict(events.poll(0 if self._has_exited() else None)):
                if channel.descriptor not in ready:
                    if self._has_exited():
                        break
                    self._read_exit()
                elif isinstance(message := channel.read_some(), End):
                    return message
                elif message:
                    question = self._loop.ask(attempt, message)
                    channel.send((question.answer, question.bad_key))
        return None

    def _give_up(self) -> NoReturn:
        while (code := self._exit_codes[self._turn]) is None:
            self._read_exit()
        if self._report.job_pid:
            self._report.job_exit_code, self._report.has_job_died = code, True
        else:  # it never took the job
            self._report.claimed -= 1
            self._report.phase = Phase.DONE
        self._is_leaving = False
        self.leave()
        os._exit(1)

    def _has_exited(self) -> bool:
        return self._exit_codes[self._turn] is not None

    def _wait_for_exit(self, seconds: float) -> bool:
        """If the work horse has gone by then, the turn is the next one's."""
        until = time.monotonic() + seconds
        while not self._has_exited():
            left = until - time.monotonic()
            if not self._on_exit.poll(None if left == math.inf else max(0, 1000 * left)):
                return False
            self._read_exit()
        if self._setting.flags.interrupting:  # its job may have been cut short
            forking.kill_group(self._report.job_pid)
        self._exit_codes[self._turn] = self._exit_codes[self._turn] or None
        self._report.job_pid, self._turn, self._is_leaving = 0, 1 - self._turn, False
        return True

    def _read_exit(self) -> None:
        if record := os.read(self._exits, EXIT.size):
            channel, code = EXIT.unpack(record)
            self._exit_codes[channel] = code
        else:  # the forker has gone, which takes its work horses along
            self._exit_codes = [-signal.SIGKILL if each is None else each for each in self._exit_codes]
        if any(self._exit_codes):
            self._loop.close()


def _poll_of(*descriptors: int) -> "poll":
    events = poll()
    for descriptor in descriptors:
        events.register(descriptor, POLLIN)
    return events
