"""The jobs' own record of each start and callback, so that the demo needn't take the worker's word for it."""

import itertools
import json
import socket
import time
from typing import NamedTuple

from redis import Redis
from rq import get_current_job
from rq.job import Job

KEY = "shop:ledger"
_notes = itertools.count()


class Entry(NamedTuple):
    event: str
    job: str
    retries_left: int | None  # tells a retry from the same try run twice
    pod: str
    time: float
    earlier_notes: int  # that its process had made


def note(event: str, job: Job) -> None:
    entry = Entry(event, job.id, job.retries_left, socket.gethostname(), time.time(), next(_notes))
    job.connection.rpush(KEY, json.dumps(entry))


def note_start() -> None:
    if job := get_current_job():  # None when the function is called directly
        note("start", job)


def entries(redis: Redis) -> list[Entry]:
    return [Entry(*json.loads(entry)) for entry in redis.lrange(KEY, 0, -1)]
