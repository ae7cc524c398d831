"""The example shop's import, and a job's relatives, in a browser."""

from support import jobs
from support.manual import ROOT

EXAMPLES = str(ROOT / "examples")


def test_from_a_batch_to_a_failed_rows_log_and_on_to_its_success(rig, queue, visitor, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    from shop.imports import start_import

    batch = start_import(queue, "<i>Acme</i>", rows=40)
    visitor.follow("Batches").sees("Catalogue of <i>Acme</i>", "running", "0 of 40").audit()
    rig.worker("--concurrency", 10, "--path", EXAMPLES)
    visitor.sees("40 of 40", "1 failed", "/s")
    assert visitor.page.get_by_role("progressbar").get_attribute("value") == "40"

    visitor.follow("Catalogue of").sees("the supplier's server did not answer", "On complete").audit()
    visitor.follow("1 job").sees("Only the members of", "import_row(40)").audit()
    [failed] = queue.failed_job_registry.get_job_ids()
    visitor.follow(failed).sees("2 of 4: fetching pictures", "Fetching picture 3 of row 40").audit()
    visitor.press("Requeue").follow(batch.id).sees("40 of 40 members ended")

    visitor.expect(visitor.page.locator("h1 .badge")).to_have_text("finished")
    summaries = [
        each
        for each in queue.finished_job_registry.get_job_ids()
        if "summary" in queue.fetch_job(each).func_name
    ]
    assert [queue.result(each) for each in summaries] == [
        "Catalogue of <i>Acme</i>: 39 rows imported, 1 failed"
    ]


def test_a_batchs_failures_are_requeued_and_the_rest_is_canceled(rig, queue, visitor):
    with queue.batch() as batch:
        failing = batch.enqueue("a.b")
        rig.burst()
        parent = batch.enqueue(jobs.note, "parent")
        child = batch.enqueue(jobs.note, "child", depends_on=parent)

    visitor.open(f"/job?id={parent.id}").sees("1 waiting dependent").follow(child.id).sees(
        "1 parent", parent.id
    ).audit()
    visitor.open(f"/jobs?q={batch.id}").press("Requeue failures…").press("Requeue 1 job").sees(
        "Requeued 1 job"
    )
    assert queue.job_ids == [parent.id, failing.id]
    visitor.follow("Go back").press("Cancel…").sees("3 pending members").audit().press("Cancel the batch")
    visitor.sees("and 3 jobs of it")
    assert (batch.state, queue.count) == ("canceled", 0)
