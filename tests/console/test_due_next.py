"""The chart "Due next" and the line "Next due" count the runs of schedules."""

import json
import re
from datetime import UTC, datetime, timedelta

from rq_delayed import DelayedQueue
from rq_delayed.store.schedules.forecast import MOST_READ
from support.waiting import wait_for

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)


def due(console, path):
    return re.search(r">([^>]+) due<", console.request("GET", path).text)[1]


def test_every_run_of_declared_and_stored_schedules_is_counted(rig, queue, console):
    console.sign_in()
    soon = datetime.now(UTC) + 5.5 * MINUTE
    cases = {
        "cron": ({"cron": "* * * * *", "time_zone": "Asia/Kolkata"}, "60", "1,440"),
        "late": ({"every": MINUTE, "start": soon}, "55", "1,435"),
        "ending": ({"every": HOUR, "start": soon, "end": soon + 2.5 * HOUR}, "1", "3"),
        "few": ({"every": MINUTE, "start": soon, "max_runs": 7}, "7", "7"),
        "suspended": ({"every": MINUTE, "suspend": True}, "0", "0"),
    }
    file = rig.folder / "schedules.yaml"
    file.write_text("- {name: tick, cron: '* * * * *', func: a.b, queue: declared}")
    timer = rig.timer("declared", *cases, "--schedules", file).wait_for_log("is next due")
    for name, (timing, *_) in cases.items():
        DelayedQueue(name, connection=rig.redis).set_schedule(name, "a.b", **timing)
    for name, (_, *counts) in (cases | {"declared": ({}, "60", "1,440")}).items():
        path = f"/queue?queue={name}&span="
        # For a moment each minute, a run that the timer is about to fire counts too.
        wait_for(lambda: [due(console, path + span) for span in ("hour", "day")] == counts, message=name)  # noqa: B023

    queue.enqueue_in(2 * MINUTE, "a.b")
    assert re.search("Next due: the schedule <a[^>]*>(tick|cron)<", console.request("GET", "/").text)
    info = rig.command("info", "declared")
    assert (info.exit_code(), "the schedule tick on declared" in info.log) == (0, True)
    info = rig.command("info", "default", "late", "--json")
    assert (info.exit_code(), json.loads(info.log.splitlines()[-1])["nextRun"]) == (0, None)
    timer.stop()


def test_very_many_schedules_are_estimated_from_a_bounded_sample(rig, queue, console):
    console.sign_in()
    start = datetime.now(UTC) + 10 * MINUTE
    queue.set_schedules(
        queue.prepare_schedule(
            f"poll-{n}", "a.b", every=(6 if n % 7 else 1) * HOUR, start=start + n * MINUTE / 100
        )
        for n in range(2800)
    )
    rig.redis.config_resetstat()
    about, count = due(console, "/").replace(",", "").split()
    assert about == "about"
    assert 0.85 < int(count) / (2400 * 4 + 400 * 24) < 1.15
    assert rig.redis.info("commandstats")["cmdstat_hget"]["calls"] < 3 * MOST_READ
