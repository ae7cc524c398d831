"""The jobs are plain functions and coroutines. The sleeps stand for calls to other services."""

import asyncio
import time

from shop.ledger import note_start


async def send_receipt(order: int) -> str:
    await asyncio.to_thread(note_start)
    await asyncio.sleep(0.1)  # the mail service
    return f"receipt for order {order} sent"


def capture_payment(order: int, cents: int) -> str:
    note_start()
    time.sleep(0.3)  # the payment provider
    return f"{cents / 100:.2f} captured for order {order}"


def book_courier(order: int) -> str:
    note_start()
    time.sleep(0.2)  # the courier
    return f"parcel-{order:06}"


async def ask_for_review(order: int) -> str:
    await asyncio.to_thread(note_start)
    await asyncio.sleep(0.1)  # the mail service
    return f"review of order {order} asked for"
