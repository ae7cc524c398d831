"""Gathers the app's classes, serializer and handlers, from flags or from its worker object, into a `Host`."""

from typing import Any

from rq import Queue
from rq.job import Job
from rq.serializers import Serializer
from rq.timeouts import BaseDeathPenalty
from rq.worker import BaseWorker

from rq_delayed.rq_adapter import versions
from rq_delayed.rq_adapter.host import Host, exception_handlers_of
from rq_delayed.rq_adapter.jobs import Decorator
from rq_delayed.store.session import Session
from rq_delayed.system.loading import blame, import_attribute, load_serializer
from rq_delayed.worker.app.synchronous import require_plain_function, require_plain_methods
from rq_delayed.worker.settings import WorkerSettings

_BASES: dict[str, type] = {
    "worker_class": versions.PerformingWorker,
    "job_class": Job,
    "queue_class": Queue,
    "serializer": Serializer,
}


def build_host(
    settings: WorkerSettings,
    session: Session,
    time_limit: type[BaseDeathPenalty],
    in_job_context: Decorator | None,
    built: BaseWorker | None,
) -> Host:
    handlers = exception_handlers_of(built) if built else []
    for handler in handlers:
        with blame("the app's exception handler", getattr(handler, "__name__", type(handler).__name__)):
            require_plain_function(handler)
    from_app = handlers[:]
    for path in settings.exception_handler:
        with blame("--exception-handler", path):
            if (handler := require_plain_function(import_attribute(path))) not in from_app:
                handlers.append(handler)
    classes = _classes_of(built) if built else _classes_named_in(settings)
    with blame(
        *(("the app's worker", type(built).__name__) if built else ("--worker-class", settings.worker_class))
    ):
        return Host(
            **classes,
            built=built,
            queues=settings.queues,
            session=session,
            death_penalty_class=time_limit,
            in_job_context=in_job_context,
            exception_handlers=[*map(in_job_context, handlers)] if in_job_context else handlers or None,
            disable_default_exception_handler=settings.disable_default_exception_handler,
            log_job_description=not settings.disable_job_desc_logging,
            default_failure_ttl=settings.failure_ttl,
            default_result_ttl=settings.results_ttl,
            maintenance_interval=settings.maintenance_interval,
            worker_ttl=settings.worker_ttl,
            job_monitoring_interval=settings.job_monitoring_interval,
        )


def _classes_of(worker: BaseWorker) -> dict[str, Any]:
    classes = {"worker_class": type(worker)} | {
        name: getattr(worker, name) for name in _BASES if name != "worker_class"
    }
    for name, found in classes.items():
        with blame(f"the app's {name.replace('_', ' ')}", getattr(found, "__name__", type(found).__name__)):
            require_plain_methods(found, _BASES[name])
    return classes


def _classes_named_in(settings: WorkerSettings) -> dict[str, Any]:
    with blame("--serializer", settings.serializer):
        require_plain_methods(load_serializer(settings.serializer), Serializer)
    classes: dict[str, Any] = {"serializer": versions.serializer_for_rq(settings.serializer)}
    for name in ("worker_class", "job_class", "queue_class"):
        path, base = getattr(settings, name), _BASES[name]
        with blame(f"--{name.replace('_', '-')}", path):
            found = classes[name] = None if path is None else import_attribute(path)
            if path is not None and not (isinstance(found, type) and issubclass(found, base)):
                raise TypeError(f"it is not a subclass of RQ's {base.__name__}")
            require_plain_methods(found, base)
    return classes
