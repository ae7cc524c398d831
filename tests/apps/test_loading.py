"""What would fail every job, or break at the fork, is reported while the app loads."""

from textwrap import dedent

import pytest

from support import jobs

ASYNC_APP = """
    from contextlib import asynccontextmanager, contextmanager
    from rq import Worker
    from rq.job import Job
    async def start(*args): pass
    @asynccontextmanager
    async def session(): yield
    @contextmanager
    def plain_session(): yield
    def open_session(): return session()
    class Session:
        async def __aenter__(self): pass
        async def __aexit__(self, *error): pass
    class AsyncWorker(Worker):
        async def handle_job_success(self, *args, **kwargs): pass
    class AsyncJob(Job):
        async def perform(self): pass
    class Serializer:
        dumps = loads = staticmethod(start)
"""


def write_app(rig, code):
    (rig.folder / "shop.py").write_text(dedent(code))


@pytest.mark.parametrize(
    ("flag", "name", "advice"),
    [
        ("--preload", "start", "use --lifespan"),
        ("--preload", "session", "use --lifespan"),
        ("--preload", "plain_session", "use --lifespan"),
        ("--job-context", "session", "use --lifespan"),
        ("--job-context", "open_session", "use --lifespan"),
        ("--job-context", "Session", "use --lifespan"),
        ("--job-context", "start", "use --lifespan"),
        ("--exception-handler", "start", "make it a plain `def`"),
        ("--worker-class", "AsyncWorker", "its handle_job_success is async"),
        ("--job-class", "AsyncJob", "its perform is async"),
        ("--serializer", "Serializer", "its dumps is async"),
    ],
)
def test_code_that_would_be_called_but_never_run_is_refused_at_the_start(rig, queue, flag, name, advice):
    write_app(rig, ASYNC_APP)
    job = queue.enqueue(jobs.note, "never")
    path = f"shop:{name}" if flag == "--preload" else f"shop.{name}"
    worker = rig.command("worker", "--burst", flag, path)
    assert worker.exit_code() == 1
    [line] = worker.log.splitlines()
    assert f"{flag} {path}" in line
    assert advice in line
    assert job.get_status() == "queued"


@pytest.mark.parametrize(
    ("code", "named"),
    [
        (
            """
            from logging.handlers import QueueListener
            from queue import Queue
            QueueListener(Queue()).start()
            """,
            "threads while loading: 'Thread-1 (_monitor)'.",
        ),
        (
            """
            from ctypes import CDLL, byref, c_ulong
            libc = CDLL(None)
            libc.pthread_create(byref(c_ulong()), None, libc.pause, None)
            """,
            "threads while loading: 1 outside Python",
        ),
        (
            """
            import os, socket
            from urllib.parse import urlsplit
            client = socket.create_connection(("127.0.0.1", urlsplit(os.environ["RQ_REDIS_URL"]).port))
            """,
            "connections open while loading, to 127.0.0.1:",
        ),
    ],
    ids=["thread", "native thread", "connection"],
)
def test_what_a_fork_breaks_gets_a_warning_that_names_lifespan(rig, queue, code, named):
    write_app(rig, code)
    job = queue.enqueue(jobs.note, "a")
    [warning] = [line for line in rig.burst("--preload", "shop").log.splitlines() if "WARNING" in line]
    assert named in warning
    assert "--lifespan" in warning
    assert job.return_value() == "a"


def test_what_survives_a_fork_gets_no_warning(rig):
    code = """
        import os, sentry_sdk
        from concurrent.futures import ThreadPoolExecutor
        from redis import Redis
        redis = Redis.from_url(os.environ["RQ_REDIS_URL"])
        with ThreadPoolExecutor() as pool:
            pool.submit(redis.ping).result()
        sentry_sdk.init("http://key@127.0.0.1:1/1", transport=lambda event: None)
        sentry_sdk.get_client().monitor.is_healthy()  # starts its thread
    """
    write_app(rig, code)
    assert "WARNING" not in rig.burst("--preload", "shop").log
