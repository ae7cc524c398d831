"""Puts the log's settings in force, and keeps an app or a job from silencing our loggers and RQ's."""

import logging
from typing import Any

from rq_delayed.errors import SetupError
from rq_delayed.logs.setup import OUR_LOGGERS, LogSettings, log_past_handlers
from rq_delayed.worker.patches.json_console import take_over_console
from rq_delayed.worker.patches.log_masking import mask_records_of

_in_force: LogSettings | None = None


def set_up_logging(settings: LogSettings) -> None:
    global _in_force
    _in_force = settings
    mask_records_of(OUR_LOGGERS)
    try:
        settings.configure()
        if settings.as_json:
            take_over_console(settings.handler())
        follow_the_app()
    except ValueError as error:
        raise SetupError(f"can't set up logging: {error}") from error


def follow_the_app() -> None:
    """Call it once the app has had its chance to set logging up."""
    if _in_force:
        _in_force.route()
    reenable_our_loggers()


def reenable_our_loggers() -> None:
    """`dictConfig` silences every logger that exists already, which under `rq worker` ours would not."""
    for logger in _our_loggers():
        logger.disabled = False
        logger.manager = _manager  # type: ignore[assignment]
        _never_raise(logger)


def _our_loggers() -> list[logging.Logger]:
    names = list(logging.root.manager.loggerDict)
    return [logging.getLogger(name) for name in names if name.partition(".")[0] in OUR_LOGGERS]


class _Manager:
    """Where our loggers look up the level of `logging.disable`: the app's holds for them, and not a job's."""

    apps_level: int | None = None

    @property
    def disable(self) -> int:
        return logging.root.manager.disable if self.apps_level is None else self.apps_level

    def __getattr__(self, name: str) -> Any:
        return getattr(logging.root.manager, name)


_manager = _Manager()


class JobLogging:
    """Remembers the logging that the app has set up, to undo what a job does to silence it."""

    def __init__(self, log: logging.Logger) -> None:
        self._log, self._has_handlers = log, log.hasHandlers()
        self._levels = {logger: logger.level for logger in (log, *_our_loggers())}
        self._disabled_up_to = _manager.apps_level = logging.root.manager.disable

    def restore(self, *, others_run: bool) -> None:
        log = self._log
        if log.disabled:  # by `dictConfig`
            reenable_our_loggers()
        if log.level != self._levels[log]:
            for logger, level in self._levels.items():
                logger.setLevel(level)
        if self._has_handlers and not log.hasHandlers():
            follow_the_app()
        if not others_run and logging.root.manager.disable != self._disabled_up_to:
            logging.disable(self._disabled_up_to)


def _never_raise(logger: logging.Logger) -> None:
    """The app's handlers, filters and record factory run inside our calls, which must go on if they fail."""

    def log(level: int, message: object, args: Any, *, stacklevel: int = 1, **options: Any) -> None:
        try:
            type(logger)._log(logger, level, message, args, stacklevel=stacklevel + 1, **options)
        except Exception as error:
            log_past_handlers(message, args, error)

    logger._log = log  # type: ignore[assignment,method-assign]
