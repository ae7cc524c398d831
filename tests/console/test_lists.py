"""What lists show and what their filters take, in a real browser. The tests share a Redis and a console."""

import re
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest
from rq.command import send_stop_job_command

from console.visiting import CLIPPED, start_console
from rq_delayed import DelayedQueue
from rq_delayed.admin.flows import doubts
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.workers import list_workers
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.session import Session
from support import jobs
from support.rig import Rig
from support.waiting import wait_for
from triage import app

pytestmark = pytest.mark.slow

HOUR = timedelta(hours=1)
TYPED = ["在庫\u3000なし", "10\u00a0kg", "نمی\u200cشود", "👩\u200d🚀 left"]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with closing(Rig(tmp_path_factory.mktemp("lists"))) as rig:
        yield rig, start_console(rig)


@pytest.fixture
def rig(shared):
    rig, _ = shared
    rig.redis.flushall()
    yield rig
    for process in rig.processes[1:]:
        process.kill()


@pytest.fixture
def console(shared, rig):
    return shared[1]


def listed(visitor):
    return visitor.page.locator("table.jobs td.wide > a").all_text_contents()


def main_text(visitor):
    return " ".join(visitor.page.inner_text("main").split())


def output(rig, *args):
    command = rig.command(*args)
    assert command.exit_code() == 0, command.log
    return command.log


def test_scheduled_jobs_are_listed_and_filtered_by_when_they_are_due(rig, queue, visitor):
    urgent = DelayedQueue("urgent", connection=rig.redis)
    later = [queue.enqueue_in((720 + number) * HOUR, jobs.note) for number in range(51)]
    soon = [urgent.enqueue_in(HOUR, jobs.note), queue.enqueue_in(1.5 * HOUR, jobs.note)]
    assert listed(visitor.open("/jobs?state=scheduled")) == [job.id for job in soon + later[:48]]
    visitor.press("Filter", since="2h").sees("2 jobs match").press("Run all now…").press("Run 2 jobs")
    wait_for(lambda: urgent.job_ids + queue.job_ids == [job.id for job in soon])


def test_a_group_counts_lists_and_deletes_only_the_jobs_that_match(rig, queue, visitor):
    made = [queue.enqueue(app.call, f"HTTP {code}") for code in [503] * 6 + [404] * 2]
    rig.burst()
    visitor.follow("Errors").press("Filter", error="503").sees("6 failed jobs in 1 group", "HTTP 503")
    visitor.press("Filter", error="404").sees("2 failed jobs").follow("ConnectionError in").audit()
    visitor.press("Delete all…").press("Delete 2 jobs").sees("Deleted 2 jobs")
    assert set(queue.failed_job_registry.get_job_ids()) == {job.id for job in made[:6]}


def test_text_is_shown_and_sent_back_as_it_was_typed(rig, console, visitor):
    orders = DelayedQueue("注文", connection=rig.redis)
    made = {text: orders.enqueue(app.call, text) for text in [*TYPED, "evil\u202e\x1b"]}
    orders.enqueue(app.log_in, "expired at noon")
    rig.burst("注文")
    in_terminal, in_page = output(rig, "jobs"), visitor.open("/jobs").page.locator("main").text_content()
    for text in (*TYPED, "注文", r"evil\u202e\x1b", "InvalidToken: expired at noon"):
        assert (text in in_terminal, text in in_page) == (True, True), text
    for text, job in made.items():
        visitor.open("/jobs?state=failed").page.locator("main [name=queue]").select_option("注文")
        visitor.press("Filter", error=text).sees("1 job matches")
        assert "queue=%E6%B3%A8%E6%96%87" in visitor.page.url
        assert "%E6" not in visitor.page.locator("main").text_content()
        visitor.press("Requeue all…").press("Requeue 1 job").sees("Requeued 1 job")
        assert orders.job_ids[-1] == job.id
    wait_for(lambda: all(text in console.process.log for text in (*TYPED, "注文")))
    assert "\u202e" not in console.process.log + in_terminal + in_page


def test_the_longest_running_jobs_are_found_and_a_stopped_one_is_called_so(rig, queue, journal, visitor):
    """A stock worker has the longest, and a dozen of our processes come before it by name."""
    stock = rig.stock_queue("stock").enqueue(jobs.gated, "stock")
    rig.stock("worker", "--name", "zzz", "stock")
    journal.wait("start", "stock")
    ours = [queue.enqueue(jobs.gated, f"ours-{number}") for number in range(12)]
    rig.worker("--name", "ours", "--processes", 12)
    rig.wait_status("started", *ours)
    for job in ours:
        job.refresh()
    ours.sort(key=lambda job: job.started_at)
    assert listed(visitor.follow("Workers")) == [job.id for job in (stock, *ours[:9])]

    for job in (stock, ours[0]):
        send_stop_job_command(rig.redis, job.id)
    rig.wait_status("stopped", stock, ours[0])
    paths = ("/errors", "/jobs?state=failed", f"/job?id={stock.id}", f"/job?id={ours[0].id}")
    shown = [visitor.open(path).page.locator("main").text_content() for path in paths]
    shown.append(visitor.open("/errors").follow("stopped in").page.locator("main").text_content())
    shown += [output(rig, *args) for args in (["errors"], ["jobs"], ["show", stock.id])]
    for text in shown:
        assert ("stopped" in text, "failed" in text, "work-horse" in text) == (True, False, False), text


