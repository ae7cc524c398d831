"""Each page and action, in a real browser, against real workers."""

from datetime import UTC, datetime, timedelta

import pytest

from console.visiting import Visitor
from support import jobs
from support.servers import free_port
from support.waiting import wait_for
from triage import app

pytestmark = pytest.mark.slow

HOUR = timedelta(hours=1)
SHOWN = r"<img src=x onerror=alert(1)>\x1b[31m\u202e"


def test_empty_pages_say_what_to_do_and_the_overview_fills_by_itself(rig, queue, visitor):
    visitor.sees("No queues yet", "rq-delayed enqueue").audit()
    for section, advice in {
        "Errors": "No failed jobs",
        "Jobs": "add a job",
        "Batches": "queue.batch",
        "Workers": "rq-delayed worker",
        "Schedules": "spec.schedules",
        "Limits": "rq-delayed limit",
        "Changes": "No recent changes",
    }.items():
        visitor.follow(section).sees(advice)
    visitor.follow("Overview").page.keyboard.type("/half-typed")
    rig.worker("--with-timer")
    wait_for(lambda: rig.redis.exists("rq:dq:v1:history-read:default"))
    queue.enqueue(jobs.note, "a")
    queue.enqueue_in(HOUR, jobs.note)
    visitor.sees("Healthy", "1 finished", "1 due")
    queue.enqueue(app.charge, 1)
    visitor.sees("Needs attention", "'default' are failing: 1 of 2 jobs failed").audit()
    search = visitor.page.get_by_label("Search all jobs")
    visitor.expect(search).to_be_focused()
    assert search.input_value() == "half-typed"
    visitor.follow("Hour").sees("1 h ago", "1 failed").follow("See its errors").sees("KeyError")


def test_from_an_error_to_its_traceback_and_its_cure(rig, queue, journal, console, visitor):
    charges = [queue.enqueue(app.charge, order, api_key="hunter2") for order in range(60)]
    other = queue.enqueue(app.ship, 1)
    rig.worker(env={"RQ_DELAYED_VERSION": "v7"})
    rig.wait_status("failed", *charges, other)

    visitor.follow("Errors").sees("61 failed jobs in 2 groups", "version v7").audit()
    visitor.follow("KeyError in triage.app.charge").sees("raise KeyError", "api_key=***").audit()
    visitor.follow("Next").sees("Jobs 51 to 60 of 60").follow(charges[0].id)
    visitor.sees("KeyError: 'no price for order 0'", "GMT+9").audit()
    journal.open("mended")
    visitor.press("Requeue").sees("Requeued 1 job")
    visitor.open(f"/job?id={charges[0].id}")  # a slow change ends on its page of progress
    visitor.expect(visitor.page.locator("h1")).to_contain_text("finished")

    visitor.follow("Errors").follow("KeyError in").press("Delete").sees("No job is selected")
    for job in charges[-2:]:
        visitor.page.get_by_label(f"Select {job.id}").check()
    visitor.press("Delete").sees("Delete 2 jobs?").audit().press("Go back").sees("KeyError in")
    visitor.page.get_by_label(f"Select {charges[-1].id}").check()
    visitor.press("Delete").press("Delete 1 job").sees("Deleted 1 job").follow("Go back")
    visitor.press("Requeue all…").press("Requeue 58 jobs").sees("Requeued 58 jobs").audit()
    rig.wait_status("finished", *charges[:-1])
    assert (rig.redis.exists(charges[-1].key), queue.failed_job_registry.get_job_ids()) == (0, [other.id])
    visitor.follow("Go back").sees("No failed job is in this group")
    visitor.follow("Errors").follow("TimeoutError in").press("Delete all…").press("Delete 1 job").sees(
        "Deleted 1"
    )
    assert queue.failed_job_registry.count == 0
    for line in (
        f"Requeued 1 job ({charges[0].id})",
        "Requeued 58 jobs (state failed, group of KeyError in triage.app.charge)",
        "Deleted 1 job",
    ):
        assert line in console.process.log


