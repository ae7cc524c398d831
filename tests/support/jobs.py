"""Jobs and callbacks for the tests. Each writes what happens to it to the journal."""

import asyncio
import ctypes
import os
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

from rq import get_current_job

from support.journal import Journal

# Before rq 2.8, an id may hold anything but a colon.
ODD_ID = " a b/../c.d,é😀\t\n%41?x=1&y#{z}*[\\\"'<i> "


@contextmanager
def recorded(name):
    journal = Journal()
    journal.write("start", name, on_main=threading.current_thread() is threading.main_thread())
    try:
        yield journal
        journal.write("end", name)
    finally:
        journal.write("finally", name)


def note(name):
    with recorded(name):
        return name


async def note_async(name):
    with recorded(name) as journal:
        journal.write("loop", name, loop=id(asyncio.get_running_loop()))
        return name


def gated(name):
    with recorded(name) as journal:
        while not journal.is_open(name):
            time.sleep(0.01)
        return f"{name} by {os.getpid()}"


async def gated_async(name):
    with recorded(name) as journal:
        while not journal.is_open(name):
            await asyncio.sleep(0.01)
        return f"{name} by {os.getpid()}"


def gated_failure(name):
    gated(name)
    raise ValueError(name)


def gated_subprocess(name):
    with recorded(name) as journal:
        child = subprocess.Popen(
            ["sh", "-c", 'until [ -e "$0" ]; do sleep 0.05; done', journal.folder / "gate-all"]
        )
        journal.write("child", name, child=child.pid)
        return child.wait()


async def sleep_async(name, seconds):
    with recorded(name):
        await asyncio.sleep(seconds)


def fail(name):
    with recorded(name):
        raise ValueError(name)


async def fail_async(name):
    fail(name)


def fail_once(name):
    with recorded(name) as journal:
        if len(journal.entries("start", name)) == 1:
            raise ValueError(name)
        return name


def sleep_in_c(name):
    with recorded(name):
        time.sleep(3600)


async def block_the_loop(name):
    sleep_in_c(name)


def ignore_everything(name):
    with recorded(name) as journal:
        while not journal.is_open(name):
            with suppress(BaseException):
                while not journal.is_open(name):
                    time.sleep(0.01)


async def ignore_everything_async(name):
    with recorded(name) as journal:
        while not journal.is_open(name):
            with suppress(BaseException):
                await asyncio.sleep(0.01)


def swallow_and_return(name):
    with suppress(BaseException):
        gated(name)


def hold_the_gil(name):
    with recorded(name) as journal:
        while not journal.is_open(name):
            ctypes.PyDLL(None).system(
                f"until [ -e {journal.folder}/gate-{name} ]; do sleep 0.05; done".encode()
            )


def segfault(name):
    with recorded(name):
        ctypes.string_at(0)


def hard_exit(name):
    with recorded(name):
        os._exit(0)


def identity(value):
    return value


def current_id():
    return get_current_job().id


async def current_id_async():
    await asyncio.sleep(0.05)
    return get_current_job().id


def unserializable():
    return threading.Lock()


def on_success(job, connection, result):
    Journal().write("success callback", job.id, result=result)


def on_failure(job, connection, kind, error, trace):
    Journal().write("failure callback", job.id, kind=kind.__name__, message=str(error))


def on_failure_segfault(job, connection, kind, error, trace):
    segfault("callback")


def on_stopped(job, connection):
    Journal().write("stopped callback", job.id)
