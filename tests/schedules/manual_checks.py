"""test_manual.py runs these beside the manual's examples."""

from datetime import UTC, datetime

import reports

from rq_delayed.testing import TestWorker


def test_a_customer_gets_a_report_each_monday_until_they_leave(queue):
    with TestWorker(queue, start=datetime(2030, 1, 4, tzinfo=UTC)) as worker:
        reports.subscribe(queue, 42, "Europe/Berlin")
        assert [f"{run.at:%a %d %H:%M}" for run in worker.advance(weeks=2)] == [
            "Mon 07 06:00",
            "Mon 14 06:00",
        ]
        assert queue.get_schedule("report-42").last_outcome == "finished"

        reports.unsubscribe(queue, 42)
        assert worker.advance(weeks=2) == []