def test_jobs_are_found_run_moved_canceled_and_stopped(rig, queue, journal, visitor):
    early, moved, canceled = (
        queue.enqueue_in(HOUR, jobs.note, name) for name in ("early", "moved", "canceled")
    )
    failed, running = queue.enqueue(app.ship, 1), queue.enqueue(jobs.gated, "running")
    rig.worker("--concurrency", 2, env={"RQ_DELAYED_POD": "pod-a", "RQ_DELAYED_VERSION": "v7"})
    rig.wait_status("failed", failed)
    journal.wait("start", "running")

    for text, job in (("COURIER", failed), ("gated", running), (moved.id, moved)):
        visitor.page.keyboard.type(f"/{text}")
        with visitor.page.expect_navigation():
            visitor.page.keyboard.press("Enter")
        visitor.sees(job.id)
        assert early.id not in visitor.page.content()
    visitor.sees("It is not due yet").audit().press("Move", when="2031-01-01 09:00").sees("has no time zone")
    visitor.press("Move", when="2031-01-01 09:00+01:00").sees("1 Jan 2031, 17:00:00 GMT+9")
    assert queue.scheduled_job_registry.get_scheduled_time(moved).replace(microsecond=0) == datetime(
        2031, 1, 1, 8, tzinfo=UTC
    )

    visitor.follow("Jobs").follow("Scheduled 3").audit().page.get_by_label(f"Select {early.id}").check()
    visitor.press("Run now").sees("Queued 1 job early")
    rig.wait_status("finished", early)
    visitor.press("Filter", func="nothing").sees("No job matches").follow("Clear the filters")
    visitor.page.get_by_label("Select all on this page").check()
    visitor.press("Cancel").press("Cancel 2 jobs").sees("Canceled 2 jobs")
    assert {job.get_status() for job in (moved, canceled)} == {"canceled"}

    visitor.follow("Workers").sees("pod-a", "v7", "1 of 2", running.id).audit()
    visitor.follow("pod-a").sees("Workers on pod-a").audit().follow(running.id)
    visitor.press("Stop").press("Stop 1 job").sees("Asked to stop 1 job")
    rig.wait_status("stopped", running)


def test_a_schedule_shows_its_next_runs_and_runs_now(rig, queue, visitor):
    file = rig.folder / "schedules.yaml"
    file.write_text(
        "- {name: report, cron: '30 2 1 1 *', func: support.jobs.note, concurrencyPolicy: Forbid}"
    )
    rig.timer("--schedules", file)
    visitor.follow("Schedules").sees("30 2 1 1 * in UTC", "11:30:00 GMT+9")
    visitor.page.get_by_role("button", name="Run now: report").dblclick()
    visitor.sees("Queued a run of the schedule report", "waiting").audit()
    assert "forbids" not in visitor.page.content()
    visitor.press("Run now: report").sees("forbids overlaps")
    assert queue.count == 1


def test_stored_schedules_are_searched_paged_run_suspended_and_deleted(rig, queue, visitor):
    queue.set_schedules(queue.prepare_schedule(f"poll-{n:03}", "a.b", every=HOUR) for n in range(120))
    queue.with_key("<b>one</b>").set_schedule(
        "report", app.charge, args=[1], cron="30 2 1 1 *", failure_ttl=1
    )
    rig.worker("--with-timer")

    visitor.follow("Schedules").sees("Schedules 1 to 50 of 121", "every 1h").audit()
    visitor.press("Search", prefix="poll-0").follow("Next").sees("51 to 100 of 100", "poll-099")
    visitor.press("Search", prefix="nothing").sees("No schedule matches")
    visitor.press("Search", prefix="rep").sees("key <b>one</b>", "11:30:00 GMT+9").press("Run now: report")
    wait_for(
        lambda: (
            (found := queue.get_schedule("report")).last_outcome and not queue.fetch_job(found.last_job_id)
        )
    )
    visitor.sees("failed").press("Suspend: report").sees("Suspended the schedule report").audit()
    assert queue.get_schedule("report").is_suspended
    visitor.press("Resume: report").press("Delete: report").sees("Delete the schedule report?").audit()
    assert not queue.get_schedule("report").is_suspended
    visitor.press("Delete the schedule").sees("Deleted the schedule report", "No schedule matches")
    assert queue.get_schedule("report") is None


