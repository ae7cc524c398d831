"""Options that several commands share."""

import functools
import logging
import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from redis import Redis, RedisError

from rq_delayed.connection.clients import Address, RedisSettings
from rq_delayed.errors import SetupError
from rq_delayed.logs.outages import Trouble
from rq_delayed.logs.setup import DEFAULT_FORMAT, DEFAULT_LEVEL, LogSettings
from rq_delayed.model.durations import parse_duration
from rq_delayed.model.queue_names import doubt_about_queue
from rq_delayed.rq_adapter.versions import check_key_prefix
from rq_delayed.store.errors import describe
from rq_delayed.store.session import Session
from rq_delayed.system.loading import blame, import_attribute
from rq_delayed.worker.patches.loggers import set_up_logging

log = logging.getLogger(__name__)

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def option(*names: str, **attributes: Any) -> Decorator:
    """An option that the variable RQ_DELAYED_<NAME> sets too, unless RQ has its own variable for it."""
    attributes.setdefault("envvar", "RQ_DELAYED_" + names[0].removeprefix("--").replace("-", "_").upper())
    return click.option(*names, show_default=True, **attributes)


def options(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda result, add: add(result), reversed(decorators), command)


def duration(value: Any) -> float:
    """An option's `type` for any number of seconds, even below 0."""
    try:
        seconds = float(value)
    except ValueError:
        seconds = explained(parse_duration)(value).total_seconds()
    if not math.isfinite(seconds):
        raise click.BadParameter(f"{value} is not a number of seconds.")
    return seconds


class Seconds(click.FloatRange):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        return float(super().convert(duration(value), param, ctx))


