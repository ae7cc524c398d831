"""The operator's log. In JSON it has the same fields as a worker's."""

import logging

from pythonjsonlogger.json import JsonFormatter

from rq_delayed_protocol.log_times import ZonedFormatter


def set_up(*, verbose: bool, as_json: bool) -> None:
    handler = logging.StreamHandler()
    if as_json:
        renamed = {"levelname": "level", "name": "logger", "exc_info": "exception"}
        formatter = JsonFormatter(
            "%(levelname)s %(name)s %(message)s", rename_fields=renamed, timestamp="time"
        )
        handler.setFormatter(formatter)
    else:
        handler.setFormatter(ZonedFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("rq_delayed_operator").setLevel(logging.DEBUG if verbose else logging.INFO)
