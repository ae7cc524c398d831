"""test_manual.py runs these beside the manual's examples."""

from unittest.mock import patch

import exporting
import indexing
import shipping
import throttling

from rq_delayed.testing import TestWorker


def test_a_pause_ends_by_itself(queue):
    with TestWorker(queue) as worker:
        throttling.take_a_break(queue)
        queue.enqueue(exporting.export, 1)
        assert worker.advance(minutes=9) == []
        assert len(worker.advance(minutes=2)) == 1


def test_six_a_minute(queue):
    with TestWorker(queue) as worker:
        throttling.slow_down(queue)
        for order in range(20):
            queue.enqueue(exporting.export, order)
        assert len(worker.advance(seconds=59)) == 6


def test_a_small_customer_does_not_wait_for_a_large_one(queue):
    exporting.start_export(queue, "large", range(100))
    exporting.start_export(queue, "small", ["only"])
    with TestWorker(queue) as worker:
        assert worker.run()[1].args == ("only",)


def test_three_edits_are_indexed_once(queue):
    with TestWorker(queue) as worker:
        for text in ("first", "second", "third"):
            indexing.on_edit(queue, 42, text)
            worker.advance(seconds=10)
        worker.advance(seconds=30)
        assert [run.args for run in worker.runs] == [(42, "third")]


def test_a_429_holds_the_queue_and_fails_nothing(queue):
    answers = [(429, {"Retry-After": "30"}), (200, {}), (200, {})]
    with TestWorker(queue) as worker, patch("shipping.call_carrier", side_effect=answers):
        shipping.start_shipping(queue, 1)
        shipping.start_shipping(queue, 2)
        assert [run.status for run in worker.run()] == ["snoozed"]
        runs = worker.advance(seconds=31)
        assert [(run.args, run.status) for run in runs] == [((1,), "finished"), ((2,), "finished")]


def test_eight_retries_over_some_minutes(queue):
    assert 255 <= sum(shipping.start_shipping(queue, 1).retry_intervals) <= 510
