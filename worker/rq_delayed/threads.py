"""Background work that a process can't do without."""

import logging
import os
import threading
from collections.abc import Callable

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
    thread.start()
    return thread
