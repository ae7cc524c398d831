"""What is said after a change, and the list of who changed what."""

import getpass
import json
import os
import pty
import socket
import subprocess
import sys
from datetime import timedelta

import pytest
from click.testing import CliRunner

from console.test_guard import routes
from console.visiting import start_console
from rq_delayed.admin.change_log import ChangeLog, Report, list_changes
from rq_delayed.cli import COMMANDS, cli
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.session import Session
from rq_delayed_operator import manifests
from rq_delayed_operator.manifests.platform import OwnImage, Platform
from support import jobs
from support.controller import resource
from support.waiting import wait_for

HOUR = timedelta(hours=1)
QUEUE, REPORT = {"queue": "default"}, {"name": "report"}
NO_WORKER = "o worker serves the queue default"
SECRET = "ada@example.com"


def command(rig, line, *more):
    result = CliRunner().invoke(cli, [*line.split(), *more, "--url", rig.server.url])
    assert result.exception is None or isinstance(result.exception, SystemExit), result.exception
    return result.output


def entries(rig):
    return list_changes(Session(rig.redis, Trouble()), 0, 2000)[0]


def environment(container_name, **spec):
    """What the operator gives that container, but for what only a cluster has."""
    image = OwnImage(name="operator", version="1", pull_policy="Never", pull_secrets=(), search_paths={})
    [env] = (
        {each["name"]: each["value"] for each in container["env"] if "value" in each}
        for child in manifests.children(resource(**spec), Platform(own_image=image))
        if child["kind"] == "Deployment"
        for container in child["spec"]["template"]["spec"]["containers"]
        if container["name"] == container_name
    )
    return {name: value for name, value in env.items() if not name.endswith(("_PORT", "_URL", "_HOST"))}


@pytest.fixture
def resources_rules(rig):
    rules = [{"name": "default", "rate": "5/s"}, {"name": "held", "paused": True}]
    env = environment("timer", queues=rules, workers=[{"queues": ["default", "held"]}])
    timer = rig.timer(env=env)
    wait_for(lambda: rig.redis.exists("rq:dq:v1:flow:default", "rq:dq:v1:flow:held") == 2)
    return timer


# A form and a command that do the same, what both then say, and the values before if it is a change.
STEPS = [
    (
        "/queue/clear",
        QUEUE,
        "limit default --clear",
        "had no limits set by hand. The resource's limits hold",
        None,
    ),
    ("/queue/resume", QUEUE, "resume default", "was not paused", None),
    ("/queue/resume", {"queue": "held"}, "resume held", "held was not paused by hand", None),
    ("/schedules/resume", REPORT, "schedule report --resume", "was not suspended", None),
    ("/schedules/run", REPORT, "run report", NO_WORKER, ""),
    ("/job/move", {"id": "a", "when": "2h"}, "reschedule a --in 2h", NO_WORKER, "due at 20"),
    ("/queue/pause", QUEUE, "pause default", "until it is resumed", "not paused"),
    ("/schedules/run", REPORT, "run report", "queue default is paused by hand", ""),
    ("/queue/resume", QUEUE, "resume default", "default", "paused by hand, until it is resumed"),
    (
        "/queue/limit",
        QUEUE | {"rate": "1/s", "concurrency": "2"},
        "limit default --rate 1/s --concurrency 2",
        "rate 1/s",
        "rate 5/s; concurrency unlimited",
    ),
    ("/queue/clear", QUEUE | {"only": "rate"}, "limit default --clear --only rate", "rate 5/s", "rate 1/s"),
    ("/queue/clear", QUEUE | {"key": "k"}, "limit default --clear --key k", "had no limits", None),
    ("/queue/clear", QUEUE, "limit default --clear", "Before: concurrency 2.", "concurrency 2"),
    ("/schedules/suspend", REPORT, "schedule report --suspend", "Suspended the", "not suspended"),
    ("/schedules/suspend", REPORT, "schedule report --suspend", "was already suspended", None),
    ("/schedules/resume", REPORT, "schedule report --resume", "Resumed the", "suspended"),
    (
        "/schedules/delete",
        REPORT,
        "schedule report --delete -y",
        "Deleted the",
        "support.jobs.note on default",
    ),
]


