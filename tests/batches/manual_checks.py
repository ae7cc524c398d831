"""test_manual.py runs these beside the manual's examples."""

import copying
import importing

from rq_delayed.testing import TestWorker


def test_one_summary_follows_the_last_row(queue):
    with TestWorker(queue) as worker:
        batch_id = importing.start_import(queue, ["1", "2", "bad"])
        assert worker.run()[-1].result == "2 rows done, 1 failed"
        assert queue.fetch_batch(batch_id).state == "failed"


def test_the_app_can_draw_a_bar(queue):
    job = queue.enqueue(copying.copy_rows, range(120))
    assert copying.describe(queue, job.id) == "waiting"
    with TestWorker(queue) as worker:
        worker.run()
    assert copying.describe(queue, job.id) == "copying rows: 100%"
    assert (queue.progress(job).done, queue.progress(job).total) == (120, 120)
