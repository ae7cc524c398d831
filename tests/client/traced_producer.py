"""Each request adds jobs in one way."""

import asyncio
import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import redis
import redis.asyncio
import rq
from opentelemetry import baggage, context

from client import traced_app as app
from client.traced_app import span
from rq_delayed import AsyncDelayedQueue, DelayedQueue

connection = redis.Redis.from_url(os.environ["RQ_REDIS_URL"])
queue, past = DelayedQueue(connection=connection), datetime(2020, 1, 1, tzinfo=UTC)
work = queue.prepare_data(app.work)

with span("retry"):
    queue.enqueue_in(timedelta(milliseconds=1), app.fail_once, "4111-1111", retry=rq.Retry(1), job_id="pay")
with span("snooze"):
    queue.enqueue(app.snooze_once)
with span("leak"):
    queue.enqueue(app.leave_a_context)
with span("stock"):
    rq.Queue(connection=connection).enqueue(app.fail_once, "4111-1111", retry=rq.Retry(1), job_id="stock")
with span("parent"):
    parent = queue.enqueue(app.Report().handle, job_id="parent")
with span("dependent"):
    queue.enqueue(app.work, depends_on=parent.id, job_id="dependent")
with span("many"):
    queue.enqueue_many([work, work])
    queue.enqueue_many_at([(past, work)] * 2)
with span("debounced away"):
    queue.debounce("name", 60, app.work)
with span("debounce"):
    queue.debounce("name", 0, app.work)
with span("refused"), suppress(redis.ResponseError):
    connection.set("rq:job:taken", "no hash")
    queue.enqueue(app.work, job_id="taken")
with span("made"):
    made = queue.create_job(app.work)
queue.enqueue_job(made)
with span("schedule"):
    queue.set_schedule("report", app.Report().handle, cron="0 0 1 1 *")
    queue.run_schedule("report")
with span("replaced"):
    queue.enqueue_in(timedelta(hours=1), app.work, job_id="reused")
rq.Queue(connection=connection).enqueue(app.work, job_id="reused")
with queue.batch(on_complete=work, on_success=work) as batch:  # in no request
    batch.enqueue(app.add_member)
    batch.enqueue_many([work])
with span("damaged"):
    damaged = queue.enqueue(app.work, job_id="damaged")
    connection.hset(damaged.key, "dq:v1:trace", connection.hget(damaged.key, "created_at") + b" [\xff")


async def request(tasks_queue, number):
    context.attach(baggage.set_baggage("tenant", str(number)))
    with span(f"async {number}"):
        await tasks_queue.enqueue(app.work_async)
        await tasks_queue.enqueue_at(past, app.fail_async)


async def serve():
    client = redis.asyncio.Redis.from_url(os.environ["RQ_REDIS_URL"])
    queues = [AsyncDelayedQueue(connection=each) for each in (connection, client)]
    await asyncio.gather(*(request(queues[number % 2], number) for number in range(12)))
    with span("awaited batch"):
        async with queues[1].batch(on_complete=work) as tasks_batch:
            await tasks_batch.enqueue(app.work, depends_on=parent, job_id="awaited")


asyncio.run(serve())
