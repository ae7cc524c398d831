"""The jobs are plain functions and coroutines. The sleeps stand for calls to other services."""

import asyncio
import time

from redis import Redis
from rq import get_current_job
from rq.job import Job

from shop.ledger import note, note_start

PAYMENT_RETRIES = 3


async def send_receipt(order: int) -> str:
    await asyncio.to_thread(note_start)
    await asyncio.sleep(0.1)  # the mail service
    return f"receipt for order {order} sent"


def capture_payment(order: int, cents: int) -> str:
    note_start()
    time.sleep(0.3)  # the payment provider
    job = get_current_job()
    if job and job.retries_left == PAYMENT_RETRIES and fails_at_first(order):
        raise ConnectionError("the payment provider did not answer")
    return f"{cents / 100:.2f} captured for order {order}"


def fails_at_first(order: int) -> bool:
    return order % 10 == 0


def mark_paid(job: Job, connection: Redis, result: str) -> None:
    note("paid", job)


def alert_finance(job: Job, connection: Redis, *error: object) -> None:
    note("alert", job)


def book_courier(order: int) -> str:
    note_start()
    time.sleep(0.2)  # the courier
    return f"parcel-{order:06}"


async def ask_for_review(order: int) -> str:
    await asyncio.to_thread(note_start)
    await asyncio.sleep(0.1)  # the mail service
    return f"review of order {order} asked for"
