"""Undoes, between jobs, what a job has done to its process. Under RQ, that ends with the process."""

import signal
import time
from _thread import get_ident  # now, before gevent can replace it

from rq_delayed.logs.streams import JobStreams
from rq_delayed.worker.patches import default_loops
from rq_delayed.worker.patches.loggers import JobLogging
from rq_delayed.worker.process.garbage import Collector
from rq_delayed.worker.process.job_log import log
from rq_delayed.worker.process.process_state import ProcessState

# By then the last job's thread has dropped its references to the job.
IDLE_SECONDS = 0.1


class Cleanup:
    def __init__(self) -> None:
        self._saved: tuple[JobStreams | JobLogging, ...] = ()
        self._process_state: ProcessState | None = None
        self._main_thread = get_ident()
        # The first can't tell garbage from what running jobs hold, and so may leave that much behind.
        self._busy_collector, self._idle_collector = Collector(), Collector()
        self._idle_since: float | None = None

    def remember(self, *, process_lasts: bool) -> None:
        """Call it once all of the app's setup has run."""
        self._saved = JobStreams(), JobLogging(log)
        if process_lasts:
            self._process_state = ProcessState(self._main_thread)
        default_loops.make_on_demand()

    def before_jobs(self) -> None:
        """Once for each batch, before its threads wake."""
        self._idle_since = None
        self._busy_collector.collect_if_grown()

    def after_job(self, *, others_run: bool) -> None:
        for saved in self._saved:
            saved.restore(others_run=others_run)
        if self._saved and not others_run:
            signal.alarm(0)  # one that a job has left set would go off in a later job
            if self._process_state:
                self._process_state.restore()
            self._idle_since = time.monotonic()

    def collect_if_idle(self) -> None:
        if (since := self._idle_since) and time.monotonic() - since > IDLE_SECONDS:
            self._idle_since = None
            self._idle_collector.collect_if_grown()
