"""Jobs and a worker class that use the worker's own Redis client."""

import os

from rq import Queue, Worker, get_current_job

from support import jobs


class PingingWorker(Worker):
    """Uses Redis while the app is loading."""

    def __init__(self, queues, **options):
        options["connection"].ping()
        super().__init__(queues, **options)


def enqueue_another(name):
    Queue(connection=get_current_job().connection).enqueue(jobs.note, name)


def write_before_and_after_gate(name):
    """Leaves a connection idle while it waits. It forks first, as `multiprocessing` would."""
    redis = get_current_job().connection
    redis.set("before", 1)
    if not (child := os.fork()):
        redis.ping()
        os._exit(0)
    os.waitpid(child, 0)
    jobs.gated(name)
    redis.set("after", 1)


def block_for_ever(name):
    with jobs.recorded(name):
        get_current_job().connection.blpop(["nothing"])
