"""One list of concerns, in `info`, the console, the metrics and the resource's status."""

import json
from typing import get_args

import pytest

from console.visiting import Visitor, start_console
from health.causes import CAUSES
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.overview import read_overview
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.session import Session
from rq_delayed_protocol.concerns import Code
from support import manual, observations
from support.controller import resource
from support.readings import read_as_operator
from support.timers import metrics, settle
from support.waiting import wait_for

pytestmark = pytest.mark.slow

SHOP = resource(redis={"url": "redis://cache"})


def from_metrics(timer):
    samples = metrics(timer)
    found = {tuple(sorted(labels)) for name, *labels in samples if name == "concern"}
    return found if samples.get(("healthy",)) == (not found) else None


def status_of(timer):
    return observations.report(observations.rolled_out(SHOP), SHOP.spec, read_as_operator(timer))


def check(rig):
    info = rig.command("info", "--check", "--json")
    return info.exit_code(), json.loads(info.log)["concerns"]


@pytest.mark.parametrize("cause", CAUSES, ids=lambda cause: cause.__name__)
def test_all_four_places_show_a_concern_and_then_clear_it(rig, browser, cause):
    def seen():
        verdict = read_overview(Inspector(Session(rig.redis, Trouble()))).verdict
        return {(each.code, each.kind, each.subject, each.detail) for each in verdict.concerns}

    def agree(concerns):
        """The timer's verdict may be a second old."""
        settle(rig)
        status, listed = (
            status_of(timer),
            [(each["code"], f"{each['problem']}. {each['advice']}.") for each in concerns],
        )
        return (
            from_metrics(timer)
            == {tuple(sorted(each[name] for name in ("code", "kind", "subject"))) for each in concerns}
            and [(each.code, each.message) for each in status.concerns or ()] == listed
            and observations.conditions(status).get("Healthy")
            == (("False", listed[0][0]) if listed else ("True", "NoConcerns"))
        )

    timer, code, steps = rig.timer("default", http=True), CAUSES[cause], cause(rig)
    console = start_console(rig)
    settle(rig)
    subject, words = next(steps)
    wait_for(lambda: any((code, subject) == (each[0], each[2]) for each in seen()) and settled(seen()))

    status, concerns = check(rig)
    [concern] = [each for each in concerns if each["code"] == code]
    assert (status, concern["subject"]) == (3, subject)
    assert words in concern["message"]
    wait_for(lambda: agree(concerns))
    with browser.new_context() as context:
        visitor = Visitor(context, console.address).sees(
            "Needs attention", concern["problem"], concern["advice"].replace("`", "")
        )
        items = visitor.page.locator("[data-concern]")
        assert [each.get_attribute("data-concern") for each in items.all()] == [
            each["code"] for each in concerns
        ]
        link = visitor.page.locator(f"[data-concern={code}] a").get_attribute("href")
        visitor.open(link).sees(subject)

        next(steps, None)
        wait_for(lambda: not seen())
        assert check(rig) == (0, [])
        wait_for(lambda: agree([]))
        visitor.open("/").sees("Healthy")
        assert visitor.complaints == []


def settled(concerns):
    """A lost worker's job has been put back, which adds the concern that it has no worker."""
    codes = {code for code, *_ in concerns}
    return "WorkerLost" not in codes or "NoWorker" in codes


def test_the_manual_lists_every_code_in_order():
    rows = manual.sections(manual.ROOT / "docs/reference/concerns.md")["Concerns"].splitlines()
    assert [row.split("`")[1] for row in rows if row.startswith("| `")] == list(get_args(Code))
