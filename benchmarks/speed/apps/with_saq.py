import asyncio

from saq import Queue

from speed.apps import work

queue = Queue.from_url(f"{work.URL}?max_connections=1000")


async def noop_async(context, *, due):
    work.noop(due)


async def sleep_async(context, *, due):
    await work.sleep_async(due)


settings = {"queue": queue, "functions": [noop_async, sleep_async], "concurrency": work.CONCURRENCY}


async def enqueue(kind, dues):
    for due in dues:
        await queue.enqueue(kind, due=due, scheduled=due or 0)


if __name__ == "__main__":
    asyncio.run(enqueue(*work.order()))
