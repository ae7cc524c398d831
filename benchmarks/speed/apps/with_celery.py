"""Celery has no coroutines. Its thread pool did better here than gevent, prefork and solo."""

import os
import sys
import time
from datetime import UTC, datetime

from celery import Celery, chord

from speed.apps import work

WITH_RESULTS = "WITH_RESULTS" in os.environ  # which a chord needs
app = Celery(broker=work.URL, backend=work.URL if WITH_RESULTS else None)
app.conf.task_ignore_result = not WITH_RESULTS
TASKS = {"noop_async": app.task(work.noop), "sleep_async": app.task(work.sleep)}

if __name__ == "__main__":
    kind, dues = work.order()
    if kind == "batch":
        began, task = time.time(), TASKS["noop_async"]
        chord([task.s() for _ in dues])(task.si(began))
        sys.exit()
    with app.producer_or_acquire() as producer:
        for due in dues:
            eta = datetime.fromtimestamp(due, UTC) if due else None
            TASKS[kind].apply_async((due,), eta=eta, producer=producer)
