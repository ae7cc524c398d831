"""Lifespans, and jobs that leave something behind in their process."""

import asyncio
import atexit
import fcntl
import os
import sys
import threading
import time
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import redis.asyncio
from fastapi import FastAPI
from rq import get_current_job

import rq_delayed
from support import jobs
from support.journal import Journal

client = redis.asyncio.Redis.from_url(os.environ["RQ_REDIS_URL"])
leaked = []
tasks = []

atexit.register(lambda: Journal().write("atexit", "app"))


async def use_client():
    return await client.incr("uses")


def leak(megabytes):
    leaked.append(b"x" * megabytes * 2**20)
    return jobs.note("leak")


def register_exit_handler():
    atexit.register(Journal().write, "atexit", "job")


async def _linger():
    try:
        await asyncio.Event().wait()
    finally:
        await asyncio.sleep(0)
        Journal().write("finally", "task")


async def leave_a_task():
    tasks.append(asyncio.create_task(_linger()))
    await asyncio.sleep(0)


async def cancel_all():
    for task in asyncio.all_tasks() - {asyncio.current_task()}:
        task.cancel()


async def stop_the_loop():
    asyncio.get_running_loop().stop()
    await asyncio.sleep(0)
    return "went on"


def use_default_loop():
    loop = asyncio.get_event_loop()
    try:
        return loop.run_until_complete(asyncio.sleep(0, "ran"))
    finally:
        loop.close()


def start_span():
    from opentelemetry import trace

    with trace.get_tracer("app").start_as_current_span("work"):
        pass


def trace_to_journal():
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter

    class Exporter(SpanExporter):
        def export(self, spans):
            for span in spans:
                Journal().write("span", span.name)

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(Exporter(), schedule_delay_millis=3_600_000))
    trace.set_tracer_provider(provider)


@contextmanager
def plain():
    Journal().write("enter", "plain", on_main=threading.current_thread() is threading.main_thread())
    yield "plain state"
    Journal().write("leave", "plain")


async def on_loop():
    Journal().write("enter", "on_loop", loop=id(asyncio.get_running_loop()))
    async with asyncio.TaskGroup() as group:
        task = group.create_task(_fail_at_gate())
        yield "async state"
        task.cancel()
    Journal().write("leave", "on_loop")


async def _fail_at_gate():
    gate = Journal().folder / "gate-break"
    while not gate.exists():
        await asyncio.sleep(0.01)
    gate.unlink()
    raise ConnectionError("the listener's connection broke")


@asynccontextmanager
async def api_lifespan(app):
    app.state.greeting = "hello"
    yield {"pool": "open"}
    Journal().write("leave", "api")


api = FastAPI(lifespan=api_lifespan)


def create_api():
    return api


def only_http():
    async def app(scope, receive, send):
        raise ValueError(f"can only handle HTTP, not {scope['type']}")

    return app


def needs_database():
    if not Journal().is_open("database"):
        raise ConnectionRefusedError("the database is down")
    yield


async def needs_database_async():
    next(needs_database())
    yield


def hangs_at_gate():
    if Journal().is_open("hang"):
        (Journal().folder / "gate-hang").unlink()
        time.sleep(3600)
    yield


def slow():
    time.sleep(1.5)
    yield


def dies():
    os._exit(3)


def returns_nothing():
    pass


def never_enters():
    Journal().write("enter", "never")
    time.sleep(3600)
    yield


def never_leaves():
    yield
    time.sleep(3600)


def state():
    return rq_delayed.lifespan_state()


async def state_async():
    return rq_delayed.lifespan_state(), api.state._state.get("greeting")


def threads_and_connections():
    pools = get_current_job().connection.connection_pool
    return len(list(Path("/proc/self/task").iterdir())), pools._created_connections


def lock_for_good(path):
    fcntl.flock(os.open(path, os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB)
    return os.getpid()


def wait_at_exit(name):
    atexit.register(jobs.gated, name)


def fork_and_exit(job, connection, result):
    if pid := os.fork():
        os.waitpid(pid, 0)
    else:
        sys.exit(0)


def close_everything(folder):
    os.closerange(3, 4096)
    for number in range(30):
        os.open(f"{folder}/own-{number}", os.O_CREAT | os.O_WRONLY)
    return "done"


def wait_in_callback(job, connection, result):
    jobs.gated("callback")
