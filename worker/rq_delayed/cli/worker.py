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
    "--processes",
    "--num-workers",
    type=click.IntRange(1, MAX_PROCESSES),
    default=1,
    help="Run jobs in this many processes. Use more for jobs that keep a core busy.",
)
@option(
    "--concurrency",
    type=click.IntRange(1, 10_000),
    default=1,
    help="Run this many jobs at once in each process. Above 1, functions run in threads and coroutines "
    "on one event loop, and processes are reused from job to job.",
)
@option(
    "--with-timer",
    "--with-scheduler",
    "-s",
    is_flag=True,
    help="Also run a timer, which moves these queues' delayed jobs to them when they are due.",
)
@option(
    "--burst",
    "-b",
    is_flag=True,
    help="Exit once the queues are empty. With --with-timer, delayed jobs that are already due run too. "
    "The jobs of a worker that died less than 8 s ago are left, and logged.",
)
@option(
    "--grace-period",
    type=Seconds(0),
    callback=lambda _context, _option, seconds: math.inf if seconds is None else seconds,
    help="The time that your platform allows between SIGTERM and SIGKILL, such as 300 or 5m. Jobs that "
    "are still running near its end go back to their queues. Without it, running jobs take as long "
    "as they need.",
)
@option(
    "--on-interrupt",
    type=click.Choice(["requeue", "fail"], case_sensitive=False),
    default="requeue",
    help="What happens to a job that outlasts the grace period, or whose process dies: requeue runs it "
    "again, and fail is for jobs that must not run twice. fail also has the effect of --unwind.",
)
@option(
    "--max-crashes",
    type=POSITIVE,
    default=3,
    help="Fail a job once it has killed its process this many times.",
)
@option(
    "--stop-timeout",
    type=Seconds(0),
    default=STOP_TIMEOUT_SECONDS,
    help="How long a job may clean up after a timeout or a stop command, before its process is killed. "
    "Without this flag, a job that has its own process gets 60 s after a timeout, as under RQ.",
)
@option(
    "--max-jobs-per-process",
    type=click.IntRange(0),
    help="Replace a process after this many jobs, or never with 0. The default is 1, which gives each "
    "job its own process. It is 0 with --concurrency above 1, a --lifespan or a SimpleWorker "
    "class.",
)
@option(
    "--unwind",
    is_flag=True,
    help="At a stop command or the end of the grace period, raise Interrupted in a job that has its own "
    "process before killing it, so that its `finally` blocks run.",
)
@option(
    "--max-memory",
    type=Size(),
    help="Replace a reused process once it has grown past this size, such as 512Mi.",
)
@option(
    "--app",
    metavar="COMMAND",
    help="The command with which your app starts its RQ worker, such as 'manage.py rqworker'. "
    "rq-delayed uses it to set your app up, and then runs the jobs itself.",
)
@option(
    "--lifespan",
    multiple=True,
    metavar="MODULE:NAME",
    help="A context manager or an ASGI app that each job process enters when it starts, and leaves when "
    "it ends. You can repeat this flag.",
)
@option(
    "--preload",
    multiple=True,
    metavar="MODULE[:CALLABLE]",
    help="Import this module, and call CALLABLE if you name one, before job processes are forked. You "
    "can repeat this flag.",
)
@option(
    "--job-context",
    multiple=True,
    metavar="PATH",
    help="The import path of a function that returns a context manager, inside which each job runs. You "
    "can repeat this flag.",
)
@option(
    "--worker-class",
    "-w",
    envvar="RQ_WORKER_CLASS",
    default="rq.Worker",
    help="The dotted path of your subclass of RQ's Worker.",
)
@option("--job-class", "-j", envvar="RQ_JOB_CLASS", help="The dotted path of your subclass of RQ's Job.")
@option("--queue-class", envvar="RQ_QUEUE_CLASS", help="The dotted path of your subclass of RQ's Queue.")
@option(
    "--exception-handler",
    multiple=True,
    metavar="PATH",
    help="The dotted path of an RQ exception handler. You can repeat this flag.",
)
@option(
    "--disable-default-exception-handler",
    "-d",
    is_flag=True,
    help="Keep failed jobs out of RQ's registry of failed jobs.",
)
@option("--disable-job-desc-logging", is_flag=True, help="Keep jobs' arguments out of the log.")
@option(
    "--keep-logs",
    type=click.Choice(["failed", "all", "none"]),
    default="failed",
    help="Which attempts have the last 16 KiB of their log records kept with the job.",
)
@option(
    "--name", "-n", help="The worker's name in RQ. If there are several processes, the others get a suffix."
)
@option(
    "--dequeue-strategy",
    "-ds",
    type=click.Choice(["default", "round_robin", "random"]),
    default="default",
    help="The order in which the queues are tried. By default it is the order in which you name them.",
)
@option(
    "--results-ttl",
    type=duration,
    default=defaults.DEFAULT_RESULT_TTL,
    help="How long to keep the result of a job that sets no result_ttl. -1 keeps it for ever.",
)
@option(
    "--failure-ttl",
    type=explained(_at_least_a_second),
    metavar="DURATION",
    help="How long to keep a failed job that sets no failure_ttl, such as 7d. The default is a year, as "
    "in RQ.",
)
@option("--max-jobs", type=int, help="Exit after this many jobs. This needs --processes 1.")
@option("--max-idle-time", type=duration, help="Exit after this long without a job.")
@option(
    "--worker-ttl",
    type=duration,
    default=defaults.DEFAULT_WORKER_TTL,
    help="How long RQ goes on listing a dead worker, if no timer removes it.",
)
@option(
    "--maintenance-interval",
    type=duration,
    default=defaults.DEFAULT_MAINTENANCE_TASK_INTERVAL,
    help="The time between two cleanings of RQ's registries.",
)
@option(
    "--job-monitoring-interval",
    type=duration,
    default=defaults.DEFAULT_JOB_MONITORING_INTERVAL,
    help="The time between two heartbeats of a running job.",
)
@option("--pid", metavar="FILE", help="Write the id of the worker's main process to this file.")
@option(
    "--code-version",
    envvar="RQ_DELAYED_VERSION",
    default="",
    help="A name for the version of your app that this worker runs. Each attempt records it, so that "
    "you can filter jobs by it.",
)
@option(
    "--wait-for-code",
    type=explained(lambda text: parse_duration(str(text)).total_seconds()),
    default="0",
    metavar="DURATION",
    help="How long a job whose function can't be imported waits for a worker that can import it, such "
    "as 10m. With 0, it fails at once.",
)
@option(
    "--trial-failures",
    type=click.IntRange(0, MAX_TRIAL_FAILURES),
    default=0,
    help="Limit the harm that a broken --code-version can do: its workers take almost no jobs while this "
    "many of their attempts are running or have failed. 0 sets no limit.",
)
@option(
    "--verdict-file",
    type=click.Path(path_type=Path),
    help="Lift the limit of --trial-failures once this file holds the word 'passed'.",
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
    """Run jobs from QUEUES, in order of priority.

    If you name no queue, it serves the one named "default". It takes the flags of `rq worker` too.

    On SIGTERM or Ctrl-C it takes no more jobs, finishes those that are running, and exits with 0. Jobs that
    outlast --grace-period, or a second Ctrl-C, go back to the front of their queues.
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
