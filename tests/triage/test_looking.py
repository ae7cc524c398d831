"""`errors`, `show`, `jobs` and `schedules`."""

from datetime import timedelta

import pytest
from rq import Retry

from rq_delayed.model.failures import classify
from rq_delayed.model.masking import mask_description, mask_text
from support import jobs
from support.waiting import wait_for
from triage import app

HOUR = timedelta(hours=1)


def summary(found):
    return [(group["function"], group["kind"], group["count"]) for group in found["groups"]]


def test_errors_groups_by_function_and_kind_and_names_the_version_that_each_began_with(rig, queue, ask, run):
    for order in range(3):
        queue.enqueue(app.charge, order)
    rig.burst(env={"RQ_DELAYED_VERSION": "v1"})
    queue.enqueue(app.charge, 3, description="A title of the producer's")
    last = [queue.enqueue(app.ship, order) for order in (1, 2, 3)][-1]
    rig.burst(env={"RQ_DELAYED_VERSION": "v2"})

    found = ask("errors")
    assert summary(found) == [
        ("triage.app.charge", "KeyError", 4),
        ("triage.app.ship", "TimeoutError", 2),
        ("triage.app.ship", "ValueError", 1),
    ]
    assert [group["first_version"] for group in found["groups"]] == ["v1", "v2", "v2"]
    assert (found["groups"][1]["last_job"], found["lacks"]) == (last.id, 0)
    assert "4  KeyError in triage.app.charge" in run("errors")
    assert "there is no queue 'defualt'" in run("errors", "--queue", "defualt")
    assert len(ask("errors", "--func", "ship", "--error", "SLOW")["groups"]) == 1


def test_a_timer_indexes_what_stock_rq_fails_and_drops_what_rqs_tools_take_away(rig, queue, ask):
    failed = [queue.enqueue(app.charge, order) for order in range(3)]
    rig.stock("worker", "--burst").wait_for_stock_sign_off()
    found = ask("errors")
    assert (summary(found), found["lacks"]) == ([("triage.app.charge", "KeyError", 3)], 0)
    assert len(ask("jobs", "--error", "keyerror")["jobs"]) == 3
    assert "KeyError: 'no price for order 0'" in ask("show", failed[0].id)["attempts"][0]["traceback"]

    rig.timer()
    wait_for(lambda: rig.redis.hlen("rq:dq:v1:failures:default") == 3)
    queue.enqueue(app.charge, 3)
    rig.burst()
    failed[0].requeue()
    failed[1].delete()
    wait_for(lambda: rig.redis.hlen("rq:dq:v1:failures:default") == 2)
    assert summary(ask("errors")) == [("triage.app.charge", "KeyError", 2)]
    queue.failed_job_registry.requeue(failed[2])
    rig.redis.delete(queue.failed_job_registry.key)
    wait_for(lambda: rig.redis.keys("rq:dq:v1:failure*") == [])


def test_show_tells_of_each_attempt_also_those_that_rq_keeps_nothing_of(rig, queue, ask, run):
    job = queue.enqueue(app.charge, 1, api_key="hunter2", retry=Retry(2))
    rig.burst(env={"RQ_DELAYED_VERSION": "v1", "RQ_DELAYED_POD": "pod-a"})
    attempts = ask("show", job.id)["attempts"]
    assert [(each["outcome"], each["pod"], each["version"]) for each in attempts] == [
        (outcome, "pod-a", "v1") for outcome in ("retried", "retried", "failed")
    ]
    assert all("in charge" in each["traceback"] and each["started"] <= each["ended"] for each in attempts)
    text = run("show", job.id)
    assert ("api_key=***" in text, "hunter2" in text, text.count("KeyError: 'no price")) == (True, False, 3)
    assert "triage.app.charge(…)" in run("show", job.id, "--hide-arguments")


def test_show_tells_of_a_crash_and_of_a_checkpoint(rig, queue, ask):
    crashing = queue.enqueue(jobs.hard_exit, "a")
    snoozing = queue.enqueue("flow.app.snooze_once", "b", 3600)
    rig.worker("--max-crashes", 2)
    rig.wait_status("failed", crashing)
    rig.wait_status("scheduled", snoozing)
    assert [each["outcome"] for each in ask("show", crashing.id)["attempts"]] == ["crashed", "failed"]
    story = ask("show", snoozing.id)
    assert (story["checkpoint"], story["waits_because"][0]) == (
        '"halfway"',
        "It has snoozed, and is not due yet.",
    )


