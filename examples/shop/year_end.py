"""`python -m shop.year_end start|finish`: the jobs that the demo's deploys happen to."""

import os
import sys
import time
from collections import Counter
from datetime import timedelta

from redis import Redis
from rq import Queue

from shop import ledger
from shop.fates import follow, print_unfinished

INVOICES = 2000
STOCKTAKE_SECONDS = 90  # three times the grace period
PATIENCE = timedelta(minutes=3)  # with no job finishing
RESULT_TTL = 86_400  # RQ's 500 s could pass on a slow machine before `finish` looks


def take_stock() -> None:
    ledger.note_start()
    time.sleep(STOCKTAKE_SECONDS)


def send_invoice(order: int) -> str:
    vat = float(os.environ.get("VAT_RATE", "0.19"))  # The bad release sets it to "20%".
    time.sleep(1)  # the accounting service
    return f"invoice for order {order} sent, with {vat:.0%} VAT"


def start(queue: Queue) -> int:
    queue.enqueue("shop.year_end.take_stock", job_id="stocktake", job_timeout=600, result_ttl=RESULT_TTL)
    queue.enqueue_many(
        [
            queue.prepare_data(
                "shop.year_end.send_invoice", [order], job_id=f"invoice-{order}", result_ttl=RESULT_TTL
            )
            for order in range(INVOICES)
        ]
    )
    return 0


def finish(queue: Queue) -> int:
    """Waits for the jobs, and reports. Returns 1 if any is missing or the stocktake started twice."""
    jobs = {"stocktake", *(f"invoice-{order}" for order in range(INVOICES))}
    *_, fates = follow([queue], jobs, PATIENCE)
    starts = Counter(entry.job for entry in ledger.entries(queue.connection))["stocktake"]
    print(f"finished              {len(fates.finished):,} of {len(jobs):,}")
    print_unfinished(fates, width=22)
    print(f"the stocktake's runs  {starts}")
    return int(fates.finished != jobs or starts != 1)


if __name__ == "__main__":
    step = {"start": start, "finish": finish}[sys.argv[1]]
    sys.exit(step(Queue(connection=Redis.from_url(os.environ["RQ_REDIS_URL"]))))
