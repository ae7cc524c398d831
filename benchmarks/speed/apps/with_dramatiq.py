"""Dramatiq gives each coroutine a thread too, so plain functions are its faster way."""

import math
import time

import dramatiq
from dramatiq.brokers.redis import RedisBroker

from speed.apps import work

dramatiq.set_broker(RedisBroker(url=f"{work.URL}?max_connections=1000"))
ACTORS = {"noop_async": dramatiq.actor(work.noop), "sleep_async": dramatiq.actor(work.sleep)}

if __name__ == "__main__":
    kind, dues = work.order()
    for due in dues:
        delay = math.ceil((due - time.time()) * 1000) + 1 if due else None
        ACTORS[kind].send_with_options(args=(due,), delay=delay)
