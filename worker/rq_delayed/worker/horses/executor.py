"""A job process's side of its work horses.

They live and die together: if a work horse ends without its last message, the job process exits too. So the
supervisor sees to a crash, a kill and the end of the grace period as it does for a lasting process.
"""

import math
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from select import POLLIN, poll  # now, before gevent can replace it
from typing import Any, NoReturn

from rq_delayed.errors import SetupError
from rq_delayed.model.attempts import Attempt, State
from rq_delayed.store.jobs.commits import Answer, commit_request
from rq_delayed.worker import forking
from rq_delayed.worker.exit_handlers import run_exit_handlers
from rq_delayed.worker.horses.channel import Channel
from rq_delayed.worker.horses.forker import EXIT, fork_horses
from rq_delayed.worker.horses.horse import apply_end
from rq_delayed.worker.process import sigterm
from rq_delayed.worker.process.batches import Question
from rq_delayed.worker.process.claim_loop import ClaimLoop, Work
from rq_delayed.worker.process.executors import maintain
from rq_delayed.worker.process.job_log import log_start
from rq_delayed.worker.process.local import Setting
from rq_delayed.worker.process.recorder import ENDS
from rq_delayed.worker.shared import Phase
from rq_delayed.worker.stops import NO_NAMES

# An outcome waits this long for its work horse's exit handlers, so that one round trip can commit it and
# claim the next job. As under RQ, that starts only once the last one's process has gone, with its locks.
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
        self._is_leaving = False  # that work horse has ended its job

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
            self._pass_turn()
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
        return 0 if any(self._exit_codes) else wanted

    def maintain(self, *, in_background: bool) -> None:
        maintain(self._setting.app)

    def start(self, attempts: list[Attempt]) -> int:
        [attempt] = attempts
        attempt.claim.unpack_if_small()
        if not attempt.termination:
            log_start(attempt.claim, with_description=not self._setting.settings.disable_job_desc_logging)
        self._run(attempt, attempt.claim.as_plain())
        return 1

    def settle(self, question: Question) -> None:
        if question.answer is Answer.REJECTED:
            self._run(question.attempt, replace(question, answered=None))
        else:
            assert question.answer
            question.attempt.move(ENDS[question.answer])

    def _run(self, attempt: Attempt, job: object) -> None:
        if self._is_leaving:
            self._pass_turn()
        if not (end := self._hand_over(attempt, job)):
            self._give_up()
        self._report.job_names, self._is_leaving = NO_NAMES, True
        apply_end(end, attempt)
        is_exiting = self._is_exiting_within(QUICK_EXIT_SECONDS)
        if attempt.state is State.COMMITTING and is_exiting:
            self._loop.tell(attempt)
            return
        if attempt.state is State.COMMITTING and attempt.outcome:
            question = self._loop.ask(attempt, commit_request(attempt.claim, attempt.outcome))
            is_exiting = self._is_exiting_within(SLOW_EXIT_SECONDS)
            self.settle(question)
        elif not is_exiting:
            is_exiting = self._is_exiting_within(SLOW_EXIT_SECONDS)
        self._loop.ended(attempt)
        if not is_exiting:
            self._loop.close()

    def _hand_over(self, attempt: Attempt, job: object) -> tuple[object, ...] | None:
        """Takes the work horse's requests to Redis, until its job has ended. None if it dies first."""
        channel = self._channels[self._turn]
        with suppress(EOFError, ConnectionError):
            channel.send(job)
            while not isinstance(message := self._next_message(math.inf), tuple):
                question = self._loop.ask(attempt, message)
                channel.send((question.answer, question.bad_key))
            return message
        return None

    def _is_exiting_within(self, seconds: float) -> bool:
        with suppress(EOFError):
            if self._next_message(seconds) is None:
                return False
        self._let_go()
        return True

    def _let_go(self) -> None:
        pid, self._report.job_pid = self._report.job_pid, 0
        if pid and self._setting.flags.interrupting:  # its job may have been cut short
            forking.kill_group(pid)

    def _next_message(self, seconds: float) -> Any:
        """None if none has come by then. Raises `EOFError` if the work horse has gone."""
        channel, events = self._channels[self._turn], self._on_either[self._turn]
        while (message := channel.take()) is None:
            has_exited = self._has_exited()
            ready = dict(events.poll(0 if has_exited else None if seconds == math.inf else 1000 * seconds))
            if channel.descriptor in ready:
                channel.read_some()
            elif has_exited:
                raise EOFError
            elif ready:
                self._read_exit()
            else:
                break
        return message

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

    def _pass_turn(self) -> None:
        """Waits until the work horse has gone."""
        while not self._has_exited():
            self._read_exit()
        self._let_go()
        self._exit_codes[self._turn] = self._exit_codes[self._turn] or None
        self._turn, self._is_leaving = 1 - self._turn, False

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
