"""The producer: what the shop's web process calls when a customer checks out."""

from datetime import datetime, timedelta

from redis import Redis

from rq_delayed import DelayedQueue
from shop import jobs

# A real shop would wait minutes, hours and days.
CANCELLATION_WINDOW = timedelta(seconds=2)
PACKING_TIME = timedelta(seconds=4)
DELIVERY_TIME = timedelta(seconds=6)


def place_order(redis: Redis, order: int, cents: int, at: datetime) -> dict[str, datetime]:
    """Schedule all that follows an order. Returns when each job is due, by its id."""
    steps = [
        ("high", at, jobs.send_receipt, [order]),
        ("high", at + CANCELLATION_WINDOW, jobs.capture_payment, [order, cents]),
        ("default", at + PACKING_TIME, jobs.book_courier, [order]),
        ("low", at + DELIVERY_TIME, jobs.ask_for_review, [order]),
    ]
    return {
        DelayedQueue(queue, connection=redis).enqueue_at(due, function, *args).id: due
        for queue, due, function, args in steps
    }
