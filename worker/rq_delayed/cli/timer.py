"""`rq-delayed timer`."""

import signal
from collections.abc import Sequence

import click

from rq_delayed.cli.options import Setup, service_options, with_logging, with_setup
from rq_delayed.http import serve
from rq_delayed.outages import OutageLog, Trouble
from rq_delayed.store.session import Session
from rq_delayed.timer.loop import Timer
from rq_delayed.timer.routes import timer_routes


@click.command()
@click.argument("queues", nargs=-1)
@service_options
@with_setup
@with_logging
def timer(*, setup: Setup, queues: Sequence[str], port: int | None, resource: str) -> None:
    """Move due jobs to their queues, and recover the jobs of dead workers.

    Serves QUEUES, or every queue if none is named. Any number of timers can run side by side.
    """
    trouble = Trouble()
    service = Timer(Session(setup.redis.connect(), trouble), setup.queues(queues))
    for signum in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, lambda *_: service.stop())
    if port:
        serve(port, timer_routes(service, resource))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM, signal.SIGINT})
    service.run(each_turn=OutageLog(trouble).update)