def test_a_queue_is_paused_limited_resumed_and_emptied(rig, queue, visitor):
    rig.worker()
    rig.wait_status("finished", queue.enqueue(jobs.note, "first"))
    visitor.follow("Limits").press("Pause default").sees("paused by hand, until it is resumed").audit()
    dropped = queue.enqueue(jobs.note, "dropped")
    visitor.follow("default").press("Set limits", rate="10").sees("'10' is not a rate")
    visitor.press("Set limits", rate="10/s", concurrency="2").sees("rate 10/s (by hand); concurrency 2")
    visitor.page.get_by_label("Applies to").select_option("One key")
    visitor.press("Set limits", concurrency="5", key="tenant 1").sees("own limits for 1 key").audit()
    visitor.press("Clear tenant 1").press("Clear all set by hand…").press("Clear the limits")
    visitor.press("Pause", **{"for": "10m"})
    visitor.sees("Paused default for 10 min", "s more.")
    visitor.press("Empty the queue…").press("Delete 1 job").sees("Deleted 1 job").follow("Go back")
    kept = queue.enqueue(jobs.note, "kept")
    visitor.press("Resume").sees("No rules")
    rig.wait_status("finished", kept)
    assert not rig.redis.exists(dropped.key)


def test_markup_and_escape_codes_stay_text_and_such_jobs_can_be_changed(rig, journal, visitor):
    queue, odd_id = rig.stock_queue(app.MARKUP), app.MARKUP.encode() + b"\n%41 \xff"
    job = queue.enqueue(app.shout, description=app.MARKUP)
    rig.redis.rename(job.key, b"rq:job:" + odd_id)  # RQ refuses such an id, but earlier versions did not
    rig.redis.lset(queue.key, 0, odd_id)
    worker = rig.worker(app.MARKUP, env={"RQ_DELAYED_POD": app.MARKUP})
    wait_for(lambda: rig.redis.zcard(queue.failed_job_registry.key))

    def shows_it():
        visitor.sees(SHOWN)
        assert visitor.page.locator("main img, main script").count() == 0
        return visitor

    for section in ("Overview", "Limits", "Workers"):
        visitor.follow(section)
        shows_it().follow("<img")
        shows_it()
    worker.stop()
    visitor.follow("Jobs")
    shows_it().follow("Errors")
    shows_it().follow("ValueError in")
    shows_it().follow(r"\n%41 \udcff")
    shows_it().sees("second line </pre><script>").audit().press("Requeue").sees("Requeued 1 job")
    assert rig.redis.lrange(queue.key, 0, -1) == [odd_id]
    visitor.follow("Limits").page.get_by_role("button", name="Pause <img").click()
    shows_it().sees("paused by hand")


def test_an_outage_of_redis_or_of_the_console_says_so_and_mends_itself(rig, queue, console, visitor):
    rig.server.kill()
    visitor.sees("Redis doesn't answer").audit()
    rig.server.start()
    queue.enqueue(jobs.note)
    visitor.sees("No worker or timer serves the queue")
    console.process.stop()
    offline = visitor.page.get_by_text("The console doesn't answer")
    visitor.expect(offline).to_be_visible()
    rig.command("console", "--port", console.process.port, "--token", console.address.partition("=")[2])
    visitor.expect(offline).to_be_hidden()
    visitor.complaints[:] = [line for line in visitor.complaints if "Failed to load resource" not in line]


def test_signing_in_by_the_form_under_a_prefix_and_out_again(rig, queue, browser):
    token, port = "a-token-of-some-length", free_port()
    address = f"http://ops.test:{port}/shop"
    rig.command("console", "--port", port, "--token", token, "--public-url", address).wait_for_log("is at")
    queue.enqueue(jobs.note)
    with browser.new_context() as context:
        visitor = Visitor(context, f"{address}/limits").sees("Sign in").audit()
        visitor.press("Sign in", token=token).press("Pause default").sees("Paused default")
        assert visitor.page.url == f"{address}/limits"
        visitor.press("Sign out").press("Sign in", token="wrong").sees("not this console's token")
        visitor.press("Sign in", token=token).sees("Overview")
        assert {"status of 401" in line for line in visitor.complaints} == {True}
