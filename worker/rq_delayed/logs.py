"""Where the log goes and how it looks."""

import logging
import logging.config
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rq_delayed.errors import SetupError

OUR_LOGGERS = ("rq_delayed", "rq")


@dataclass(frozen=True, kw_only=True)
class LogSettings:
    level: str
    line_format: str
    date_format: str | None
    dict_config: Mapping[str, Any] | None

    def apply(self) -> None:
        try:
            if self.dict_config:
                logging.config.dictConfig(dict(self.dict_config))
            else:
                self._log_to_stderr()
        except ValueError as error:
            raise SetupError(f"can't set up logging: {error}") from error
        reenable_our_loggers()

    def _log_to_stderr(self) -> None:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(logging.Formatter(self.line_format, self.date_format))
        for name in OUR_LOGGERS:
            logger = logging.getLogger(name)
            logger.handlers = [handler]
            logger.setLevel(self.level)
            logger.propagate = False
        # RQ's own lines about a job would repeat ours, except for its errors.
        for name in ("rq.worker", "rq.job"):
            logging.getLogger(name).setLevel(self.level if self.level == "DEBUG" else logging.WARNING)


def reenable_our_loggers() -> None:
    """`dictConfig` silences every logger that exists already, which under `rq worker` ours would not."""
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in OUR_LOGGERS:
            logging.getLogger(name).disabled = False


def printable(text: str) -> str:
    """A producer's text can't start a new line or steer the terminal."""
    return text if text.isprintable() else repr(text)