def test_show_says_why_a_job_waits(rig, queue, ask):
    def why(job):
        return " ".join(ask("show", job.id)["waits_because"])

    parent = queue.enqueue(app.charge, 1)
    child = queue.enqueue(jobs.note, depends_on=parent)
    rig.burst()
    queue.pause()
    second = [queue.enqueue(jobs.note) for _ in range(2)][1]
    assert "One has failed" in why(child)
    assert all(words in why(second) for words in ("paused by hand", "No worker serves", "number 2 on"))
    assert why(queue.enqueue_in(HOUR, jobs.note)) == "It is not due yet. No timer serves the queue 'default'."


def test_a_running_job_says_where_and_for_how_long(rig, queue, journal, ask, run):
    queue.enqueue(jobs.gated, "a")
    rig.worker("--name", "ours", env={"RQ_DELAYED_POD": "pod-a"})
    journal.wait("start")
    [job] = ask("jobs", "--state", "running")["jobs"]
    assert (job["pod"], job["worker"], job["running_seconds"] > 0) == ("pod-a", "ours", True)
    assert "RUNNING_FOR" in run("jobs", "--state", "running")


def test_schedules_lists_a_timers_schedules_and_run_fires_one_through_it(rig, queue, ask, run):
    file = rig.folder / "schedules.yaml"
    file.write_text("- {name: report, cron: '30 2 * * *', func: support.jobs.note, args: [hunter2]}")
    rig.timer("--schedules", file)
    [listed] = wait_for(lambda: ask("schedules")["schedules"])
    assert (listed["when"], len(listed["next_runs"]), listed["problem"]) == ("30 2 * * * in UTC", 3, None)
    run("run", "report")
    assert ([job.args for job in queue.jobs], "hunter2" in run("schedules")) == ([["hunter2"]], False)


def test_a_jobs_text_stays_text_in_a_terminal(rig, run):
    job = rig.stock_queue(app.MARKUP).enqueue(app.shout, description=app.MARKUP)
    rig.burst(app.MARKUP)
    for command in (["errors"], ["jobs"], ["show", job.id], ["info"], ["requeue", "--all", "--dry-run"]):
        output = run(*command)
        assert (r"\x1b[31m" in output, "\x1b" in output, "\u202e" in output) == (True, False, False)


def test_no_command_unpickles_and_looking_writes_nothing(rig, queue, run):
    trap = app.Trap(rig.folder)
    finished = queue.enqueue(jobs.identity, trap)
    failed = queue.enqueue(app.charge, trap, meta={"trap": trap})
    rig.burst()
    scheduled = queue.enqueue_in(HOUR, jobs.identity, trap, meta={"trap": trap})
    rig.redis.zadd(queue.failed_job_registry.key, {"expired": 1})
    sprung, writes = set(rig.folder.glob("sprung-*")), rig.redis.info()["rdb_changes_since_last_save"]
    for command in (["info"], ["errors"], ["jobs"], ["schedules"], ["delete", "--all", "--dry-run"]):
        run(*command)
    for job in (finished, failed, scheduled):
        run("show", job.id)
    assert rig.redis.info()["rdb_changes_since_last_save"] == writes
    run("requeue", "--all", "--yes")
    run("cancel", scheduled.id)
    run("empty", "default", "--yes")
    run("delete", finished.id)
    assert set(rig.folder.glob("sprung-*")) == sprung != set()


def trace(function, line, error):
    return (
        f'Traceback (most recent call last):\n  File "a.py", line {line}, in {function}\n    go()\n{error}\n'
    )


def test_a_group_is_split_by_the_place_that_raised_and_not_by_a_message_or_a_line_number():
    first, same, elsewhere = (
        classify("f", trace(*each)).group
        for each in (
            ("g", 1, "KeyError: 'ada'"),
            ("g", 9, "KeyError: 'bob'\nmore"),
            ("h", 1, "KeyError: 'ada'"),
        )
    )
    assert first == same != elsewhere


@pytest.mark.parametrize(
    "text",
    [
        "f(1, password='hunter2, ok')",
        "f({'Api-Key': 'hunter2'})",
        "f('redis://u:hunter2@h')",
        "f(token=hunter2)",
        "f(dsn='postgresql://user:hunter2...)",
        "f({'credentials': {'user': 'u', 'key': 'hunter2'}})",
        "Authorization: Bearer hunter2",
        "password = 'hunter2'",
    ],
)
def test_what_looks_like_a_secret_is_masked(text):
    assert "hunter2" not in mask_description(text, "f", hides_arguments=False) + mask_text(text)