def explained(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """For an option's `type`. Older versions of click would drop the message of a ValueError."""

    @functools.wraps(parse)
    def convert(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return convert


@explained
def _address(text: str) -> Address:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise ValueError(f"{text!r} is not HOST:PORT.")
    return host.strip("[]"), int(port)


@dataclass(frozen=True)
class Setup:
    """What the shared options come to."""

    redis: RedisSettings
    config: Mapping[str, Any]
    serializer: str | None

    def queues(self, named: Sequence[str]) -> list[str]:
        configured = self.config.get("QUEUES", ())
        if isinstance(configured, str) or not isinstance(configured, Iterable):
            configured = [configured]
        queues = list(named or configured)
        if not all(isinstance(name, str) for name in queues):
            raise SetupError("QUEUES in --config must be a list of names, each in quotes")
        queues = list(dict.fromkeys(queues))
        if not all(queues):
            raise SetupError("a queue's name is empty")
        for doubt in filter(None, map(doubt_about_queue, queues)):
            log.warning("%s", doubt)
        return queues


_redis_options = options(
    option(
        "--url",
        "-u",
        envvar="RQ_REDIS_URL",
        help="The URL of Redis. Without it, the settings in --config are used, or else localhost.",
    ),
    option(
        "--config",
        "-c",
        envvar="RQ_CONFIG",
        help="The name of a Python module with RQ's settings, as for `rq worker`.",
    ),
    option(
        "--redis-password",
        help="The password of Redis, if the URL has none. Prefer the variable RQ_DELAYED_REDIS_PASSWORD, "
        "because ps shows flags.",
    ),
    option(
        "--redis-ca-file",
        type=click.Path(exists=True, dir_okay=False),
        help="The PEM certificate of the private CA that signed Redis's certificate.",
    ),
    option(
        "--sentinel",
        envvar="RQ_DELAYED_SENTINELS",
        type=_address,
        metavar="HOST:PORT",
        multiple=True,
        help="Find Redis through this Sentinel. Repeat the flag for each one. --url then gives only the "
        "user, the database and whether to use TLS.",
    ),
    option("--sentinel-master", default="mymaster", help="The name that the Sentinels know Redis by."),
    option("--sentinel-password", help="The Sentinels' own password."),
    option(
        "--connection-class",
        envvar="RQ_CONNECTION_CLASS",
        default="redis.Redis",
        help="The dotted path of the class of the Redis client.",
    ),
    option(
        "--path",
        "-P",
        multiple=True,
        default=["."],
        help="Add this folder to Python's import path. You can repeat this flag.",
    ),
    option(
        "--serializer",
        "-S",
        help="How jobs are serialized: pickle, which is the default, json, or a dotted path.",
    ),
)


def with_setup(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options that say where Redis and the app are, and passes them on as `setup`."""

    @functools.wraps(command)
    def run(
        *,
        url: str | None,
        config: str | None,
        redis_password: str | None,
        redis_ca_file: str | None,
        sentinel: Sequence[Address],
        sentinel_master: str,
        sentinel_password: str | None,
        connection_class: str,
        path: Sequence[str],
        serializer: str | None,
        **others: Any,
    ) -> Any:
        check_key_prefix()
        sys.path.extend(map(os.path.abspath, path))  # a job may change the directory
        rq_config = _load("--config", config, _read_config) if config else None
        redis = RedisSettings(
            url=url,
            rq_config=rq_config,
            password=redis_password,
            ca_file=redis_ca_file and str(Path(redis_ca_file).absolute()),
            sentinels=sentinel,
            sentinel_master=sentinel_master,
            sentinel_password=sentinel_password,
            client_class=_load("--connection-class", connection_class, _client_class),
        )
        return command(setup=Setup(redis, rq_config or {}, serializer), **others)

    return _redis_options(run)


def with_session(command: Callable[..., Any]) -> Callable[..., Any]:
    """For a command that a person waits for: it gets a `session`, and ends at once if Redis fails."""

    @functools.wraps(command)
    def run(*, setup: Setup, **others: Any) -> Any:
        try:
            return command(setup=setup, session=Session(setup.redis.connect(), Trouble()), **others)
        except RedisError as error:
            raise SetupError(f"can't use Redis: {describe(error)}") from error

    return with_setup(run)


def _load(flag: str, path: str, load: Callable[[str], Any]) -> Any:
    with blame(flag, path):
        return load(path)


def _client_class(path: str) -> Any:
    """A class, or a function that RQ calls in its place."""
    found = import_attribute(path)
    if not (issubclass(found, Redis) if isinstance(found, type) else callable(found)):
        raise SetupError(
            f"--connection-class {path} is not redis.Redis or a subclass of it, "
            "which serves for coroutine jobs, Sentinel and Redis Cluster too"
        )
    return found


class _Level(click.Choice):  # type: ignore[type-arg]  # not generic in the oldest click
    """The usual ones, for a shell's completion. Any is checked later, since --config may add some."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value)


_log_options = options(
    option(
        "--logging_level",
        "--logging-level",  # as `rq worker-pool` writes it
        "--log-level",
        "-l",
        envvar="RQ_DELAYED_LOG_LEVEL",
        metavar="LEVEL",
        type=_Level(["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"], case_sensitive=False),
        default=DEFAULT_LEVEL,
        help="The log level: DEBUG, INFO, WARNING, ERROR or CRITICAL. INFO logs two lines for each job.",
    ),
    click.option("--verbose", "-v", is_flag=True, help="Log at the level DEBUG."),
    click.option("--quiet", "-q", is_flag=True, help="Log only warnings and errors."),
    option("--log-json", is_flag=True, help="Log one JSON object a line, without jobs' arguments."),
    option(
        "--log-format",
        default=DEFAULT_FORMAT,
        help="The format of a log line, as for Python's logging module.",
    ),
    option(
        "--date-format",
        help="The format of the time in a log line, as for strftime. The default is ISO 8601, with the zone.",
    ),
)


def with_logging(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the log's options, and sets it up. Goes below `with_setup`."""

    @functools.wraps(command)
    def run(
        *,
        setup: Setup,
        logging_level: str,
        verbose: bool,
        quiet: bool,
        log_json: bool,
        log_format: str,
        date_format: str | None,
        **others: Any,
    ) -> Any:
        if verbose and quiet:
            raise click.UsageError("--verbose and --quiet can't go together.")
        if logging_level.upper() not in (levels := logging.getLevelNamesMapping()):  # --config may add some
            raise click.UsageError(
                f"--log-level {logging_level!r} is no log level: give one of {', '.join(levels)}."
            )
        settings = LogSettings(
            level="DEBUG" if verbose else "WARNING" if quiet else logging_level.upper(),
            as_json=log_json,
            line_format=log_format,
            date_format=date_format,
            dict_config=setup.config.get("DICT_CONFIG"),
        )
        set_up_logging(settings)
        if log_json and "disable_job_desc_logging" in others:
            others["disable_job_desc_logging"] = True
        return command(setup=setup, **others)

    return _log_options(run)


service_options = options(
    option(
        "--port",
        type=click.IntRange(1, 65535),
        help="Answer health probes over HTTP on this port. A timer also serves /metrics and /load there.",
    ),
    option("--resource", default="", hidden=True),  # the DelayedQueue that this belongs to
)


def _read_config(module: str) -> dict[str, Any]:
    from rq.cli.helpers import read_config_file  # only now: RQ's whole command line comes with it

    settings: dict[str, Any] = read_config_file(module)
    return settings
