"""The producer: what the shop's web process calls when a customer checks out."""

from datetime import datetime, timedelta
from typing import NamedTuple

from redis import Redis
from rq import Callback, Retry

from rq_delayed import DelayedQueue
from shop import jobs

QUEUES = ("high", "default", "low")

# A real shop would wait minutes and days.
CANCELLATION_WINDOW = timedelta(seconds=2)
DELIVERY_TIME = timedelta(seconds=6)


class Order(NamedTuple):
    number: int
    at: datetime
    # The ids of its jobs.
    receipt: str
    payment: str
    courier: str
    review: str


def place_order(redis: Redis, number: int, cents: int, at: datetime) -> Order:
    """Schedule all that follows an order."""
    high, default, low = (DelayedQueue(name, connection=redis) for name in QUEUES)
    receipt = high.enqueue_at(at, jobs.send_receipt, number)
    payment = high.enqueue_at(
        at + CANCELLATION_WINDOW,
        jobs.capture_payment,
        args=(number, cents),
        retry=Retry(max=jobs.PAYMENT_RETRIES, interval=[1, 5, 30]),
        on_success=Callback(jobs.mark_paid),
        on_failure=Callback(jobs.alert_finance),
    )
    courier = default.enqueue(jobs.book_courier, number, depends_on=payment)
    review = low.enqueue_at(at + DELIVERY_TIME, jobs.ask_for_review, number)
    return Order(number, at, receipt.id, payment.id, courier.id, review.id)
