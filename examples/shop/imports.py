"""Imports a supplier's catalogue: a job for each row, and one mail when all have ended."""

import logging
import time

from rq import get_current_job

from rq_delayed import Batch, DelayedQueue, current_batch, progress

log = logging.getLogger(__name__)
log.setLevel(logging.INFO)

PICTURES_PER_ROW = 4


def start_import(queue: DelayedQueue, supplier: str, rows: int) -> Batch:
    summary = queue.prepare_data(send_summary, [supplier])
    with queue.batch(on_complete=summary, description=f"Catalogue of {supplier}") as batch:
        batch.enqueue_many(queue.prepare_data(import_row, [row]) for row in range(1, rows + 1))
    return batch


def import_row(row: int) -> None:
    job = get_current_job()
    is_first_try = not (job and job.latest_result())
    for picture in range(1, PICTURES_PER_ROW + 1):
        log.info("Fetching picture %d of row %d", picture, row)
        time.sleep(0.1)  # the supplier's server
        if row % 40 == 0 and picture == 3 and is_first_try:
            raise TimeoutError("the supplier's server did not answer")
        progress(picture, total=PICTURES_PER_ROW, message="fetching pictures")


def send_summary(supplier: str) -> str:
    batch = current_batch()
    assert batch
    counts = batch.counts
    return f"Catalogue of {supplier}: {counts.finished} rows imported, {counts.failed} failed"
