import pytest
from rq import RateLimit

from support import jobs


@pytest.mark.parametrize("withdraw", ["cancel", "delete"])
def test_a_job_withdrawn_while_it_runs_frees_its_rate_limit_slot_when_it_ends(rig, queue, journal, withdraw):
    limit = RateLimit(key="scarce", concurrency=1)
    running = queue.enqueue(jobs.gated, "running", rate_limit=limit)
    waiting = queue.enqueue(jobs.note, "waiting", rate_limit=limit)
    worker = rig.worker()
    journal.wait("start")

    getattr(running, withdraw)()
    assert waiting.get_status() == "rate_limited"
    journal.open()
    worker.stop()

    assert waiting.get_status() in ("queued", "finished")
