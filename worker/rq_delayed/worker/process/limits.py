"""Says when a job process has run enough jobs, or grown enough, to be replaced."""

import logging
import resource
import sys
import time

from rq_delayed.errors import SetupError
from rq_delayed.model.words import counted
from rq_delayed.worker.shared import Report

log = logging.getLogger(__name__)

MEBIBYTE = 2**20


def _peak_bytes() -> int:
    """The peak, so that growth between two looks is not missed."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class ProcessLimits:
    def __init__(self, report: Report, *, max_jobs: float, max_memory: int | None) -> None:
        self._report, self._max_jobs, self._max_memory = report, max_jobs, max_memory

    def check_start(self) -> None:
        if self._max_memory and (size := _peak_bytes()) > self._max_memory:
            raise SetupError(
                f"--max-memory is {self._max_memory / MEBIBYTE:.0f}Mi, but a job process takes"
                f" {size / MEBIBYTE:.0f}Mi before its first job"
            )

    def jobs_left(self) -> float:
        report = self._report
        if report.limit_reached_at:
            return 0
        if report.claimed < self._max_jobs and not self._has_outgrown():
            return float(self._max_jobs - report.claimed)
        report.limit_reached_at = time.monotonic()
        return 0

    def _has_outgrown(self) -> bool:
        if self._max_memory and self._report.claimed and (size := _peak_bytes()) > self._max_memory:
            log.info(
                "A job process has reached %.0fMi after %s, past --max-memory: replacing it",
                size / MEBIBYTE,
                counted(self._report.claimed, "job"),
            )
            return True
        return False
