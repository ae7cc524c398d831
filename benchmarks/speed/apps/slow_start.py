"""The worker script of an app that takes 5 s to import."""

import time

from redis import Redis
from rq import Worker

from speed.apps import work

time.sleep(5)
Worker(["default"], connection=Redis.from_url(work.URL)).work()
