import django_rq
from django.db import transaction

from compat.site.models import Order
from support import jobs


def connect():
    """As an app does that reads its database while it loads."""
    Order.objects.count()


@django_rq.job
def place(name):
    with transaction.atomic():
        order = Order.objects.create(name=name)
        django_rq.enqueue(order.ship, job_id=f"ship-{name}")


def place_and_fail(name):
    Order.objects.create(name=name)
    jobs.fail(name)


async def place_async(name):
    await Order.objects.acreate(name=name)


async def read_slowly(name):
    count = 0
    async for _ in Order.objects.filter(name=name).aiterator(chunk_size=1):
        await jobs.gated_async(name)
        count += 1
    return count


def record(job, *details):
    Order.objects.create(name=f"after {job.args[0]}")
