"""`--log-json`: gives every handler on the console the JSON format, also those that the app adds later."""

import logging

from rq_delayed.logs.as_json import JsonFormatter, is_console


def take_over_console(last_resort: logging.Handler) -> None:
    """Handlers are changed as they are added. One of ours on the root logger would disable `basicConfig`."""
    last_resort.setLevel(logging.WARNING)
    logging.lastResort = last_resort
    logging.captureWarnings(True)
    logging.getLogger("py.warnings").addHandler(_UnlessHandled())

    for logger in (logging.root, *logging.root.manager.loggerDict.values()):
        for handler in getattr(logger, "handlers", ()):
            _make_json(handler)
    add_handler = logging.Logger.addHandler

    def add_as_json(self: logging.Logger, hdlr: logging.Handler) -> None:
        _make_json(hdlr)
        add_handler(self, hdlr)

    logging.Logger.addHandler = add_as_json  # type: ignore[method-assign]


def _make_json(handler: logging.Handler) -> None:
    """A formatter of the app's own class stays: it may well write JSON, with fields that we would drop."""
    if is_console(handler) and type(handler.formatter) in (logging.Formatter, type(None)):
        handler.setFormatter(JsonFormatter())


class _UnlessHandled(logging.Handler):
    """`captureWarnings` would drop a warning that reaches no handler."""

    def emit(self, record: logging.LogRecord) -> None:
        if logging.lastResort and not any(map(is_console, logging.root.handlers)):
            logging.lastResort.handle(record)
