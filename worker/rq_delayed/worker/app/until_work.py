"""Runs the app's own command up to its call of `work()`, and says why if it never gets there."""

import _thread
import logging
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from rq_delayed.errors import SetupError
from rq_delayed.worker.app.command import AppCommand
from rq_delayed.worker.patches.interception import Interception, WorkCall
from rq_delayed.worker.patches.loggers import reenable_our_loggers

log = logging.getLogger(__name__)

FIRST_REMINDER_SECONDS = 10
REMINDER_SECONDS = 60
_PYTHONS_OWN = (Path(os.__file__).parent, Path())  # a frozen module has no folder
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def run_until_work(
    command: AppCommand, on_work: Callable[[WorkCall], None], give_up: Callable[[SetupError], NoReturn]
) -> NoReturn:
    """Nothing is ever raised into the command, or returned to it: it might call `work()` again."""
    handlers = {signum: signal.getsignal(signum) for signum in _STOP_SIGNALS}
    stop_reminding = _remind_while_waiting(command.name)
    key_prefix = os.environ.get("RQ_KEY_PREFIX", "rq")

    def refuse(reason: str) -> NoReturn:
        _flush_output()
        give_up(SetupError(f"--app {command.name} {reason}"))

    def work(call: WorkCall) -> NoReturn:
        try:
            stop_reminding()
            reenable_our_loggers()
            _flush_output()
            if os.environ.get("RQ_KEY_PREFIX", "rq") != key_prefix:
                refuse("sets RQ_KEY_PREFIX, which RQ has read already: set it for `rq-delayed` itself")
            if taken := [signum.name for signum in handlers if signal.getsignal(signum) != handlers[signum]]:
                log.warning(
                    "--app %s handles %s, but that handler is never called: clean up in a --lifespan",
                    command.name,
                    " and ".join(taken),
                )
            if call.arguments.get("burst"):
                log.info("The worker exits after this burst: work() never returns to --app %s", command.name)
            on_work(call)
        except SetupError as error:
            give_up(error)
        except BaseException:
            log.exception("The fork server failed")
            os._exit(1)
        os._exit(0)

    advice = "" if command.arguments else ". If it takes arguments, put the whole command in quotes"
    Interception(work, refuse).begin()
    try:
        command.run()
    except SystemExit as stop:
        if stop.code:
            how = f"with status {stop.code}" if isinstance(stop.code, int) else f"with {str(stop.code)!r}"
            refuse(f"exited {how} before it called work(){advice}")
    except BaseException as error:
        reenable_our_loggers()
        frames = traceback.extract_tb(error.__traceback__)
        if any(frame.name == "<module>" for frame in frames) or not isinstance(error, ImportError):
            log.error("--app %s raised an error", command.name, exc_info=error)
        refuse(f"raised before it called work(): {type(error).__name__}: {error}")
    refuse(f"ended without calling work() on an RQ worker{advice}")


def _remind_while_waiting(name: str) -> Callable[[], None]:
    """A slow command can't be told from a stuck one, so the log says where it is. Returns how to stop."""
    began, main = time.monotonic(), _thread.get_ident()
    # A bare thread and bare locks: `threading` loses track of its own once the command has gevent patch it.
    waiting, running = _thread.allocate_lock(), _thread.allocate_lock()
    waiting.acquire()
    running.acquire()

    def remind() -> None:
        seconds = FIRST_REMINDER_SECONDS
        while not waiting.acquire(timeout=seconds):
            stack = traceback.extract_stack(sys._current_frames()[main])
            place = next(
                frame for frame in reversed(stack) if Path(frame.filename).parent not in _PYTHONS_OWN
            )
            reenable_our_loggers()
            log.warning(
                "--app %s has not called work() after %.0f s, so no job can start. It is at %s, line %s",
                name,
                time.monotonic() - began,
                place.filename,
                place.lineno,
            )
            seconds = REMINDER_SECONDS

    def run() -> None:
        try:
            remind()
        finally:
            running.release()

    def stop() -> None:
        waiting.release()
        running.acquire()

    _thread.start_new_thread(run, ())
    return stop


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):  # the command may have closed it
            stream.flush()
