"""The jobs' own record of each start, so that the demo needn't take the worker's word for it."""

import json
import socket
import time
from typing import NamedTuple

from redis import Redis
from rq import get_current_job

KEY = "shop:starts"


class Start(NamedTuple):
    job: str
    pod: str
    time: float


def note_start() -> None:
    job = get_current_job()
    if job:  # None when the function is called directly
        job.connection.rpush(KEY, json.dumps(Start(job.id, socket.gethostname(), time.time())))


def starts(redis: Redis) -> list[Start]:
    return [Start(*json.loads(entry)) for entry in redis.lrange(KEY, 0, -1)]
