"""A periodic job that books its own successor. The worker's command books the first."""

from datetime import timedelta

import django_rq

from compat.site.models import Order, Sweep

BATCH = 2


def booked():
    queue = django_rq.get_queue()
    ids = [*queue.job_ids, *queue.scheduled_job_registry.get_job_ids()]
    jobs = queue.job_class.fetch_many(ids, connection=queue.connection)
    return [job for job in jobs if job and job.func_name == f"{__name__}.sweep"]


def book_once():
    if not booked():
        django_rq.enqueue(sweep)


def sweep():
    abandoned = Order.objects.filter(name="abandoned")
    try:
        deleted, _ = Order.objects.filter(id__in=abandoned[:BATCH]).delete()
        Sweep.objects.create(deleted=deleted)
    finally:
        pause = timedelta(seconds=1) if abandoned.exists() else timedelta(days=1)
        django_rq.get_queue().enqueue_in(pause, sweep)
