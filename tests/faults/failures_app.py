import asyncio
import os

from rq import Queue, Retry, Worker, get_current_job
from rq.job import Job

from support import jobs
from support.journal import Journal

FILE_NAME = os.fsdecode(b"caf\xe9.csv")


class UnprintableError(Exception):
    def __str__(self):
        raise RuntimeError("no text")


def fail_on_a_file_name(name):
    jobs.note(name)
    raise ValueError(FILE_NAME)


async def fail_on_a_file_name_async(name):
    fail_on_a_file_name(name)


def describe_with_a_file_name(name):
    get_current_job().description = FILE_NAME
    jobs.fail(name)


def fail_unprintably(name):
    jobs.note(name)
    raise UnprintableError


def ask_for_retry(name, interval=0):
    jobs.note(name)
    return Retry(1, interval)


def raise_a_file_name(*args):
    raise RuntimeError(FILE_NAME)


def raise_in_turn(job, *args):
    Journal().write("raised in turn", job.id)
    raise RuntimeError("the error tracker is down")


class SkipsFailure(Worker):
    def handle_job_failure(self, *args, **kwargs):
        pass


class SkipsSuccess(Worker):
    def handle_job_success(self, *args, **kwargs):
        pass


class SkipsRetry(Worker):
    def handle_job_retry(self, *args, **kwargs):
        pass


class RaisesOnFailure(Worker):
    def handle_job_failure(self, *args, **kwargs):
        raise RuntimeError("the error tracker is down")


class PrefixedJob(Job):
    redis_job_namespace_prefix = "shop:job:"


class PrefixedQueue(Queue):
    redis_queue_namespace_prefix = "shop:queue:"


class WorkerOfOwnJobs(Worker):
    job_class = PrefixedJob


class WorkerOfOwnQueues(Worker):
    queue_class = PrefixedQueue


class NoErrors(Exception):
    """False, as a collection of errors can be."""

    def __len__(self):
        return 0


async def raise_false():
    raise NoErrors


class ThreadedWorker(Worker):
    def perform_job(self, *args):
        return asyncio.run(asyncio.to_thread(super().perform_job, *args))


def hang(job, *outcome):
    jobs.sleep_in_c("callback")


def spoil_meta_and_fail():
    get_current_job().meta["lock"] = jobs.unserializable()
    jobs.fail("spoilt")
