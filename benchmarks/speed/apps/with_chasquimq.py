import asyncio
import os
import sys
from datetime import UTC, datetime

from chasquimq import Queue, Worker

from speed.apps import work


async def handle(job):
    await getattr(work, job.name)(job.data["due"])


async def serve():
    await Worker(
        "default", handle, redis_url=work.URL, concurrency=work.CONCURRENCY, store_results=True
    ).run()


async def enqueue(kind, dues):
    queue = Queue("default", redis_url=work.URL)
    jobs = [{"name": kind, "data": {"due": due}} for due in dues]
    for job, due in zip(jobs, dues, strict=True):
        if due:
            job["delay_ms"] = datetime.fromtimestamp(due, UTC)
    for first in range(0, len(jobs), 1000):
        await queue.add_bulk(jobs[first : first + 1000])
    await queue.close()
    os._exit(0)  # its native threads can crash the interpreter's own exit


asyncio.run(serve() if sys.argv[1] == "worker" else enqueue(*work.order()))
