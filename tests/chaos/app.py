"""The jobs of a chaos run. Each run writes its start and its end to the journal, under a token of its own."""

import asyncio
import itertools
import os
import random
import secrets
import time
from contextlib import contextmanager
from importlib.util import find_spec

from rq import Retry, Worker, get_current_job

import rq_delayed
from chaos.plans import step_number, step_of
from chaos.rebooking import rebook
from support.journal import Journal

if find_spec("rq_delayed.model"):
    from rq_delayed.model.attempts import current_attempt
else:  # the last release
    from rq_delayed.attempts import current_attempt

_runs_in_this_process = itertools.count()


class PlannedFailure(Exception):
    pass


class CallbackFailure(Exception):
    pass


def noise(name, size):
    """Bytes that don't compress, and that can be made again to compare."""
    return random.Random(name).randbytes(size)


class Run:
    def __init__(
        self, *, plan, interval=0, booked_by=(), payload=b"", result_size=0, own_ttl=None, call=None
    ):
        self._job, self._journal, self._token = get_current_job(), Journal(), secrets.token_hex(6)
        self._interval, self._result_size, self._own_ttl = interval, result_size, own_ttl
        self.step = step_of(self._job)
        name = self._job.id if call is None else f"job-{call}"  # a debounce chooses its job's id
        # The stage keeps its copy of today's code beside the journal.
        is_release = not rq_delayed.__file__.startswith(str(self._journal.folder))
        self._journal.write(
            "start",
            self._job.id,
            token=self._token,
            worker=os.environ["CHAOS_WORKER"],
            step=step_number(self._job),
            # By Redis's clock. RQ's `perform_job`, which some workers go through, sets `started_at` anew.
            claimed=current_attempt.get().claim.started,
            earlier_runs=next(_runs_in_this_process),
            call=call,
            booked_by=booked_by,
            payload_size=len(payload) if payload and payload == noise(name, len(payload)) else 0,
            is_release=is_release,
            session=os.getsid(0),
        )

    @contextmanager
    def working(self):
        """Notes if the job is unwound, which would run a real job's `finally`."""
        try:
            yield
        except BaseException as error:
            self._journal.write("unwound", self._job.id, token=self._token, by=repr(error))
            raise

    def rebook(self):
        rebook(self._job, self._token, self._interval)

    def end(self):
        if self._own_ttl:
            self._job.result_ttl = self._job.failure_ttl = self._own_ttl
        self._journal.write("end", self._job.id, token=self._token)
        if self.step.does == "raise":
            raise PlannedFailure(self._token)
        if self.step.does == "snooze":
            raise rq_delayed.Snooze(self._interval, self.step.hold)
        if self.step.does == "ask":
            retry = Retry(1, self._interval)
            retry.token = self._token  # RQ stores the whole object as the result
            return retry
        return self._token, noise(self._token, self._result_size) if self._result_size else b""


def plain(seconds, **orders):
    run = Run(**orders)
    with run.working():
        if run.step.rebooks:
            run.rebook()
        time.sleep(seconds)
    return run.end()


async def coroutine(seconds, **orders):
    run = Run(**orders)
    with run.working():
        if run.step.rebooks:
            await asyncio.to_thread(run.rebook)
        await asyncio.sleep(seconds)
    return run.end()


def gated(seconds, **orders):
    """Waits for the gate that is named after its worker."""
    run = Run(**orders)
    with run.working():
        while not Journal().is_open(os.environ["CHAOS_WORKER"]):
            time.sleep(0.01)
    return run.end()


def on_success(job, connection, result):
    token, _ = result
    Journal().write("callback", job.id, kind="success", token=token)
    if step_of(job).does == "spoil":
        raise PlannedFailure(token)


def on_failure(job, connection, error_type, error, traceback):
    Journal().write("callback", job.id, kind="failure", token=str(error))


def on_failure_raise(job, connection, error_type, error, traceback):
    on_failure(job, connection, error_type, error, traceback)
    raise CallbackFailure(str(error))


class HookedWorker(Worker):
    """Overriding this sends every job through the worker class."""

    def perform_job(self, *args):
        return super().perform_job(*args)
