"""The jobs of a chaos run. Each run writes its start and its end to the journal, under a token of its own."""

import asyncio
import os
import secrets
import time
from contextlib import contextmanager

from rq import Worker, get_current_job

from support.journal import Journal


class PlannedFailure(Exception):
    pass


@contextmanager
def _run(name, outcome):
    """`outcome` is succeed, fail, or retry: fail for as long as the job has a retry left."""
    fails = outcome == "fail" or (outcome == "retry" and get_current_job().retries_left > 0)
    journal, token = Journal(), secrets.token_hex(6)
    journal.write("start", name, token=token, worker=os.environ["CHAOS_WORKER"], fails=fails)
    yield token
    journal.write("end", name, token=token)
    if fails:
        raise PlannedFailure(token)


def plain(name, seconds, outcome):
    with _run(name, outcome) as token:
        time.sleep(seconds)
        return token


async def coroutine(name, seconds, outcome):
    with _run(name, outcome) as token:
        await asyncio.sleep(seconds)
        return token


def gated(name, seconds, outcome):
    """Waits for the gate that is named after its worker."""
    with _run(name, outcome) as token:
        while not Journal().is_open(os.environ["CHAOS_WORKER"]):
            time.sleep(0.01)
        return token


def callback(job, *outcome):
    Journal().write("callback", job.id)


class HookedWorker(Worker):
    """Overriding this sends every job through RQ's own code."""

    def perform_job(self, *args):
        return super().perform_job(*args)
