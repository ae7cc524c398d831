import asyncio
from datetime import UTC, datetime

from arq import create_pool
from arq.connections import RedisSettings

from speed.apps import work


async def noop_async(context, due):
    work.noop(due)


async def sleep_async(context, due):
    await work.sleep_async(due)


class Settings:
    functions = (noop_async, sleep_async)
    redis_settings = RedisSettings.from_dsn(work.URL)
    max_jobs = work.CONCURRENCY
    poll_delay = 0.01


QUIET = {"version": 1, "root": {"level": "WARNING"}}


async def enqueue(kind, dues):
    pool = await create_pool(Settings.redis_settings)
    for due in dues:
        # arq cuts a due time to milliseconds, so it is given the next one.
        await pool.enqueue_job(
            kind, due, _defer_until=datetime.fromtimestamp(due + 0.001, UTC) if due else None
        )


if __name__ == "__main__":
    asyncio.run(enqueue(*work.order()))