def test_a_schedule_keeps_how_and_when_its_last_run_ended(rig, queue, visitor):
    for name in ("done", "dropped"):
        queue.set_schedule(name, jobs.identity, args=[1], every="1d", result_ttl=0)
        output(rig, "run", name)
    output(rig, "delete", queue.job_ids[1])
    rig.burst()
    rows = visitor.follow("Schedules").page.locator("tbody tr")
    for row, outcome in zip(rows.all(), ("Finished", "Deleted"), strict=True):
        visitor.expect(row).to_contain_text(re.compile(rf"{outcome} (now|\d+ s ago)"))

    output(rig, "run", "dropped")  # a stock worker tells a schedule nothing, so the next run looks
    rig.redis.hset(queue.jobs[0].key, "result_ttl", 500)
    rig.stock("worker", "--burst").wait_for_stock_sign_off()
    output(rig, "run", "dropped")
    visitor.expect(rows.last).to_contain_text(re.compile(r"Before that: finished (now|\d+ s ago)"))


def test_each_way_to_strand_a_job_says_so_in_its_question_and_its_result(queue, visitor):
    with queue.batch() as batch:
        member = batch.enqueue(jobs.note)
        batch.enqueue(jobs.note, depends_on=member)  # is canceled too, so it is not stranded
    parents = [queue.enqueue_in(HOUR, jobs.note) for _ in range(3)]
    for parent, path, button, confirmation in (
        (parents[0], f"/job?id={parents[0].id}", "Delete", "Delete 1 job"),
        (parents[1], "/jobs?state=scheduled", "Cancel", "Cancel 1 job"),
        (parents[2], "/jobs?state=scheduled", "Delete all…", "Delete 1 job"),
        (member, f"/batch?id={batch.id}", "Cancel…", "Cancel the batch"),
    ):
        child = queue.enqueue(jobs.note, depends_on=parent)
        visitor.open(path)
        if button == "Cancel":
            visitor.page.get_by_label(f"Select {parent.id}").check()
        warning = f"This leaves 1 dependent job stranded (see `rq-delayed cancel --stranded`): {child.id}"
        question = main_text(visitor.press(button).sees(confirmation))
        assert (warning in question, "They" in question) == (True, False), question
        visitor.press(confirmation).sees(warning, "Deleted" if "Delete" in button else "Canceled")


def test_a_change_of_all_takes_the_filters_as_they_are_typed(queue, visitor):
    queue.enqueue(jobs.identity, 1)
    kept = [queue.enqueue(jobs.note).id for _ in range(2)]
    visitor.open("/jobs?state=waiting").press("Delete all…", func="identity").sees("?")
    assert "Delete 1 job?" in main_text(visitor)
    visitor.open("/jobs?state=waiting").press("Delete all…", since="soon").sees("is not a duration")
    visitor.open("/jobs?state=waiting&func=note").press("Delete all…", func="", q="identity")
    visitor.press("Delete 1 job").sees("Deleted 1 job")
    assert queue.job_ids == kept


def test_every_filter_in_force_is_shown_and_can_be_dropped(rig, queue, visitor):
    for name in ("a", "z"):  # The group is named whichever queue has it.
        DelayedQueue(name, connection=rig.redis).enqueue(app.call, "HTTP 503")
    with queue.batch() as batch:
        batch.enqueue(app.charge, 7)
    rig.burst("a", "default", "z")
    visitor.open(f"/batch?id={batch.id}").follow("1 job")
    group = re.search(r"group=(\w+)", visitor.page.url)[1]
    assert "Only the group of KeyError in triage.app.charge" in main_text(visitor)
    visitor.audit()
    given = {"q": "price", "func": "app.charge", "error": "keyerr", "version": "v77", "since": "93m"}
    given |= {"queue": "default", "batch": batch.id, "group": group}
    query = "&".join(f"{name}={value}" for name, value in given.items())
    for path in ("/jobs", "/errors", f"/errors/{group}"):
        page = visitor.open(f"{path}?{query}").page
        fields = page.locator("main :is(input:not([type=hidden]), select)")
        in_fields = dict(fields.evaluate_all("all => all.map(each => [each.name, each.value])"))
        for name, value in given.items():
            if in_fields.get(name) != value and not (name == "group" and group in path):
                link = page.get_by_role("link", name=f"Drop this filter: {'text' if name == 'q' else name}")
                assert ("KeyError in" if name == "group" else value) in link.locator("..").inner_text()
                left = set(re.findall(r"(\w+)=", link.get_attribute("href"))) | {"group"} - {name}
                assert left == given.keys() - {name}, path
    assert f"batch={batch.id}" in visitor.open(f"/errors?{query}").press("Filter").page.url


def test_a_stock_worker_is_told_from_ours_and_a_retired_one_serves_nothing(rig, visitor):
    rig.stock("worker", "--name", "theirs", "stock")
    rig.worker()
    wait_for(lambda: len(list_workers(Inspector(Session(rig.redis, Trouble())))) == 2)
    inspector = Inspector(Session(rig.redis, Trouble()))
    [ours] = (each for each in list_workers(inspector) if each.lease)
    for path in ("/workers", f"/worker?host={ours.host}"):
        rows = visitor.open(path).page.locator("tbody tr").all_inner_texts()
        assert sorted(("default" in row, "stock RQ" in row) for row in rows) == [(False, True), (True, False)]
    assert doubts(inspector, "default", [ours]) == []
    assert "no worker or timer serves" in doubts(inspector, "default", [replace(ours, retired="replaced")])[0]


def test_no_field_clips_its_hint_or_its_choice_on_a_small_phone(queue, visitor):
    job = queue.enqueue_in(HOUR, jobs.note)
    queue.set_schedule("report", jobs.note, every=HOUR)
    visitor.page.set_viewport_size({"width": 375, "height": 800})
    paths = ("/queue?queue=default", "/jobs", "/errors", "/schedules", f"/job?id={job.id}")
    assert [text for path in paths for text in visitor.open(path).page.evaluate(CLIPPED)] == []
