"""Loads the user's app, once, before any job process is forked."""

import logging
import os
import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from rq.timeouts import BaseDeathPenalty

from rq_delayed.connection.clients import RedisSettings
from rq_delayed.errors import SetupError
from rq_delayed.logs.outages import Trouble
from rq_delayed.rq_adapter.host import Host
from rq_delayed.store.session import Session
from rq_delayed.system.loading import blame, import_attribute
from rq_delayed.worker.app.changes import adopt_log_level, changes_by
from rq_delayed.worker.app.classes import build_host
from rq_delayed.worker.app.command import parse_command
from rq_delayed.worker.app.connection import check_same_redis, wait_for_redis
from rq_delayed.worker.app.fork_hazards import open_sockets, warn_of_connections, warn_of_threads
from rq_delayed.worker.app.synchronous import call_preload, require_job_context
from rq_delayed.worker.app.until_work import run_until_work
from rq_delayed.worker.lifespan import Lifespan, load_lifespan
from rq_delayed.worker.patches import rq_globals
from rq_delayed.worker.patches.interception import WorkCall
from rq_delayed.worker.patches.loggers import follow_the_app
from rq_delayed.worker.settings import WorkerSettings

log = logging.getLogger(__name__)

# Jobs get the long timeout that `rq worker` gives them, for their own blocking commands.
APP_REDIS_TIMEOUT_SECONDS = 415

JobContext = Callable[[], AbstractContextManager[object]]


@dataclass(frozen=True, kw_only=True)
class App:
    session: Session
    host: Host
    changes: Mapping[str, Any] = field(default_factory=dict)  # to the worker's settings, by the app itself
    is_pool: bool = False  # its command has started RQ's `WorkerPool`
    lifespans: Sequence[Lifespan] = ()
    framework_contexts: Sequence[JobContext] = ()  # around the job, and around its recording
    job_contexts: Sequence[JobContext] = ()  # around its function, and around each callback and handler
    around_coroutine: Callable[[Awaitable[object]], Awaitable[object]] | None = None
    is_traced: bool = True  # if it has set up OpenTelemetry


_NO_CONTEXT = nullcontext()


def entered(contexts: Sequence[JobContext]) -> AbstractContextManager[object]:
    return _entered(contexts) if contexts else _NO_CONTEXT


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
    give_up: Callable[[SetupError], NoReturn],
) -> None:
    """Calls `serve` with the loaded app, or else `give_up`. With `--app`, that is inside its `work()`."""
    inherited, rqs_log_level = open_sockets(), logging.getLogger("rq.worker").level

    def connect(redis: RedisSettings) -> Session:
        return Session(redis.connect(), trouble, app_redis=redis.connect(timeout=APP_REDIS_TIMEOUT_SECONDS))

    def finish(app: App) -> None:
        warn_of_connections(inherited)
        warn_of_threads()
        serve(app)

    def on_work(call: WorkCall) -> None:
        changes = changes_by(call, settings)
        adopt_log_level(call, settings, rqs_log_level)
        # A pool replaces each worker that has done this many jobs, and goes on.
        jobs_each = changes.pop("max_jobs", 0) if call.pool_size else 0
        changed = replace(settings, **changes)
        if problem := changed.problem():
            raise SetupError(f"with what the app's command sets: {problem}")
        if session:
            check_same_redis(call.worker.connection, session)
        # A copy, since settings that have connected can't be sent to the supervisor.
        connected = session or connect(replace(changed.redis))
        app = _load(changed, connected, time_limit, call)
        changes |= app.changes
        if settings.max_jobs_per_process is None:
            changes["max_jobs_per_process"] = changes["max_jobs_per_process"] or jobs_each
        finish(replace(app, changes=changes, is_pool=bool(call.pool_size)))

    try:
        if settings.app is None:
            finish(_load(settings, connect(settings.redis), time_limit, None))
        else:
            command = parse_command(settings.app)
            session = connect(settings.redis) if "redis" in settings.given else None
            if session and not settings.burst:
                wait_for_redis(session)
            run_until_work(command, on_work, give_up)
    except SetupError as error:
        give_up(error)


def _load(
    settings: WorkerSettings, session: Session, time_limit: type[BaseDeathPenalty], call: WorkCall | None
) -> App:
    built = call.worker if call else None
    framework_contexts: list[JobContext] = []
    job_contexts: list[JobContext] = []
    around_coroutine = None
    if module := os.environ.get("DJANGO_SETTINGS_MODULE"):
        with blame("DJANGO_SETTINGS_MODULE", module):
            from rq_delayed.worker.app import django_app

            django_app.set_up()
    if built and "flask" in sys.modules:
        from rq_delayed.worker.app import flask_app

        job_contexts += filter(None, [flask_app.context_for_each_job()])

    for path in settings.preload:
        with blame("--preload", path):
            loaded = import_attribute(path)
            if ":" in path:
                call_preload(loaded)
    lifespans = [load_lifespan(path) for path in settings.lifespan]
    for path in settings.job_context:
        with blame("--job-context", path):
            job_contexts.append(require_job_context(import_attribute(path)))
    host = build_host(settings, session, time_limit, _entered(job_contexts) if job_contexts else None, built)
    jobs_per_process = settings.jobs_per_process(has_simple_worker=not host.methods.forks)
    host.methods.check(built, has_process_per_job=jobs_per_process == 1)
    rq_globals.install(host)
    with blame("the worker class's", "bootstrap"):
        host.bootstrap(call.arguments if call else {})

    if (django_apps := sys.modules.get("django.apps")) and django_apps.apps.ready:
        from rq_delayed.worker.app import django_app

        framework_contexts.append(django_app.fresh_connections)
        around_coroutine = django_app.with_fresh_connections
        django_app.close_before_fork()
    # Under `rq worker`, the tags and the user that a job sets end with its process.
    if (sentry := sys.modules.get("sentry_sdk")) and hasattr(sentry, "isolation_scope"):
        framework_contexts.append(sentry.isolation_scope)
        # Each job copies these two. Made only on first use, they would be made anew for each job.
        sentry.Scope.get_isolation_scope()
        sentry.Scope.get_current_scope()

    follow_the_app()
    overrides = host.overrides
    if overrides.why_perform_job:
        log.info("Every job runs inside RQ's perform_job, because %s", overrides.why_perform_job)
    if overrides.why_fenced:
        log.info("RQ's own code writes outcomes, which is slower, because %s", overrides.why_fenced)
    return App(
        changes={"max_jobs_per_process": jobs_per_process},
        session=session,
        host=host,
        lifespans=lifespans,
        framework_contexts=framework_contexts,
        job_contexts=job_contexts,
        around_coroutine=around_coroutine,
    )
