"""The commands of the guide to failed jobs."""

import re
import shlex

from support import manual

[PAGE] = manual.how_to("failed-jobs")


def test_the_commands_find_the_failed_job_and_requeue_it(rig, queue, run, ask):
    job = queue.enqueue("triage.app.price_basket", "gift-card", job_id="basket-1042")
    assert rig.worker("--burst").exit_code() == 0
    [group] = ask("errors")["groups"]
    page = PAGE.read_text().replace("09fce62510", group["id"])
    errors, show, requeue, jobs, delete = (
        shlex.split(line) for line in re.findall(r"^(?:\$ )?rq-delayed (.+)", page, re.MULTILINE)
    )
    for command in (errors, show, jobs):
        assert job.id in run(*command)
    assert "1 failed on default" in run(*delete)
    run(*requeue)
    assert queue.job_ids == [job.id]
