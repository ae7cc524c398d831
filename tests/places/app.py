import os
from datetime import timedelta

from rq import Queue, get_current_job

from rq_delayed import DelayedQueue, Snooze
from support import jobs
from support.journal import Journal

QUEUE_CLASSES = {"ours": DelayedQueue, "stock": Queue}


def _start(name):
    """Returns which start this is, from 1."""
    jobs.note(name)
    return len(Journal().entries("start", name))


def enqueue_itself(name, runs, queue_class):
    job = get_current_job()
    if _start(name) < runs:
        queue = QUEUE_CLASSES[queue_class](job.origin, connection=job.connection)
        queue.enqueue(enqueue_itself, name, runs, queue_class, job_id=job.id)


def book_next_run(name, queue_class, *, fails):
    job, number = get_current_job(), _start(name)
    queue = QUEUE_CLASSES[queue_class](job.origin, connection=job.connection)
    queue.enqueue_in(timedelta(days=1), book_next_run, name, queue_class, fails=fails, job_id=job.id)
    if fails:
        raise ValueError(f"run {number} went wrong")


def save_meta_at_the_gate(name):
    jobs.gated(name)
    job = get_current_job()
    job.meta["progress"] = 100
    job.save_meta()


def snooze_once(name, seconds, hold):
    if _start(name) == 1:
        raise Snooze(seconds, hold)


def return_bytes(name, size):
    jobs.note(name)
    return os.urandom(size)


def fail_once_then_wait(name):
    jobs.fail_once(name)
    jobs.gated(name)
