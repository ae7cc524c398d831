"""Jobs that count on a registered worker, on the URLs being loaded, and on a process of their own."""

import django_rq
from rq import Worker

from compat.site.models import Order, Report

STYLES = {}  # the views' module fills it, so it is empty until the URLs are loaded
_lines = []  # never emptied: under `rq worker` it ends with the job's process


class NoWorkerError(Exception):
    pass


def enqueue(queue_name, function, *args):
    queue = django_rq.get_queue(queue_name)
    if not Worker.count(queue=queue):
        raise NoWorkerError(f"no worker serves {queue_name}")
    return queue.enqueue(function, *args)


def write(report_id):
    report = Report.objects.get(id=report_id)
    orders = Order.objects.exclude(name="abandoned").order_by("name")
    _lines.extend(STYLES[report.style](order.name) for order in orders)
    report.text = " ".join(_lines)
    report.save()
    enqueue("high", publish, report_id)


def publish(report_id):
    Report.objects.filter(id=report_id).update(state="published")


def record_failure(job, kind, error, trace):
    if job.func_name == f"{__name__}.write":
        Report.objects.filter(id=job.args[0]).update(state="failed", text=repr(error))
