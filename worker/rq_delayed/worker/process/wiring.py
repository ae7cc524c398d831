"""Puts together the parts that run and record attempts, for a job process and for `rq_delayed.testing`."""

from typing import NamedTuple

from rq_delayed.api import checkpoints, reports
from rq_delayed.store.leases.lease import Lease
from rq_delayed.worker.app import App
from rq_delayed.worker.process.functions import Caller, Complete
from rq_delayed.worker.process.recorder import BatchRecorder, Sender
from rq_delayed.worker.process.runner import Runner, RunOptions
from rq_delayed.worker.process.watchdog import Watchdog, WatchdogPenalty


class Parts(NamedTuple):
    runner: Runner
    caller: Caller
    recorder: BatchRecorder
    watchdog: Watchdog


def wire(
    app: App,
    options: RunOptions,
    *,
    lease: Lease,
    sender: Sender,
    watchdog: Watchdog,
    checkpointer: checkpoints.Backend,
    reporter: reports.Backend,
    complete: Complete,
) -> Parts:
    """Also connects them to what a job calls, so a process has one set at a time."""
    recorder = BatchRecorder(lease, sender, watchdog, keeps_all_logs=options.keeps_all_logs)
    caller = Caller(app, watchdog, complete, process_lasts=not options.has_process_per_job)
    app.host.attach(lease.terms.name, recorder)
    WatchdogPenalty.watchdog, checkpoints.backend, reports.backend = watchdog, checkpointer, reporter
    return Parts(Runner(app, options, caller, recorder), caller, recorder, watchdog)
