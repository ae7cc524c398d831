"""Jobs and classes of an app under test."""

import asyncio
import signal
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from rq import Queue, Worker, get_current_job
from rq.job import Job

from rq_delayed import DelayedQueue, Snooze
from support.waiting import wait_for

events = []


def echo(value=None):
    return value


def fail(message):
    raise ValueError(message)


def snooze_first_time(seconds):
    if "snoozed" not in events:
        events.append("snoozed")
        raise Snooze(seconds)


def gateway():
    raise NotImplementedError("a test mocks this")


def charge():
    return gateway()


async def charge_async():
    await asyncio.sleep(0)
    return gateway()


def place():
    return threading.current_thread(), get_current_job().id


async def place_async():
    await asyncio.sleep(0)
    return *place(), asyncio.get_running_loop()


def with_own_loop():
    return asyncio.run(asyncio.sleep(0, "own loop"))


def book_next(seconds, stock=False):
    queue = (Queue if stock else DelayedQueue)(connection=get_current_job().connection)
    queue.enqueue_in(timedelta(seconds=seconds), book_next, seconds, stock)


def book_next_by_python(seconds):
    queue = DelayedQueue(connection=get_current_job().connection)
    queue.enqueue_at(datetime.now(UTC) + timedelta(seconds=seconds), book_next_by_python, seconds)
    return datetime.now(UTC)


def cancel_itself():
    get_current_job().cancel()


def signal_itself(signum):
    signal.raise_signal(signum)


async def signal_while_waiting(signum):
    main = threading.get_ident()

    def send():
        wait_for(lambda: sys._current_frames()[main].f_code.co_name == "select")
        signal.pthread_kill(main, signum)

    threading.Thread(target=send).start()
    await wait_for_ever()


async def wait_for_ever():
    events.append("waiting")
    try:
        await asyncio.Event().wait()
    finally:
        events.append("finally")


def fail_the_test(*args):
    pytest.fail("from the app")


def on_success(job, connection, result):
    events.append(("success", result))


def on_failure(job, connection, kind, error, trace):
    events.append(("failure", error))


def handler(job, kind, error, trace):
    events.append(("handler", error))


@contextmanager
def context():
    events.append("in")
    try:
        yield
    finally:
        events.append("out")


class StoringJob(Job):
    """Overrides how RQ stores a job, so that RQ's own code writes its outcomes."""

    def set_status(self, *args, **kwargs):
        super().set_status(*args, **kwargs)


class NotingWorker(Worker):
    def perform_job(self, job, *args):
        events.append("perform_job")
        return super().perform_job(job, *args)
