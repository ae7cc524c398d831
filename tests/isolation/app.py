"""Jobs that would change another job's result, if they could."""

import asyncio
import ctypes
import decimal
import importlib
import os
import random
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from rq import Queue, SimpleWorker, get_current_job
from rq.timeouts import JobTimeoutException

from rq_delayed import checkpoint
from support import jobs
from support.journal import Journal

seen = []
pool = ThreadPoolExecutor(4)
decimal.getcontext().rounding = decimal.ROUND_DOWN  # as an app's settings do


class OwnSimpleWorker(SimpleWorker):
    pass


def count_runs():
    seen.append(1)
    return len(seen)


def lower_precision():
    decimal.getcontext().prec = 3


async def lower_precision_async():
    lower_precision()


def add_money():
    return str(decimal.Decimal("1234.56") + decimal.Decimal("0.01")), decimal.getcontext().rounding


async def add_money_async():
    return add_money()


async def cancel_every_task(name):
    Journal().write("start", name)
    for task in asyncio.all_tasks() if name == "cancels" else ():
        task.cancel()


async def await_every_task():
    own = asyncio.create_task(asyncio.sleep(0, "own"))
    others = asyncio.all_tasks() - {asyncio.current_task()}
    return await asyncio.gather(*others), others == {own}


class SlowToRead:
    def __reduce__(self):
        return jobs.gated, ("reading",)


class SlowToWrite:
    def __reduce__(self):
        return str, (jobs.gated("writing"),)


async def echo(value):
    return SlowToWrite() if value == "slow result" else value


def seed(name):
    random.seed(0)
    return jobs.note(name)


def draw_around_gate():
    random.seed(0)
    jobs.gated("drawing")
    return random.random()


def leave_an_alarm():
    signal.setitimer(signal.ITIMER_REAL, 1000)


def seconds_to_alarm():
    return signal.getitimer(signal.ITIMER_REAL)[0]


def variable_in_subprocess(how):
    os.environ["SHOP_MODE"] = "inherited"
    match how:
        case "putenv":
            os.putenv("SHOP_MODE", "set")
        case "setenv":
            ctypes.CDLL(None).setenv(b"SHOP_MODE", b"set", 1)
        case "unsetenv":
            os.unsetenv("SHOP_MODE")
    return subprocess.check_output(["sh", "-c", 'printf %s "${SHOP_MODE-unset}"'], text=True)


def _is_first_try(name):
    journal = Journal()
    journal.write("try", name, beside=[each.pid for each in journal.entries("work") if _is_at_work(each)])
    return len(journal.entries("try", name)) == 1


def _is_at_work(entry):
    try:
        os.kill(entry.pid, 0)
    except ProcessLookupError:
        return False
    return not Journal().entries("work ended")


def _work():
    """One blocking call, which ends when the test opens the pipe."""
    journal = Journal()
    journal.write("work", "work")
    try:
        os.open(journal.folder / "pipe", os.O_RDONLY)
    finally:
        journal.write("work ended", "work")


def in_a_blocking_call(name):
    if _is_first_try(name):
        _work()


def in_a_thread(name):
    if _is_first_try(name):
        thread = threading.Thread(target=_work, daemon=True)
        thread.start()
        while thread.is_alive():
            time.sleep(0.01)


def in_a_pool(name):
    if _is_first_try(name):
        future = pool.submit(_work)
        while not future.done():
            time.sleep(0.01)


async def in_to_thread(name):
    if name != "warm-up" and _is_first_try(name):
        await asyncio.to_thread(_work)


async def in_a_task(name):
    async def work():
        Journal().write("work", "work")
        await asyncio.Event().wait()

    if _is_first_try(name):
        await asyncio.wait([asyncio.create_task(work())])


def checkpoint_beside_a_thread():
    threading.Thread(target=_work, daemon=True).start()
    try:
        while True:
            checkpoint(1)
            time.sleep(0.01)
    finally:
        Journal().write("finally", "checkpoints")


def gated_callback(job, connection, result):
    jobs.gated("callback")


def _book_successor():
    Queue("next", connection=get_current_job().connection).enqueue(jobs.note, "successor")


def chain():
    try:
        jobs.gated("chain")
    finally:
        _book_successor()


async def chain_async():
    try:
        await jobs.gated_async("chain")
    finally:
        _book_successor()


def outlast_timeout(how):
    """Goes on until the test opens the gate."""

    async def clean_up():
        try:
            await asyncio.Event().wait()
        finally:
            await jobs.gated_async(how)

    async def wait_for_a_task():
        await asyncio.wait([asyncio.create_task(clean_up())])

    if how == "in a task":
        return wait_for_a_task()
    try:
        time.sleep(1000)
    except JobTimeoutException:
        jobs.gated(how)
        if how == "cleans up":
            raise


def terminate_itself(name):
    Journal().write("start", name)
    os.kill(os.getpid(), signal.SIGTERM)
    Journal().write("end", name)


async def terminate_itself_async(name):
    terminate_itself(name)


def change_process_settings(fails=False):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for signum in (signal.SIGTERM, signal.SIGURG, signal.SIGPROF):
        signal.signal(signum, lambda *_: None)
    signal.setitimer(signal.ITIMER_PROF, 1000)
    socket.setdefaulttimeout(0.001)
    if fails:
        raise ValueError


async def change_process_settings_async(fails=False):
    change_process_settings(fails)


def block_signals():
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGURG, signal.SIGTERM})


async def process_settings():
    return {
        "handlers": {signum.name: repr(signal.getsignal(signum)) for signum in signal.Signals},
        "blocked": signal.pthread_sigmask(signal.SIG_BLOCK, ()),
        "timer": signal.getitimer(signal.ITIMER_PROF),
        "socket timeout": socket.getdefaulttimeout(),
        "exit code": subprocess.call(["false"]),
    }


def import_module(name):
    importlib.import_module(name)
