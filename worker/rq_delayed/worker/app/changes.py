"""What an app's worker object, and its call of `work()`, decide of our settings."""

import logging
import pickle
import re
from inspect import ismodule
from typing import Any

from rq.worker import BaseWorker

from rq_delayed.errors import SetupError
from rq_delayed.rq_adapter.versions import SERIALIZER_ALIASES
from rq_delayed.system.loading import blame, import_attribute, load_serializer
from rq_delayed.worker.app.connection import settings_of
from rq_delayed.worker.patches.interception import WorkCall
from rq_delayed.worker.settings import LEAST, MAX_PROCESSES, WorkerSettings

log = logging.getLogger(__name__)

_STRATEGIES = ("default", "round_robin", "random")


def changes_by(call: WorkCall, settings: WorkerSettings) -> dict[str, Any]:
    """A flag that was given wins, except over what the app's code relies on: there the two must agree."""
    worker, arguments = call.worker, call.arguments
    strategy = arguments.get("dequeue_strategy")
    theirs = {
        "queues": list(dict.fromkeys(queue.name for queue in worker.queues)),
        "serializer": _serializer_name(worker.serializer),
        "redis": None if "redis" in settings.given else settings_of(worker.connection, settings.redis),
        "name": None if re.fullmatch("[0-9a-f]{32}", worker.name) else worker.name,  # RQ's random one
        "processes": call.pool_size,
        "burst": bool(arguments.get("burst")),
        "with_timer": bool(arguments.get("with_scheduler")),
        "max_jobs": arguments.get("max_jobs"),
        "max_idle_time": arguments.get("max_idle_time"),
        "dequeue_strategy": getattr(strategy, "value", strategy),
        "results_ttl": worker.default_result_ttl,
        "worker_ttl": worker.worker_ttl,
        "maintenance_interval": worker.maintenance_interval,
        "job_monitoring_interval": worker.job_monitoring_interval,
        "disable_default_exception_handler": bool(worker.disable_default_exception_handler),
        "disable_job_desc_logging": settings.disable_job_desc_logging or not worker.log_job_description,
    }
    _check_agreement(worker, theirs, settings)
    if "processes" in settings.given and call.pool_size not in (None, settings.processes):
        log.warning(
            "The app's pool has %s workers, but --processes is %d", call.pool_size, settings.processes
        )
    changes = {
        name: value for name, value in theirs.items() if value is not None and name not in settings.given
    }
    _check_values(changes)
    return changes


def adopt_log_level(call: WorkCall, settings: WorkerSettings, level_before: int) -> None:
    """`work()`'s level is for the lines about jobs, which are ours now."""
    if (level := call.arguments.get("logging_level")) is None:
        return
    # Commands also set it on RQ's logger, whose lines would then repeat ours.
    logging.getLogger("rq.worker").setLevel(level_before)
    if not settings.given & {"logging_level", "verbose", "quiet"}:
        with blame("the app's logging_level", str(level)):
            logging.getLogger("rq_delayed.job").setLevel(level.upper() if isinstance(level, str) else level)


def _check_agreement(worker: BaseWorker, theirs: dict[str, Any], settings: WorkerSettings) -> None:
    def differ(what: str, value: object, field: str, ours: object) -> SetupError:
        return SetupError(
            f"the app's worker has the {what} {value}, but {field} gives {ours}: make them the same"
        )

    if "queues" in settings.given and theirs["queues"] != list(settings.queues):
        raise differ("queues", theirs["queues"], "QUEUES (a pool's queues)", list(settings.queues))
    if "serializer" in settings.given:
        ours = _serializer_name(load_serializer(settings.serializer))
        if theirs["serializer"] != ours:
            raise differ("serializer", theirs["serializer"], "--serializer (spec.serializer)", ours)
    classes = {"worker_class": type(worker), "job_class": worker.job_class, "queue_class": worker.queue_class}
    for name in sorted(classes.keys() & settings.given):
        flag, path = f"--{name.replace('_', '-')}", getattr(settings, name)
        with blame(flag, path):
            if not issubclass(classes[name], import_attribute(path)):
                raise differ(name.replace("_", " "), _path_of(classes[name]), flag, path)


def _check_values(changes: dict[str, Any]) -> None:
    if changes.get("queues") == []:
        raise SetupError("the app's worker has no queues")
    for name in (*LEAST, "max_idle_time", "processes"):
        value = changes.get(name, 1)
        if not isinstance(value, int | float) or value != value:  # the second is NaN
            raise SetupError(f"the app's worker has {name}={value!r}, which must be a number")
    if changes.get("processes", 1) > MAX_PROCESSES:
        raise SetupError(
            f"the app's pool has {changes['processes']} workers, and the limit is {MAX_PROCESSES}"
        )
    if (strategy := changes.get("dequeue_strategy", "default")) not in _STRATEGIES:
        raise SetupError(
            f"the app's worker has dequeue_strategy={strategy!r}, which is none of {_STRATEGIES}"
        )


def _serializer_name(serializer: Any) -> str:
    if serializer is pickle:
        return "pickle"
    if ismodule(serializer):
        return serializer.__name__
    cls: object = serializer if isinstance(serializer, type) else type(serializer)
    return next((alias for alias, known in SERIALIZER_ALIASES.items() if known is cls), _path_of(cls))


def _path_of(cls: Any) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"
