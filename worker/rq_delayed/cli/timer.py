"""`rq-delayed timer`."""

import logging
import os
import signal
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from rq_delayed.cli.options import Setup, option, options, service_options, with_logging, with_setup
from rq_delayed.logs.outages import OutageLog, Trouble
from rq_delayed.store.session import Session
from rq_delayed.timer.flows import read_rules
from rq_delayed.timer.loop import Timer
from rq_delayed.worker.patches.log_thread import LogThread
from rq_delayed_protocol.rules import RULES_GENERATION_VARIABLE, RULES_VARIABLE

log = logging.getLogger(__name__)

# The operator's way to pass `spec.schedules`, and the generation of the spec in which they last changed.
SCHEDULES_VARIABLE = "RQ_DELAYED_SCHEDULES_JSON"
GENERATION_VARIABLE = "RQ_DELAYED_SCHEDULES_GENERATION"
LAST_LINES_SECONDS = 2  # how long the exit waits for the log's reader

schedule_options = options(
    option(
        "--schedules",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Fire the recurring schedules in this file, which is a DelayedQueue manifest or just its list "
        "of schedules.",
    ),
    option(
        "--schedule-group",
        help="A name for this app's schedules. If several apps share a Redis database, give each its own.",
    ),
)


def timer_maker(
    setup: Setup, queues: Sequence[str], *, schedules: Path | None, group: str | None, is_scaled: bool = False
) -> Callable[[Session], Timer]:
    from_operator = os.environ.get(SCHEDULES_VARIABLE)
    rules = None
    if stated := os.environ.get(RULES_VARIABLE):
        generation = int(os.environ.get(RULES_GENERATION_VARIABLE, 0))
        rules = read_rules(stated, group=group or "default", generation=generation)
    if not (schedules or from_operator):
        return lambda session: Timer(session, queues, rules=rules, is_scaled=is_scaled)

    # Imported here: most of a worker's memory is its imports.
    from rq_delayed.timer.schedules import sources
    from rq_delayed.timer.schedules.declared import Declared

    source = sources.from_file(schedules) if schedules else sources.from_operator(from_operator or "")
    for each in source.schedules:
        if schedules and queues and each.queue not in queues and not each.suspend:
            log.warning(
                "Schedule %r uses the queue %r, which this command doesn't serve", each.name, each.queue
            )
    settings: dict[str, Any] = {
        "group": group or (None if schedules else "default"),
        "generation": None if schedules else int(os.environ[GENERATION_VARIABLE]),
        "serializer": setup.serializer or source.serializer,
    }
    return lambda session: Timer(
        session, queues, Declared(session, source, **settings), rules, is_scaled=is_scaled
    )


@click.command()
@click.argument("queues", nargs=-1)
@schedule_options
@service_options
@with_setup
@with_logging
def timer(
    *,
    setup: Setup,
    queues: Sequence[str],
    schedules: Path | None,
    schedule_group: str | None,
    port: int | None,
    resource: str,
) -> None:
    """Move due jobs to their queues, and fire schedules.

    It also puts back the jobs of workers that have died. It serves QUEUES, or every queue if you name none.
    Any number of timers can run side by side.
    """
    trouble = Trouble()
    make_timer = timer_maker(
        setup,
        setup.queues(queues),
        schedules=schedules,
        group=schedule_group or resource,
        is_scaled=bool(resource),
    )
    service = make_timer(Session(setup.redis.connect(), trouble))
    for signum in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, lambda *_: service.stop())
    if port:
        from rq_delayed.system.http import serve
        from rq_delayed.timer.routes import timer_routes

        serve(port, timer_routes(service, resource))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM, signal.SIGINT})
    with LogThread() as log_thread:
        service.run(each_pass=OutageLog(trouble).update)
        log_thread.exit_at = time.monotonic() + LAST_LINES_SECONDS
