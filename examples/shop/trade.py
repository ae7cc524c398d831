"""`python -m shop.trade`: places orders until it is stopped, some of which go wrong."""

import itertools
import math
import os
import random
import time
from datetime import UTC, datetime, timedelta

from redis import Redis
from rq import Retry

from rq_delayed import DelayedQueue
from shop import customers, imports, jobs, troubles
from shop.orders import QUEUES, place_order

WAVE_SECONDS = 420
ORDERS_PER_IMPORT = 200
ZONES = ("Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Sydney")


def main() -> None:
    redis = Redis.from_url(os.environ["RQ_REDIS_URL"])
    high, default, low = (DelayedQueue(name, connection=redis) for name in QUEUES)
    crm = DelayedQueue("crm", connection=redis)
    crm.limit(rate="4/s")
    for customer in range(1, 121):
        customers.subscribe(low, customer, ZONES[customer % len(ZONES)])
    catalogue = DelayedQueue("catalogue", connection=redis)
    catalogue.limit(concurrency=2)  # the supplier's server is small
    for order in itertools.count(1000):
        if order % ORDERS_PER_IMPORT == 0:
            imports.start_import(catalogue, f"supplier {order // ORDERS_PER_IMPORT}", rows=400)
        place_order(redis, order, cents=999 + order, at=datetime.now(UTC))
        high.enqueue(troubles.price_basket, order, ["mug", "gift-card" if order % 17 == 0 else "shirt"])
        default.enqueue(troubles.check_address, order, "1O115" if order % 23 == 0 else "10115")
        low.enqueue_in(timedelta(minutes=random.expovariate(1 / 90)), jobs.ask_for_review, order)
        crm.with_key(f"store-{order % 3}").enqueue(
            troubles.sync_customer, order, api_key="not-a-real-key", retry=Retry(1, interval=5)
        )
        time.sleep(1 / (1.5 + math.sin(time.time() / WAVE_SECONDS * math.tau)))


if __name__ == "__main__":
    main()
