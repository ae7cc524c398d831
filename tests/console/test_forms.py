"""A form comes back as it was sent, a change is made once, and "Go back" leads to the list."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from console.test_guard import TOKEN, routes
from console.visiting import Visitor, start_console
from rq_delayed.console import once
from rq_delayed.errors import SetupError
from support import jobs
from support.proxy import Cut, Proxy

HOUR = timedelta(hours=1)
RUN, REPEATED = {"name": "report"}, "had been sent before"


def field(visitor, name):
    return visitor.page.locator(f"main :is(input:not([type=hidden]), select)[name={name}]")


def has_mistake(visitor, name, message, **values):
    visitor.expect(field(visitor, name)).to_have_accessible_description(re.compile(message))
    assert {each: field(visitor, each).input_value() for each in values} == values
    assert visitor.page.get_by_text(re.compile(message)).count() == 1


def refresh(visitor):
    visitor.page.evaluate("refresh()")


def forgive(visitor, *statuses):
    visitor.complaints[:] = [
        line for line in visitor.complaints if not any(f"status of {each}" in line for each in statuses)
    ]


@pytest.mark.slow
def test_each_form_comes_back_with_its_values_and_its_mistake_beside_its_field(rig, queue, visitor):
    queue.enqueue_in(HOUR, jobs.note, job_id="a")
    visitor.open("/queue?queue=default").page.get_by_label("Applies to").select_option("One key")
    limits = {"rate": "10 per sec", "concurrency": "3", "key": '注文 "><b>'}
    visitor.press("Set limits", **limits)
    for again in (lambda: None, lambda: refresh(visitor), visitor.page.reload):
        again()
        has_mistake(visitor, "rate", "is not a rate", scope="key", **limits)
    visitor.audit().press("Set limits", rate="10/s", concurrency="many")
    has_mistake(visitor, "concurrency", "a whole number", rate="10/s", concurrency="many", scope="key")
    visitor.press("Set limits", concurrency="3", key="")
    has_mistake(visitor, "key", "give the key", rate="10/s", scope="key")
    visitor.press("Set limits", key="t1").sees("Set rate 10/s and concurrency 3 on the key t1 of default")
    assert (field(visitor, "rate").input_value(), "draft" in visitor.page.url) == ("", False)
    visitor.press("Pause", **{"for": "1400"})
    has_mistake(visitor, "for", "has no unit", **{"for": "1400"})
    visitor.open("/job?id=a").press("Move", when="14:30")
    has_mistake(visitor, "when", "has no date", when="14:30")

    visitor.open("/jobs?state=scheduled").press("Filter", func="note", since="soon")
    has_mistake(visitor, "since", "was left out", func="note", since="soon")
    visitor.sees("support.jobs.note").audit()
    assert "all…" not in visitor.page.content()
    visitor.open("/errors").press("Filter", since="2027")
    has_mistake(visitor, "since", "has no unit", since="2027")
    visitor.open("/jobs?state=late&since=soon").sees("'late' is no state", "support.jobs.note")
    has_mistake(visitor, "since", "is not a duration", since="soon")
    forgive(visitor, 400)


@pytest.mark.slow
def test_a_refresh_or_an_outage_loses_nothing_that_was_typed_or_ticked(rig, queue, visitor):
    queue.enqueue_in(HOUR, jobs.note, job_id="a")
    visitor.open("/queue?queue=default").page.get_by_label("Applies to").select_option("Each key")
    field(visitor, "rate").press_sequentially("10")
    rig.redis.save()
    rig.server.kill()
    refresh(visitor)
    visitor.sees("Redis doesn't answer, so this page is out of date").page.keyboard.type("/")
    rig.server.start()
    queue.pause()  # which changes the page around the form
    refresh(visitor)
    visitor.sees("Paused by hand").page.keyboard.type("s")
    assert [field(visitor, name).input_value() for name in ("rate", "scope")] == ["10/s", "each"]

    rig.server.kill()
    visitor.press("Set limits").sees("may not have been done", "This page keeps trying")
    rig.server.start()
    visitor.expect(field(visitor, "rate")).to_have_value("10/s")
    visitor.press("Set limits").sees("Set each key's rate 10/s on default")

    visitor.open("/jobs?state=scheduled").page.get_by_label("Select a", exact=True).check()
    visitor.page.evaluate("for (const each of document.getElementsByName('ticket')) each.value = 'stale'")
    visitor.press("Run now").sees("Nothing was changed this time").press("Run now").sees("Queued 1 job early")
    forgive(visitor, 503)


@pytest.mark.slow
def test_enter_twice_back_and_a_lost_reply_each_make_one_run(rig, queue, visitor):
    queue.set_schedule("report", jobs.note, every=HOUR, concurrency_policy="Allow")
    page = visitor.open("/schedules").page
    visitor.press("Run now: report").sees("Queued a run of the schedule report")
    page.go_back()
    visitor.press("Run now: report").sees(REPEATED, *queue.job_ids)
    assert queue.count == 1

    def lose_reply(route):
        route.fetch(max_redirects=0)
        route.fulfill(status=204)  # the browser stays on its page, as while it waits

    for count, meanwhile in enumerate((lambda: refresh(visitor), page.reload), 2):
        page.route("**/schedules/run", lose_reply, times=1)
        with page.expect_event("requestfailed", lambda request: request.method == "POST"):
            page.get_by_role("button", name="Run now: report").press("Enter", no_wait_after=True)
        meanwhile()
        with page.expect_navigation():
            page.get_by_role("button", name="Run now: report").press("Enter")
        visitor.sees(REPEATED, queue.job_ids[-1])
        assert queue.count == count


def test_copies_of_a_form_get_one_answer_even_at_once_or_when_redis_reply_is_lost(rig, queue):
    queue.set_schedule("report", jobs.note, every=HOUR, concurrency_policy="Allow")
    with Proxy(rig.server.port) as proxy:
        console = start_console(rig, "--url", proxy.url, "--token", TOKEN)
        console.sign_in(f"token={TOKEN}")
        form = RUN | {"ticket": console.ticket()}
        with ThreadPoolExecutor(6) as threads:
            pages = list(threads.map(lambda _: console.submit("/schedules/run", form), range(6)))
        [job_id] = queue.job_ids
        assert sorted((job_id in page, REPEATED in page) for page in pages) == [(True, False)] + 5 * [
            (True, True)
        ]

        def cut_once_it_has_run(_):
            if queue.count == 2:
                proxy.on_reply = None
                raise Cut

        proxy.on_reply, lost = cut_once_it_has_run, RUN | {"ticket": console.ticket()}
        for _ in range(2):
            assert ("may not have been done" in console.submit("/schedules/run", lost), queue.count) == (
                True,
                2,
            )

    restarted = start_console(rig, "--token", TOKEN)
    restarted.cookie, before = console.cookie, rig.redis.info()["rdb_changes_since_last_save"]
    for path in routes("POST"):
        for ticket in (form["ticket"], ""):
            page = restarted.submit(path, RUN | {"queue": "default", "ticket": ticket})
            assert (path, "Nothing was changed this time" in page) == (path, True)
    assert rig.redis.info()["rdb_changes_since_last_save"] == before


def test_a_ticket_whose_answer_has_been_dropped_is_refused():
    tickets = once.Tickets()
    issued = [tickets.issue() for _ in range(once.MOST_KEPT + 1)]
    assert not any(tickets.once(each, "form", lambda: "made")[1] for each in issued)
    assert tickets.once(issued[1], "form", lambda: "made again") == ("made", True)
    with pytest.raises(SetupError, match="too old"):
        tickets.once(issued[0], "form", lambda: "made again")


@pytest.mark.slow
def test_go_back_leads_to_the_list_after_its_job_or_its_last_page_is_deleted(rig, queue, visitor):
    made = [queue.enqueue_in(HOUR, jobs.note) for _ in range(103)]
    visitor.open(f"/job?id={made[0].id}").press("Delete").press("Go back").sees("Why it waits")
    visitor.press("Delete").press("Delete 1 job").follow("Go back").sees("1 to 50 of 102")
    visitor.follow("Next").follow("Next").page.get_by_label("Select all on this page").check()
    visitor.press("Delete").press("Delete 2 jobs").follow("Go back").sees("51 to 100 of 100")
    visitor.press("Delete all…").press("Delete 100 jobs").follow("Go back")
    assert "start=50" not in visitor.page.url
    visitor.expect(visitor.page.locator("h1")).to_have_text("Jobs")


@pytest.mark.slow
def test_a_shared_address_outlasts_wrong_tokens(rig, queue, browser, console):
    queue.enqueue(jobs.note)
    shared, token = (
        f"{console.origin}/jobs?state=waiting&q=a+b%26%E6%B3%A8",
        console.address.partition("=")[2],
    )
    for address in (shared, f"{shared}&token=old"):
        with browser.new_context() as context:
            visitor = (
                Visitor(context, address).press("Sign in", token="wrong").press("Sign in", token="again")
            )
            has_mistake(visitor, "token", "not this console's token", token="")
            assert visitor.audit().press("Sign in", token=token).page.url == shared
    for then in ("https://evil.test/a", "//evil.test/a", "/\\evil.test", "/\t/evil.test", "http://["):
        reply = console.request("POST", "/sign-in", {"token": token, "then": then})
        assert re.fullmatch(r"/([a-z.]*)", reply.headers["Location"])
