"""Runs the log's handlers on a thread, for the supervisor and the timer, which must never wait for them."""

import atexit
import logging
import math
import time
from collections import deque
from threading import Event
from typing import Self

from rq_delayed.logs import streams
from rq_delayed.logs.pipe_writer import EXIT_STALL_SECONDS, PipeWriter, lost_lines
from rq_delayed.logs.setup import log_past_handlers
from rq_delayed.model.words import counted
from rq_delayed.system.threads import start_vital_thread

log = logging.getLogger(__name__)

MOST_RECORDS = 50_000
FINAL_FLUSH_SECONDS = 0.25  # what the last lines of a process get, even if it has no time left
REPORT_SECONDS = 1
_POLL_SECONDS = 0.002


class LogThread:
    """Enter it after the last fork."""

    def __init__(self) -> None:
        self.exit_at = math.inf  # by `time.monotonic`: leaving waits for the log until then at most
        self._records: deque[tuple[logging.Logger, logging.LogRecord]] = deque()
        self._has_records = Event()
        self._call_handlers = logging.Logger.callHandlers
        self._moved_at = time.monotonic()
        self._reported = 0

    def __enter__(self) -> Self:
        start_vital_thread("log", self._run)
        logging.Logger.callHandlers = lambda logger, record: self._put(logger, record)  # type: ignore[method-assign,assignment]
        return self

    def __exit__(self, *_: object) -> None:
        PipeWriter.exit_at = max(self.exit_at, time.monotonic() + FINAL_FLUSH_SECONDS)
        self._report_losses()
        if self._wait(PipeWriter.exit_at):
            logging.Logger.callHandlers = self._call_handlers  # type: ignore[method-assign]
        else:
            atexit.unregister(logging.shutdown)  # it would wait for the lock of the handler that hangs

    def _put(self, logger: logging.Logger, record: logging.LogRecord) -> None:
        if len(self._records) >= MOST_RECORDS:
            lost_lines.value += 1
            return
        if not self._records:
            self._moved_at = time.monotonic()
        self._records.append((logger, record))
        self._has_records.set()
        if record.name == "rq_delayed.system.threads":  # a vital thread has failed, and `_exit` follows
            self._wait(time.monotonic() + FINAL_FLUSH_SECONDS)

    def _wait(self, until: float) -> bool:
        """Returns whether all records have been handled."""
        while self._records and time.monotonic() < min(until, self._moved_at + EXIT_STALL_SECONDS):
            time.sleep(_POLL_SECONDS)
        return not self._records

    def _run(self) -> None:
        while True:
            if not self._has_records.wait(REPORT_SECONDS):
                self._report_losses()
            self._has_records.clear()
            while self._records:
                logger, record = self._records[0]
                try:
                    self._call_handlers(logger, record)
                except Exception as error:
                    log_past_handlers(record.msg, record.args, error)
                self._records.popleft()
                self._moved_at = time.monotonic()

    def _report_losses(self) -> None:
        if (lost := lost_lines.value - self._reported) > 0 and streams.are_read():
            self._reported += lost
            log.warning("Dropped %s while nothing read the log", counted(lost, "line"))
