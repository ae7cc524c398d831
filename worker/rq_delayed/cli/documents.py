"""What `--json` prints."""

import json
from contextlib import suppress
from dataclasses import asdict, is_dataclass
from datetime import datetime
from typing import Any

import click

from rq_delayed.cli.times import show_time
from rq_delayed.model.words import with_moments


def local_time(time: datetime) -> str:
    with suppress(OverflowError, ValueError):  # in local time, `datetime.max` may be in the year 10000
        time = time.astimezone()
    return show_time(time)


def with_local_times(message: str, most: int = 0) -> str:
    return with_moments(message, local_time, most=most)


def print_json(document: object) -> None:
    click.echo(json.dumps(document, default=_as_json))


def _as_json(value: Any) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(
            value, dict_factory=lambda fields: {name: each for name, each in fields if name != "mark"}
        )
    return local_time(value)
