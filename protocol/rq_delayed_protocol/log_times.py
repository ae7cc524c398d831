"""The time on a line of any of our logs. Python's own has no zone, and pods' zones may differ."""

import logging
from datetime import UTC, datetime


class ZonedFormatter(logging.Formatter):
    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:
        if datefmt:
            return super().formatTime(record, datefmt)
        return datetime.fromtimestamp(record.created, UTC).astimezone().isoformat(timespec="milliseconds")
