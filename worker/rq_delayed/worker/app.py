"""Loads the user's app, once, before any job process is forked."""

import logging
import os
import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import rq
from rq.timeouts import BaseDeathPenalty

from rq_delayed.loading import blame, import_attribute, load_serializer
from rq_delayed.logs import reenable_our_loggers
from rq_delayed.outages import Trouble
from rq_delayed.rq_adapter.host import Host
from rq_delayed.rq_adapter.jobs import Decorator
from rq_delayed.store.session import Session
from rq_delayed.worker.lifespan import Lifespan, load_lifespan
from rq_delayed.worker.settings import WorkerSettings

log = logging.getLogger(__name__)

# Jobs get the long timeout that `rq worker` gives them, for their own blocking commands.
APP_REDIS_TIMEOUT_SECONDS = 415

JobContext = Callable[[], AbstractContextManager[object]]


@dataclass(frozen=True, kw_only=True)
class App:
    changes: Mapping[str, Any]  # what the app itself has decided of the worker's settings
    session: Session
    host: Host
    lifespans: Sequence[Lifespan]
    framework_contexts: Sequence[JobContext]  # around the job, and around its recording
    job_contexts: Sequence[JobContext]  # around its function, and around each callback and handler
    around_coroutine: Callable[[Awaitable[object]], Awaitable[object]] | None


def entered(contexts: Sequence[JobContext]) -> AbstractContextManager[object]:
    return _entered(contexts) if contexts else nullcontext()


@contextmanager
def _entered(contexts: Sequence[JobContext]) -> Iterator[None]:
    with ExitStack() as stack:
        for context in contexts:
            stack.enter_context(context())
        yield


def load_app(
    settings: WorkerSettings,
    trouble: Trouble,
    time_limit: type[BaseDeathPenalty],
    serve: Callable[[App], None],
) -> None:
    """Calls `serve` with the loaded app."""
    serve(_load(settings, trouble, time_limit))


def _load(settings: WorkerSettings, trouble: Trouble, time_limit: type[BaseDeathPenalty]) -> App:
    app_redis = settings.redis.connect(timeout=APP_REDIS_TIMEOUT_SECONDS)
    session = Session(settings.redis.connect(), trouble, app_redis=app_redis)
    framework_contexts: list[JobContext] = []
    job_contexts: list[JobContext] = []
    around_coroutine = None
    if uses_django := bool(os.environ.get("DJANGO_SETTINGS_MODULE")):
        with blame("DJANGO_SETTINGS_MODULE", os.environ["DJANGO_SETTINGS_MODULE"]):
            from rq_delayed.worker import django_app

            django_app.set_up()
        framework_contexts.append(django_app.fresh_connections)
        around_coroutine = django_app.with_fresh_connections

    for path in settings.preload:
        with blame("--preload", path):
            loaded = import_attribute(path)
            if ":" in path:
                loaded()
    lifespans = [load_lifespan(path) for path in settings.lifespan]
    for path in settings.job_context:
        with blame("--job-context", path):
            job_contexts.append(_require_callable(import_attribute(path)))
    host = _build_host(settings, session, time_limit, _entered(job_contexts) if job_contexts else None)
    # Under `rq worker`, the tags and the user that a job sets end with its process.
    if isolation_scope := getattr(sys.modules.get("sentry_sdk"), "isolation_scope", None):
        framework_contexts.append(isolation_scope)

    if uses_django:
        django_app.close_connections()  # job processes must not share them
    reenable_our_loggers()
    overrides = host.overrides
    if overrides.why_perform_job:
        log.info("Every job runs inside RQ's perform_job, because %s", overrides.why_perform_job)
    if overrides.why_fenced:
        log.info("RQ's own code writes outcomes, which is slower, because %s", overrides.why_fenced)
    if overrides.never_called:
        names = ", ".join(overrides.never_called)
        log.warning("%s overrides methods that rq-delayed never calls: %s", settings.worker_class, names)
    return App(
        changes={},
        session=session,
        host=host,
        lifespans=lifespans,
        framework_contexts=framework_contexts,
        job_contexts=job_contexts,
        around_coroutine=around_coroutine,
    )


def flush_error_trackers() -> None:
    """A job process skips the exit handlers that it inherited from the app, and so Sentry's too."""
    if sentry := sys.modules.get("sentry_sdk"):
        sentry.flush()


def _build_host(
    settings: WorkerSettings,
    session: Session,
    time_limit: type[BaseDeathPenalty],
    in_job_context: Decorator | None,
) -> Host:
    handlers = []
    for path in settings.exception_handler:
        with blame("--exception-handler", path):
            handler = _require_callable(import_attribute(path))
        handlers.append(in_job_context(handler) if in_job_context else handler)
    load_serializer(settings.serializer)
    worker_class = _import_class("--worker-class", settings.worker_class, rq.worker.BaseWorker)
    job_class = _import_class("--job-class", settings.job_class, rq.job.Job)
    queue_class = _import_class("--queue-class", settings.queue_class, rq.Queue)
    with blame("--worker-class", settings.worker_class):
        return Host(
            queues=settings.queues,
            session=session,
            worker_class=worker_class,
            job_class=job_class,
            queue_class=queue_class,
            death_penalty_class=time_limit,
            in_job_context=in_job_context,
            serializer=settings.serializer,
            exception_handlers=handlers or None,
            disable_default_exception_handler=settings.disable_default_exception_handler,
            log_job_description=not settings.disable_job_desc_logging,
            default_result_ttl=settings.results_ttl,
            maintenance_interval=settings.maintenance_interval,
            worker_ttl=settings.worker_ttl,
            job_monitoring_interval=settings.job_monitoring_interval,
        )


def _import_class(flag: str, path: str | None, base: type) -> Any:
    if path is None:
        return None
    with blame(flag, path):
        found = import_attribute(path)
        if not (isinstance(found, type) and issubclass(found, base)):
            raise TypeError(f"it is not a subclass of RQ's {base.__name__}")
    return found


def _require_callable(found: Any) -> Any:
    if not callable(found):
        raise TypeError("it is not callable")
    return found
