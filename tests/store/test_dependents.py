"""A failure and the release of the jobs that allow for it are one step."""

import threading

import pytest
from rq.job import Dependency

from support import jobs
from support.proxy import Cut, Proxy


def after(*parents, allow_failure=True):
    return Dependency(list(parents), allow_failure=allow_failure)


def test_a_worker_cut_off_just_after_a_failure_has_released_the_dependents_that_allow_it(rig, queue):
    parent, elsewhere = queue.enqueue(jobs.fail, "parent"), rig.stock_queue("elsewhere")
    unfinished = elsewhere.enqueue(jobs.note, "unfinished")
    released = elsewhere.enqueue(jobs.note, "released", depends_on=after(parent))
    strict = elsewhere.enqueue(jobs.note, "strict", depends_on=after(parent, allow_failure=False))
    blocked = elsewhere.enqueue(jobs.note, "blocked", depends_on=after(parent, unfinished))

    def cut_once_it_has_failed(request):
        if parent.get_status() == "failed":
            raise Cut

    with Proxy(rig.server.port, on_request=cut_once_it_has_failed) as proxy:
        rig.command("worker", env={"RQ_REDIS_URL": proxy.url})
        rig.wait_status("failed", parent)

        assert elsewhere.job_ids == [unfinished.id, released.id]
        assert [job.get_status() for job in (released, strict, blocked)] == ["queued", "deferred", "deferred"]
        assert set(elsewhere.deferred_job_registry.get_job_ids()) == {strict.id, blocked.id}


def test_a_job_runs_once_if_one_parent_finishes_just_after_the_other_fails(rig, queue, journal):
    failing, elsewhere = queue.enqueue(jobs.fail, "failing"), rig.stock_queue("elsewhere")
    finishing = elsewhere.enqueue(jobs.note, "finishing")
    child = elsewhere.enqueue(jobs.note, "child", depends_on=after(failing, finishing))
    child_has_run = threading.Event()

    def hold_once_it_has_failed(request):
        if failing.get_status() == "failed":
            child_has_run.wait()

    with Proxy(rig.server.port, on_request=hold_once_it_has_failed) as proxy:
        held_up = rig.command("worker", env={"RQ_REDIS_URL": proxy.url})
        rig.wait_status("failed", failing)
        rig.burst("elsewhere")
        child_has_run.set()
        held_up.stop()

    assert (child.get_status(), elsewhere.job_ids) == ("finished", [])
    assert len(journal.entries("start", "child")) == 1


@pytest.mark.parametrize("parents", [3, 40])
def test_a_job_waits_anew_for_a_parent_that_is_enqueued_again(rig, queue, parents):
    later, last = rig.stock_queue("later"), rig.stock_queue("last")
    first = queue.enqueue(jobs.identity, 0)
    others = [later.enqueue(jobs.identity, 0) for _ in range(parents - 1)]
    child = queue.enqueue(jobs.identity, 0, depends_on=[first, *others])
    rig.burst()
    last.enqueue(jobs.identity, 0, job_id=first.id)

    rig.burst("later", "--concurrency", 8)
    assert child.get_status() == "deferred"

    rig.burst("last", "default")
    assert child.get_status() == "finished"
