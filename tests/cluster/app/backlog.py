"""A large backlog for the tests of flow control, made quickly."""

import time

from jobs import connection
from rq import Queue

STARTS = "test:starts"
# RQ would take most of a minute to enqueue so many, so Redis copies one job.
COPY = """
for n = ARGV[2], ARGV[3] do
  redis.call('COPY', 'rq:job:' .. ARGV[1], 'rq:job:copy-' .. n)
  redis.call('RPUSH', KEYS[1], 'copy-' .. n)
end
"""


def work(seconds):
    connection().rpush(STARTS, time.time())
    time.sleep(seconds)


def fill(count, seconds):
    queue = Queue("mail", connection=connection())
    job = queue.enqueue(work, seconds)
    for first in range(1, count, 5000):
        connection().eval(COPY, 1, queue.key, job.id, first, min(first + 5000, count) - 1)


def starts():
    return sorted(map(float, connection().lrange(STARTS, 0, -1)))