@pytest.mark.parametrize("via", ["console", "command line"])
def test_each_message_says_what_happened_and_each_change_is_listed(rig, queue, resources_rules, via):
    queue.set_schedule("report", jobs.note, args=[SECRET], every=HOUR, concurrency_policy="Allow")
    queue.enqueue_in(HOUR, jobs.note, SECRET, job_id="a")
    rig.redis.execute_command("ACL SETUSER default resetkeys ~rq:* resetchannels &rq:* -@dangerous +info")
    if via == "console":
        (console := start_console(rig)).sign_in()
    who = "127.0.0.1" if via == "console" else f"{getpass.getuser()}@{socket.gethostname()}"
    for path, form, line, said, before in STEPS:
        count = len(entries(rig))
        text = console.submit(path, form).partition("<main")[0] if via == "console" else command(rig, line)
        assert said in text, line
        assert ("othing changed" in text, len(entries(rig))) == (before is None, count + (before is not None))
        if before is not None:
            newest = entries(rig)[0]
            assert (newest.who, newest.via, newest.before[: len(before)]) == (who, via, before)
    assert SECRET not in str(entries(rig))


def test_changes_of_jobs_are_listed_without_searched_text_even_on_a_full_redis(rig, queue, console):
    console.sign_in()
    with queue.batch() as batch:
        batch.enqueue(jobs.note)
    assert "and 1 job of it" in console.submit("/batch/cancel", {"id": batch.id})
    assert "was already canceled" in console.submit("/batch/cancel", {"id": batch.id})
    for job_id in ("a", "b", "hunter2"):
        queue.enqueue("no.such", SECRET, job_id=job_id)
    rig.burst()
    assert NO_WORKER in command(rig, "requeue a")
    command(rig, "cancel a")
    queue.enqueue(jobs.note)
    rig.redis.config_set("maxmemory", 1)
    command(rig, "empty default --yes")
    form = {"action": "delete", "state": "failed", "q": "hunter2"}
    change = console.request("POST", "/changes/matching", form).headers["Location"]
    wait_for(lambda: "/confirm" in console.request("GET", change).text)
    console.request("POST", f"{change}/confirm")
    wait_for(lambda: "Go back</a>" in console.request("GET", change).text)
    command(rig, "delete b")

    listed = json.loads(command(rig, "changes --json"))["changes"]
    assert [(each["what"], each["before"]) for each in listed] == [
        ("Deleted 1 job (b)", "1 failed on default"),
        ("Deleted 1 job (state failed, text …)", "1 failed on default"),
        ("Deleted 1 job (state waiting, queue default)", "1 waiting on default"),
        ("Canceled 1 job (a)", "1 waiting on default"),
        ("Requeued 1 job (a)", "1 failed on default"),
        (f"Canceled the batch {batch.id}, and 1 job of it", "running, with 1 pending member"),
    ]
    assert "Deleted 1 job (b)" in command(rig, "changes -n 1")


def test_a_terminal_is_asked_before_all_limits_go_and_a_release_is_listed(rig, stage):
    command(rig, "limit default --per-key --rate 1/s --concurrency 2")
    assert "Before: each key's rate 1/s" in command(rig, "limit default --clear --per-key --only rate")
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    line = [sys.executable, "-m", "rq_delayed", "limit", "default", "--clear"]
    ended = subprocess.run(line, stdin=theirs, env=os.environ | rig.env, capture_output=True, text=True)
    for end in (ours, theirs):
        os.close(end)
    assert "Clear all limits set by hand on default: each key's concurrency 2?" in ended.stderr
    assert stage.load().flow.key_concurrency == 2

    stage.add("a", "b", "c", key="k")
    stage.run(1)
    rig.redis.delete("rq:workers")  # as once that worker has left
    stage.wait(1)
    command(rig, "release")
    assert entries(rig)[0].what == "Released 2 jobs to RQ's lists, on default"


def test_no_route_or_command_is_new_to_these_tests():
    """Whoever adds one that changes something must pass its report to `ChangeLog`, and test that here."""
    of_jobs = {path for path in routes("POST") if path.startswith("/changes/")}
    assert set(routes("POST")) - of_jobs == {step[0] for step in STEPS} | {"/batch/cancel"}
    recorded = {step[2].split()[0] for step in STEPS}
    recorded |= {"requeue", "cancel", "delete", "empty", "release", "import-rq-scheduler"}
    looking = {"info", "jobs", "show", "errors", "batches", "schedules", "changes", "copy"}
    assert set(COMMANDS) - recorded - looking == {"worker", "timer", "console", "operator", "enqueue"}


