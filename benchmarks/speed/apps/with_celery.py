"""Celery has no coroutines. Its thread pool did better here than gevent, prefork and solo."""

from datetime import UTC, datetime

from celery import Celery

from speed.apps import work

app = Celery(broker=work.URL)
app.conf.task_ignore_result = True
TASKS = {"noop_async": app.task(work.noop), "sleep_async": app.task(work.sleep)}

if __name__ == "__main__":
    kind, dues = work.order()
    with app.producer_or_acquire() as producer:
        for due in dues:
            eta = datetime.fromtimestamp(due, UTC) if due else None
            TASKS[kind].apply_async((due,), eta=eta, producer=producer)
