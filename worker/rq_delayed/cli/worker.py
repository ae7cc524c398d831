"""`rq-delayed worker`."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from rq import defaults

from rq_delayed.cli.options import (
    Seconds,
    Setup,
    duration,
    explained,
    option,
    service_options,
    with_logging,
    with_setup,
)
from rq_delayed.cli.sizes import Size
from rq_delayed.cli.timer import schedule_options, timer_maker
from rq_delayed.errors import SetupError
from rq_delayed.model.durations import parse_duration
from rq_delayed.model.queue_names import require_utf_8
from rq_delayed.store.session import Session
from rq_delayed.store.versions.records import MAX_TRIAL_FAILURES
from rq_delayed.timer.loop import Timer
from rq_delayed.worker.settings import MAX_PROCESSES, STOP_TIMEOUT_SECONDS, WorkerSettings
from rq_delayed.worker.supervisor.main import run_worker

POSITIVE = click.IntRange(1)


def _at_least_a_second(text: object) -> int:
    if not (seconds := math.ceil(parse_duration(str(text)).total_seconds())):
        raise ValueError("it must be at least 1s")
    return seconds


@click.command()
@click.argument("queues", nargs=-1)
@option(
    "--processes", "--num-workers", type=click.IntRange(1, MAX_PROCESSES), default=1, help="Job processes."
)
@option("--concurrency", type=click.IntRange(1, 10_000), default=1, help="Jobs at once in each process.")
@option("--with-timer", "--with-scheduler", "-s", is_flag=True, help="Run a timer for these queues too.")
@option("--burst", "-b", is_flag=True, help="Exit once the queues are empty.")
@option(
    "--grace-period",
    type=Seconds(0),
    callback=lambda _context, _option, seconds: math.inf if seconds is None else seconds,
    help="The whole time from SIGTERM to SIGKILL. Without it, running jobs take as long as they need.",
)
@option(
    "--on-interrupt",
    type=click.Choice(["requeue", "fail"], case_sensitive=False),
    default="requeue",
    help="What becomes of a job that runs out of grace or whose process dies. "
    "With fail, a stop or the end of the grace period also raises Interrupted in it first, as with --unwind.",
)
@option("--max-crashes", type=POSITIVE, default=3, help="Fail a job that has killed its process this often.")
@option(
    "--stop-timeout",
    type=Seconds(0),
    default=STOP_TIMEOUT_SECONDS,
    help="How long a timed-out or stopped job may clean up before its process is replaced. "
    "Without this flag, a job that has its own process gets 60 s after a timeout, as under RQ.",
)
@option(
    "--max-jobs-per-process",
    type=click.IntRange(0),
    help="Replace a process after this many jobs; 0 is never. The default is 1, a process for each job, "
    "but 0 with --concurrency above 1, a --lifespan or a SimpleWorker class.",
)
@option(
    "--unwind",
    is_flag=True,
    help="Raise Interrupted in a job that has its own process before killing it, so that `finally` runs.",
)
@option("--max-memory", type=Size(), help="Replace a process that has grown past this, such as 512Mi.")
@option("--app", metavar="COMMAND", help="The app's own worker command, such as 'manage.py rqworker'.")
@option(
    "--lifespan",
    multiple=True,
    metavar="MODULE:NAME",
    help="A context manager or an ASGI app, entered once in each job process; repeatable.",
)
@option("--preload", multiple=True, metavar="MODULE[:CALLABLE]", help="Import, and call, before forking.")
@option("--job-context", multiple=True, metavar="PATH", help="Returns a context manager to wrap each job in.")
@option("--worker-class", "-w", envvar="RQ_WORKER_CLASS", default="rq.Worker", help="RQ worker class.")
@option("--job-class", "-j", envvar="RQ_JOB_CLASS", help="RQ job class.")
@option("--queue-class", envvar="RQ_QUEUE_CLASS", help="RQ queue class.")
@option("--exception-handler", multiple=True, metavar="PATH", help="RQ exception handler; repeatable.")
@option(
    "--disable-default-exception-handler", "-d", is_flag=True, help="Keep failed jobs out of the registry."
)
@option("--disable-job-desc-logging", is_flag=True, help="Keep jobs' arguments out of the log.")
@option(
    "--keep-logs",
    type=click.Choice(["failed", "all", "none"]),
    default="failed",
    help="The attempts whose last 16 KiB of log records are kept with their job.",
)
@option("--name", "-n", help="The worker's name in RQ. Further processes get a suffix.")
@option(
    "--dequeue-strategy",
    "-ds",
    type=click.Choice(["default", "round_robin", "random"]),
    default="default",
    help="The order in which queues are tried. The default is the order given.",
)
@option(
    "--results-ttl",
    type=duration,
    default=defaults.DEFAULT_RESULT_TTL,
    help="Seconds to keep a result, for jobs that don't say; -1 is for ever.",
)
@option(
    "--failure-ttl",
    type=explained(_at_least_a_second),
    metavar="DURATION",
    help="How long to keep a failed job that sets no failure_ttl, such as 7d. RQ keeps it for a year.",
)
@option("--max-jobs", type=int, help="Exit after this many jobs. Needs --processes 1.")
@option("--max-idle-time", type=duration, help="Exit after this long without a job.")
@option(
    "--worker-ttl",
    type=duration,
    default=defaults.DEFAULT_WORKER_TTL,
    help="Seconds for which RQ lists a dead worker if no timer removes it.",
)
@option(
    "--maintenance-interval",
    type=duration,
    default=defaults.DEFAULT_MAINTENANCE_TASK_INTERVAL,
    help="Seconds between cleanings of RQ's registries.",
)
@option(
    "--job-monitoring-interval",
    type=duration,
    default=defaults.DEFAULT_JOB_MONITORING_INTERVAL,
    help="Seconds between the heartbeats of a running job.",
)
@option("--pid", metavar="FILE", help="Write the supervisor's id to this file.")
@option(
    "--code-version",
    envvar="RQ_DELAYED_VERSION",
    default="",
    help="Names the version of the app that this worker runs. Each attempt records it.",
)
@option(
    "--wait-for-code",
    type=explained(lambda text: parse_duration(str(text)).total_seconds()),
    default="0",
    metavar="DURATION",
    help="How long a job that can't be imported waits for a worker that can, such as 10m.",
)
@option(
    "--trial-failures",
    type=click.IntRange(0, MAX_TRIAL_FAILURES),
    default=0,
    help="Put the version on trial: over all its workers, admit this many attempts that run or have failed.",
)
@option(
    "--verdict-file",
    type=click.Path(path_type=Path),
    help="Ends the version's trial once it holds the word 'passed'.",
)
@option("--lasting-processes", is_flag=True, hidden=True)  # the operator sets these four
@option("--pool", default="", hidden=True)
@option("--pod", default="", hidden=True)
@option("--retire-file", type=click.Path(path_type=Path), hidden=True)
@schedule_options
@service_options
@with_setup
@with_logging
def worker(
    *,
    setup: Setup,
    queues: Sequence[str],
    name: str | None,
    schedules: Path | None,
    schedule_group: str | None,
    pid: str | None,
    **others: Any,
) -> None:
    """Run jobs from QUEUES, in order of priority (the queue "default" if none is named).

    On SIGTERM or Ctrl-C it claims nothing more, finishes its jobs, and exits 0. Jobs that outlast
    --grace-period, or a second Ctrl-C, go back to the front of their queues.
    """
    settings = WorkerSettings(
        given=_given(setup),
        redis=setup.redis,
        serializer=setup.serializer,
        queues=setup.queues(queues) or ["default"],
        name=name or setup.config.get("NAME"),
        **others,
    )
    require_utf_8(*settings.queues, settings.name)
    if problem := settings.problem():
        raise click.UsageError(problem)
    if schedules and not settings.with_timer:
        raise click.UsageError("--schedules needs --with-timer.")
    if pid:
        try:
            Path(pid).expanduser().write_text(str(os.getpid()))
        except OSError as error:
            raise SetupError(f"can't write --pid {pid}: {error.strerror}") from error

    def make_timer(loaded: WorkerSettings, session: Session) -> Timer:
        as_loaded = replace(setup, serializer=loaded.serializer)
        return timer_maker(as_loaded, loaded.queues, schedules=schedules, group=schedule_group)(session)

    run_worker(settings, make_timer)


def _given(setup: Setup) -> frozenset[str]:
    context = click.get_current_context()
    sources = (ParameterSource.COMMANDLINE, ParameterSource.ENVIRONMENT)
    given = {name for name in context.params if context.get_parameter_source(name) in sources}
    given |= {name for name in ("queues", "name") if setup.config.get(name.upper())}
    in_config = any(name.startswith(("REDIS_", "SENTINEL")) for name in setup.config)
    if setup.redis.url or setup.redis.sentinels or in_config:
        given.add("redis")
    return frozenset(given)
