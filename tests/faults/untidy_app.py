"""Jobs that leave their process in a state which RQ's fork for each job would hide."""

import asyncio
import gc
import io
import logging
import logging.config
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

from rq import get_current_job

from support import jobs

KEPT = []


def wrap_stderr():
    print("é", file=io.TextIOWrapper(sys.stderr.buffer, encoding="utf-8"))


def close_streams():
    sys.stdout.close()
    sys.stderr.close()


def detach_streams():
    sys.stdout = io.TextIOWrapper(sys.stdout.detach(), encoding="utf-8")
    sys.stderr = io.TextIOWrapper(sys.stderr.detach(), encoding="utf-8")


def replace_streams():
    sys.stdout, sys.stderr = io.StringIO(), None


def leave_a_closed_file():
    with Path(os.devnull).open("w") as sys.stdout:
        sys.stderr = sys.stdout


def close_descriptors():
    for stream in (sys.stdout, sys.stderr):
        os.fdopen(stream.fileno(), "w").close()


def silence_loggers():
    logging.config.dictConfig({"version": 1})


def disable_logging():
    logging.disable(logging.CRITICAL)


def raise_all_levels():
    for name in list(logging.root.manager.loggerDict):
        logging.getLogger(name).setLevel(logging.CRITICAL)


def remove_all_handlers():
    for name in list(logging.root.manager.loggerDict):
        logging.getLogger(name).handlers.clear()


def disable_logging_and_fail():
    disable_logging()
    raise ValueError("failed in silence")


def print_as_descriptor_1_is_closed(*, redirected):
    """At the worst moment at which a neighbour could close it: after any check, and before the write."""

    def close_before_write(frame, event, function):
        if event == "c_call" and function is os.write:
            sys.setprofile(None)
            os.close(1)

    if redirected:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.setprofile(close_before_write)
    print("a line")
    return sys.getprofile() is None


def reuse_descriptor():
    os.close(1)
    KEPT.extend(socket.socketpair())
    return [end.fileno() for end in KEPT]


def redirect_descriptor_2():
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def break_log_records():
    make_record = logging.getLogRecordFactory()

    def with_job_id(*args, **kwargs):
        record = make_record(*args, **kwargs)
        record.job = get_current_job().id
        return record

    logging.setLogRecordFactory(with_job_id)


def speak(*, also_in_a_command=False):
    print("said on stdout")
    print("said on stderr", file=sys.stderr)
    if also_in_a_command:
        subprocess.run("echo echoed on stdout && echo echoed on stderr >&2", shell=True, check=True)


def print_half_a_line():
    print("half a line", end="")


def print_and_wait():
    print("a whole line")
    jobs.gated("printer")


def capture_descriptor_1(path):
    saved = os.dup(1)
    with Path(path).open("w") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
    print("captured", flush=True)
    os.dup2(saved, 1)


def megabytes(field):
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def hold_and_raise(size):
    held = b"x" * size
    raise ValueError(len(held))


async def hold_and_raise_async(size):
    await asyncio.sleep(0)
    hold_and_raise(size)


def hold_in_a_cycle(size):
    cycle = [b"x" * size]
    cycle.append(cycle)
    gc.collect(1)  # as in a job of any length, it grows too old for the frequent collections


def hold_until_all_do(name, size):
    cycle = [b"x" * size]
    cycle.append(cycle)
    jobs.gated(name)


def forbid_threads():
    """No such stack is to be had. A limit on processes gives the same error, but doesn't bind root."""
    threading.stack_size(2**60)


def use_up_threads():
    forbid_threads()
    jobs.gated("culprit")
    threading.stack_size(0)
