"""Every route of the console: each page is audited, and each change is made by keyboard and by touch."""

from urllib.parse import urlsplit

import pytest

from console.scene import DAY, bad_words, endpoints, routes, set_scene
from console.visiting import PHONE, Visitor
from support import jobs

pytestmark = pytest.mark.slow


def tour(visitor, scene):
    """Stops at each page."""
    for path, text in {
        "/": "Needs attention",
        "/concerns": "keep dying",
        "/queue?queue=mail": "tenant-1",
        "/queue/clearing?queue=mail": "10/s",
        "/jobs": scene.failed.id,
        "/jobs?state=scheduled": scene.scheduled.id,
        f"/job?id={scene.failed.id}": "no price",
        f"/job?id={scene.waiting.id}": "paused by hand",
        f"/job?id={scene.deferred.id}": "won't start before",
        f"/job?id={scene.scheduled.id}&move_to=2020-01-01T00:00Z": "has passed",
        f"/job?id={scene.finished.id}": "Its log",
        "/batches": "Catalogue",
        f"/batch?id={scene.batch.id}": "no price",
        f"/batch/cancellation?id={scene.batch.id}": "1 pending member",
        "/workers": "crashed",
        "/worker?host=shop-worker-1": scene.running.id,
        "/schedules/deletion?name=report": "Delete the schedule",
        "/limits": "paused by hand",
        "/errors": "KeyError",
    }.items():
        yield visitor.open(path).sees(text)
    yield visitor.follow("KeyError in").sees("raise KeyError")
    yield visitor.press("Delete all…").sees("Delete 1 job?", "KeyError in triage.app.charge")
    yield visitor.press("Delete 1 job").sees("Deleted 1 job")
    yield visitor.open("/schedules").press("Run now: report").sees("report")
    yield visitor.open(f"/job?id={scene.scheduled.id}").press("Move", when="soon").sees("'soon'")
    yield visitor.press("Move", when="2h").sees("Moved")
    yield visitor.open("/changes").sees("Moved", "Deleted 1 job")
    yield visitor.press("Sign out").sees("Sign in")


def test_every_page_is_accessible_and_plainly_worded(rig, visitor):
    url_map, seen = routes(rig), {"static", "guard.health"}
    for _ in tour(visitor, set_scene(rig)):
        assert bad_words(visitor.page.inner_text("body")) == [], visitor.page.url
        seen.add(url_map.bind("").match(urlsplit(visitor.page.url).path)[0])
        visitor.audit()
    assert seen == endpoints(url_map, "GET")
    assert "401" in visitor.complaints.pop()


def test_the_commands_use_the_same_words(rig):
    scene = set_scene(rig)
    commands = [
        *(
            ["show", each.id]
            for each in (scene.failed, scene.waiting, scene.deferred, scene.running, scene.batch)
        ),
        *(["info"], ["jobs"], ["jobs", "--state", "running"], ["errors"], ["batches"], ["run", "report"]),
        *(["schedules"], ["enqueue", "a.b", "-q", "mail"], ["requeue", scene.waiting.id]),
        *(["reschedule", scene.scheduled.id, "--in", "3d"], ["pause", "mail", "--for", "2d"], ["changes"]),
    ]
    said = {}
    for words in commands:
        command = rig.command(*words, env={"TZ": "Asia/Tokyo"})
        assert command.exit_code() == (words[0] == "requeue"), command.log
        assert command.log
        said[" ".join(words)] = bad_words(command.log)
    assert {command: words for command, words in said.items() if words} == {}


class Hand:
    def __init__(self, visitor):
        self.visitor, self.page = visitor, visitor.page

    def find(self, role, name):
        return self.page.get_by_role(role, name=name).first

    def go(self, role, name, *texts):
        with self.page.expect_navigation():
            self.use(self.find(role, name), "Enter")
        self.visitor.sees(*texts)
        return self

    def follow(self, name, *texts):
        return self.go("link", name, *texts)

    def press(self, name, *texts):
        return self.go("button", name, *texts)

    def type(self, label, text):
        self.use(self.page.get_by_label(label, exact=True), "End")
        self.page.keyboard.type(text)
        return self


class Keyboard(Hand):
    def use(self, target, key):
        element = target.element_handle()
        for _ in range(250):
            if element.evaluate("each => each === document.activeElement"):
                assert element.evaluate(IS_ON_TOP)
                return self.page.keyboard.press(key)
            is_behind = element.evaluate("each => document.activeElement.compareDocumentPosition(each) & 2")
            self.page.keyboard.press("Shift+Tab" if is_behind else "Tab")
        raise AssertionError(f"Tab never reaches {target}")

    def pick_last_bar(self, chart):
        self.use(chart, "End")


class Finger(Hand):
    def use(self, target, key):
        target.tap()

    def pick_last_bar(self, chart):
        chart.tap(position={"x": chart.bounding_box()["width"] - 3, "y": 30})


IS_ON_TOP = """(each) => {
  const { x, y, width, height } = each.getClientRects()[0];
  return each.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}"""
ON_A_PHONE = {"viewport": {"width": PHONE, "height": 800}, "has_touch": True, "is_mobile": True}


@pytest.mark.parametrize(("kind", "device"), [(Keyboard, {}), (Finger, ON_A_PHONE)], ids=["keys", "touch"])
def test_every_change_can_be_made(rig, queue, console, browser, kind, device):
    scene, url_map, posted = set_scene(rig), routes(rig), set()
    with browser.new_context(**device) as context:
        context.on("request", lambda each: each.method == "POST" and posted.add(urlsplit(each.url).path))
        visitor = Visitor(context, console.address)
        hand, page = kind(visitor), visitor.page

        hand.pick_last_bar(hand.find("slider", "Bar of Due next"))
        visitor.sees("In 23 h to 1 d: 1 due")
        queue.enqueue_in(DAY, jobs.note, "another")
        visitor.sees("In 23 h to 1 d: 2 due")  # a refresh keeps the bar

        hand.follow("default").type("Pause for", "1h").press("Pause", "Paused default").press(
            "Resume", "Resumed"
        )
        hand.type("Rate", "9/s").press("Set limits", "Rate 9/s (by hand)")
        hand.press("Clear all set by hand").press("Clear the limits", "No rules")

        hand.follow("Schedules").press("Run now: report").press("Suspend: report", "Suspended")
        assert scene.mail.count == 2
        hand.press("Resume: report").press("Delete: report").press("Delete the schedule", "No schedules")

        hand.follow("Errors").follow("KeyError in").press("Delete all…").press("Go back", "raise KeyError")
        hand.press("Delete all…").press("Delete 1 job", "Deleted 1 job")
        hand.follow("Batches").follow("Catalogue").press("Cancel…").press("Cancel the batch", "Canceled")

        for _ in range(49):
            queue.enqueue_in(DAY, jobs.note, "one of many")
        hand.follow("Jobs").follow("Scheduled")
        hand.use(page.get_by_role("checkbox").last, "Space")
        visitor.expect(hand.find("button", "Run now")).to_be_in_viewport()
        if kind is Keyboard:
            hand.use(hand.find("link", "To the buttons"), "Enter")
        hand.press("Run now", "Queued 1 job early")
        assert queue.scheduled_job_registry.count == 50

        visitor.open(f"/job?id={scene.waiting.id}")
        hand.type("New due time", "3h").press("Move", "Moved")
        hand.press("Sign out").type("Token", console.address.partition("=")[2]).press("Sign in", "Overview")
    assert {url_map.bind("").match(path, "POST")[0] for path in posted} == endpoints(url_map, "POST")
