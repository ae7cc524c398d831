"""A job process's life: wait for an assignment, claim and record jobs under a lease, leave."""

import os
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

from redis import RedisError

from rq_delayed.errors import SetupError
from rq_delayed.store.leases.commands import PING_SECONDS
from rq_delayed.store.leases.lease import Lease
from rq_delayed.system.threads import start_real_thread
from rq_delayed.worker.app import App
from rq_delayed.worker.horses.executor import HorseExecutor
from rq_delayed.worker.process.batcher import AUDIT_SECONDS
from rq_delayed.worker.process.claim_loop import ClaimLoop, Work
from rq_delayed.worker.process.limits import ProcessLimits
from rq_delayed.worker.process.local import LocalJobs, Setting
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import Assignment, Flags, Phase, Report

BIRTH_POLL_SECONDS = 0.01


def run_job_process(
    app: App, settings: WorkerSettings, flags: Flags, report: Report, channel: Connection
) -> NoReturn:
    """`channel` brings one assignment from the supervisor, and then the stops that it is to carry out."""
    seconds = 0
    while not channel.poll(seconds):  # a spare connects ahead, and keeps that connection alive
        seconds = PING_SECONDS
        with suppress(RedisError):
            app.session.redis.ping()
    try:
        assignment = channel.recv()
    except (EOFError, ConnectionError):
        os._exit(0)
    lease = Lease(
        app.session, assignment.lease_id, assignment.terms, default_result_ttl=app.host.default_result_ttl
    )
    JobProcess(assignment, Setting(app, settings, flags, report, lease), channel).run()


class JobProcess:
    def __init__(self, assignment: Assignment, setting: Setting, channel: Connection) -> None:
        app, settings, self._flags, self._report, self._lease = setting
        self._epoch, self._channel = assignment.epoch, channel
        self._waits_for_birth = bool(app.host.methods.lifecycle)
        self._limits = ProcessLimits(
            self._report, max_jobs=assignment.max_jobs, max_memory=settings.max_memory
        )
        self._loop = ClaimLoop(
            lease=self._lease,
            limits=self._limits,
            settings=settings,
            strategy=app.host.dequeue_strategy or settings.dequeue_strategy,
            flags=self._flags,
            report=self._report,
            only_terminated=assignment.only_terminated,
        )
        self._jobs = (HorseExecutor if settings.uses_horses else LocalJobs)(setting, self._loop)

    def run(self) -> NoReturn:
        try:
            self._jobs.enter()
            self._limits.check_start()
        except SetupError as error:
            self._report.fail(str(error))
        else:
            start_real_thread("control", self._control)  # now, as jobs may use up all the threads
            self._report.phase = Phase.SERVING
            self._jobs.serve(self._claim)
        self._jobs.leave()
        os._exit(0)

    def _claim(self, work: Work) -> None:
        if not self._take_lease():
            self._report.phase = Phase.DONE
            return
        while self._waits_for_birth and not (self._report.may_claim or self._flags.draining):
            self._report.looped_at = time.monotonic()
            time.sleep(BIRTH_POLL_SECONDS)
        self._report.phase = self._loop.run(work)

    def _take_lease(self) -> bool:
        """False if the drain comes first."""
        epoch = self._epoch
        while not (epoch or self._flags.draining):
            try:
                epoch = self._lease.open(pid=self._flags.supervisor_pid)
            except RedisError as error:
                self._lease.session.back_off(error)
        self._report.looped_at = time.monotonic()
        self._report.epoch = epoch
        return bool(epoch)

    def _control(self) -> None:
        """Carries out stops and audits. They call Redis, which the watchdog must never wait for."""
        audit_at = time.monotonic() + AUDIT_SECONDS
        with suppress(EOFError, ConnectionError):  # the supervisor has died, and this process is about to
            while True:
                if self._channel.poll(max(0, audit_at - time.monotonic())):
                    stop = self._channel.recv()
                    assert isinstance(self._jobs, LocalJobs)  # a job's own process is told by its report
                    self._jobs.stop(stop)
                if time.monotonic() >= audit_at:
                    if self._report.phase in (Phase.SERVING, Phase.FINISHING):
                        self._loop.batcher.audit()
                    audit_at = time.monotonic() + AUDIT_SECONDS
