"""What became of the orders' jobs, by the ledger."""

import statistics
from collections import Counter

from shop.fates import Fates, print_unfinished
from shop.jobs import PAYMENT_RETRIES, fails_at_first
from shop.ledger import Entry
from shop.orders import CANCELLATION_WINDOW, DELIVERY_TIME, Order


def job_ids(orders: list[Order]) -> set[str]:
    return {job for order in orders for job in (order.receipt, order.payment, order.courier, order.review)}


def report(orders: list[Order], fates: Fates, ledger: list[Entry]) -> bool:
    """Print the report, and return whether all that should have happened did."""
    jobs = job_ids(orders)
    starts = [entry for entry in ledger if entry.event == "start" and entry.job in jobs]
    done = fates.finished & {start.job for start in starts}
    tries = Counter((start.job, start.retries_left) for start in starts)
    print(f"finished    {len(done)} of {len(jobs)}, on {len({start.pod for start in starts})} pods")
    # A job that RQ calls finished, but that never ran, is lost too.
    print_unfinished(fates._replace(lost=fates.lost | (fates.finished - done)), width=12)
    print(f"run twice   {len({job for (job, _), count in tries.items() if count > 1})}")

    # Places in the ledger, as the pods' clocks may differ.
    first = {(entry.event, entry.job): place for place, entry in reversed(list(enumerate(ledger)))}
    failing = [order for order in orders if fails_at_first(order.number)]
    in_a_new_process = {start.job for start in starts if not start.earlier_notes}
    checks = {
        "retries": [(order.payment, PAYMENT_RETRIES - 1) in tries for order in failing],
        "callbacks": [("paid", order.payment) in first for order in orders]
        + [("alert", order.payment) in first for order in failing],
        "dependents": [
            first.get(("paid", order.payment), len(ledger)) < first.get(("start", order.courier), 0)
            for order in orders
        ],
        "own process": [order.review in in_a_new_process for order in orders],
    }
    for name, happened in checks.items():
        print(f"{name:11} {sum(happened)} of {len(happened)}")
    print_lateness(orders, starts)
    return done == jobs and all(map(all, checks.values()))


def print_lateness(orders: list[Order], starts: list[Entry]) -> None:
    due = {order.receipt: order.at for order in orders}
    due |= {order.payment: order.at + CANCELLATION_WINDOW for order in orders}
    due |= {order.review: order.at + DELIVERY_TIME for order in orders}
    first_starts = {start.job: start.time for start in reversed(starts) if start.job in due}
    late = [1000 * (started - due[job].timestamp()) for job, started in first_starts.items()]
    if len(late) > 1:
        p99 = statistics.quantiles(late, n=100, method="inclusive")[-1]
        print(
            f"lateness    least {min(late):.0f} ms, median {statistics.median(late):.0f} ms, "
            f"99th percentile {p99:.0f} ms, most {max(late):.0f} ms"
        )
