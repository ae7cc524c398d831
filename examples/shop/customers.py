"""A weekly report for each customer, on Monday morning where they live."""

from rq_delayed import DelayedQueue, Schedule


def send_report(customer: int) -> str:
    return f"report for customer {customer} sent"


def subscribe(queue: DelayedQueue, customer: int, zone: str) -> Schedule:
    """Call it again when they move: the schedule is changed, and never doubled."""
    return queue.set_schedule(
        f"report-{customer}", send_report, args=[customer], cron="0 7 * * MON", time_zone=zone
    )


def unsubscribe(queue: DelayedQueue, customer: int) -> None:
    queue.delete_schedule(f"report-{customer}")