def test_the_list_is_bounded_and_never_fails_a_change(rig, queue):
    changes = ChangeLog(Session(rig.redis, Trouble()), "ada", "console")
    for number in range(1002):
        changes.record(Report(f"Change {number} of redis://:hunter2@host", "x" * 3000 * (number > 1000)))
    rig.redis.zadd("rq:dq:v1:changes", {"not JSON": 1})
    found = entries(rig)
    assert (len(found), len(found[0].before), "hunter2" in str(found)) == (1000, 2000, False)
    assert (found[-1].what[:9], rig.redis.ttl("rq:dq:v1:changes") > 0) == ("Change 2 ", True)
    rig.redis.set("rq:dq:v1:changes", "of the wrong type")
    assert "paused by hand" in command(rig, "pause default")


def test_a_name_is_believed_only_from_the_proxy_that_the_resource_names(rig):
    settings = {"userHeader": "X-Forwarded-User", "trustedProxies": ["10.0.3.0/24", "127.0.0.2"]}
    named, plain = start_console(rig, env=environment("console", console=settings)), start_console(rig)
    header = {"X-Forwarded-User": "Zoë".encode()}
    for console, source, headers, who in (
        (named, "127.0.0.2", header, "Zoë"),
        (named, "127.0.0.2", {}, "127.0.0.2"),
        (named, "127.0.0.2", {"X_Forwarded_User": "eve"}, "127.0.0.2"),
        (named, "127.0.0.1", header | {"X-Forwarded-For": "127.0.0.2"}, "127.0.0.1"),
        (plain, "127.0.0.2", header, "127.0.0.2"),
    ):
        console.sign_in()
        console.source = source
        console.request("POST", "/queue/pause", QUEUE, **headers)
        assert (entries(rig)[0].who, f"for {who}" in console.process.log) == (who, True)
    for flags, cause in {
        "--user-header X-User": "needs --trusted-proxy",
        "--user-header X_User --trusted-proxy ::1": "only letters, digits and hyphens",
        "--user-header Authorization --trusted-proxy ::1": "seems to carry a secret",
        "--user-header X-User --trusted-proxy proxy": "is no address",
        "--user-header X-User --trusted-proxy 0.0.0.0/0": "would trust everyone",
    }.items():
        refused = rig.command("console", *flags.split(), http=True)
        assert (refused.exit_code() != 0, cause in refused.log) == (True, True)


@pytest.mark.slow
def test_limits_are_cleared_one_by_one_or_after_a_question_and_the_page_lists_that(
    rig, resources_rules, visitor
):
    visitor.open("/queue?queue=default").press("Clear all set by hand…").sees("has no limits set by hand")
    visitor.audit().press("Clear the limits").sees(
        "Nothing changed", "only an edit of it changes them: rate 5/s"
    )
    command(rig, "limit default --rate 1/s --concurrency 2")
    command(rig, "limit default --rate 3/m --concurrency 4 --key <b>")
    visitor.press("Clear concurrency of <b>").sees("Before: concurrency 4")
    visitor.audit().press("Clear concurrency 2").sees("Before: concurrency 2").press("Clear all set by hand…")
    visitor.expect(visitor.page.locator("main li")).to_have_text(["rate 1/s", "rate 3/m for the key <b>"])
    visitor.audit().follow("Go back").sees("1/s (by hand)").press("Clear all set by hand…")
    visitor.press("Clear the limits").sees("Before: rate 1/s; rate 3/m for the key <b>", "Rate 5/s")
    visitor.follow("Changes").sees(
        "Cleared the limits", "3/m for the key <b>", "command line", "GMT+9"
    ).audit()

    resources_rules.stop()
    rig.redis.delete(*rig.redis.keys("rq:dq:v1:rules-lead:*") or ["none"])  # as when it has expired
    assert "a resource whose timers are gone. Before: rate 5/s" in command(rig, "limit default --clear")
