"""What the scenarios' jobs do, and the three kinds of callable that do it."""

import asyncio
import os

from rq import Queue, Retry, get_current_job
from rq.utils import import_attribute

from support import jobs
from support.journal import Journal


def function(action, name):
    return import_attribute(action)(name)


class Service:
    def method(self, action, name):
        return function(action, name)


async def coroutine(action, name):
    await asyncio.sleep(0)
    return await jobs.gated_async(name) if action.endswith(".gated") else function(action, name)


KINDS = {"function": function, "method": Service().method, "coroutine": coroutine}


def nothing(name):
    jobs.note(name)


def falsy(name):
    return 0


def large(name):
    return "x" * 100_000


def unserializable(name):
    return jobs.unserializable()


def leave(name):
    raise SystemExit(3)


def ask_for_retries(name):
    jobs.note(name)
    return Retry(max=2)


def ask_for_a_later_retry(name):
    jobs.note(name)
    return Retry(max=2, interval=1000)


def ask_for_one_retry(name):
    jobs.note(name)
    return Retry(max=2) if len(Journal().entries("start", name)) == 1 else name


def describe_itself(name):
    job = get_current_job()
    return {
        "job": [job.id, job.origin, job.args[1], job.meta, job.timeout, type(job).__name__],
        "status": [job.get_status(refresh=False), job.get_status()],
        "is listed": job.id in job.started_job_registry.get_job_ids(),
        "executions": len(job.get_executions()),
        "has started": bool(job.started_at and job.enqueued_at),
        "knows its worker": job.worker_name == os.environ.get("RQ_WORKER_ID"),
        "ttl": job.connection.ttl(job.key),
    }


def save_meta(name):
    job = get_current_job()
    job.meta["saved"] = 1
    job.save_meta()
    job.meta["unsaved"] = 2


def save_meta_and_fail(name):
    save_meta(name)
    jobs.fail(name)


def save_itself(name):
    job = get_current_job()
    job.meta["saved"], job.description = 1, "changed"
    job.save()


def keep_its_result(name):
    get_current_job().result_ttl = 2000
    return name


def give_up_its_retries(name):
    get_current_job().retries_left = 0
    jobs.fail(name)


def enqueue_a_dependent(name):
    job = get_current_job()
    queue = Queue(job.origin, connection=job.connection, serializer=job.serializer)
    queue.enqueue(jobs.note, f"{job.origin}child", job_id=f"{job.origin}child", depends_on=job)


def raise_in_callback(job, *args):
    raise KeyError("in the callback")


def look_from_callback(job, connection, *args):
    stored = connection.hget(job.key, "status").decode()
    seen = [job.get_status(refresh=False), stored, bool(job.ended_at)]
    Journal().write("looking callback", job.id, seen=seen)
