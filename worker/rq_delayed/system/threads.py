"""Background work that a process can't do without."""

import logging
import os
import threading
from _thread import start_new_thread  # now, before gevent can replace it
from collections.abc import Callable
from contextvars import Context
from functools import cache

log = logging.getLogger(__name__)


def vital(name: str, run: Callable[[], object]) -> Callable[[], None]:
    """If `run` raises, the process ends: half a worker would hold jobs that it never finishes."""

    def run_or_die() -> None:
        try:
            run()
        except BaseException:
            log.exception("The %s thread failed", name)
            os._exit(1)

    return run_or_die


def start_vital_thread(name: str, run: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=vital(name, run), name=name, daemon=True)
    Context().run(thread.start)  # or it would count as the thread of whichever job made it necessary
    return thread


def start_real_thread(name: str, run: Callable[[], object]) -> None:
    """A vital one that gevent doesn't turn into a greenlet, and so runs beside a job that never yields."""
    start_new_thread(vital(name, run), ())


def try_vital_thread(name: str, run: Callable[[], object], *, real: bool = False) -> bool:
    """For a process that is at work already, and must go on if it has reached a limit on threads."""
    try:
        (start_real_thread if real else start_vital_thread)(name, run)
    except RuntimeError as error:
        _warn_once(os.getpid(), str(error))
        return False
    return True


@cache
def _warn_once(pid: int, cause: str) -> None:
    log.warning(
        "Process %d has %d threads and %s. It takes only the jobs that it has threads for. Raise the limit "
        "on processes or memory, lower --concurrency, or look for jobs that leave threads behind",
        pid,
        threading.active_count(),
        cause,
    )
