"""The API server refuses a schedule's text where it can tell, and never one that a timer takes."""

import json
import os
import random
import re
import subprocess
import sys
from zoneinfo import available_timezones

from support.cluster import CommandError, delayed_queue
from support.releases import LAST, RELEASE_ENV, python_of
from support.timers import RUN_OPTIONS

JUDGE = """
import json, sys
from rq_delayed.timer.schedules.schedule import parse_schedule

def takes(entry):
    try:
        return bool(parse_schedule(entry))
    except ValueError:
        return False

print(json.dumps([takes(entry) for entry in json.load(sys.stdin)]))
"""
MISTAKES = [
    ({"cron": "0 9 * *"}, "five fields"),
    ({"cron": "*/5 * * * * *"}, "five fields"),
    ({"cron": "@reboot"}, "five fields"),
    ({"cron": ""}, "five fields"),
    ({"cron": "CRON_TZ=Europe/Berlin 0 9 * * *"}, "write it as timeZone"),
    ({"cron": "@every 5m"}, "write every"),
    ({"cron": "60 * * * *"}, "bad minute"),
    ({"cron": "*/0 * * * *"}, "bad minute"),
    ({"cron": "H * * * *"}, "bad minute"),
    ({"cron": "0 9-24 * * *"}, "bad hour"),
    ({"cron": "0 0 0 * *"}, "bad day"),
    ({"cron": "0 0 15W * *"}, "bad day"),
    ({"cron": "0 0 1 1,13 *"}, "bad month"),
    ({"cron": "0 0 * * MONDAY"}, "bad weekday"),
    ({"cron": "0 0 * * MON\u2013FRI"}, "bad weekday"),
    ({"every": "5 months"}, "a_duration_such_as"),
    ({"every": "*/5 * * * *"}, "a_duration_such_as"),
    ({"every": "0s"}, "at_least_1_second"),
    ({"every": 0}, "greater than or equal to 1"),
    *(
        ({"cron": "@daily", "timeZone": zone}, "timeZone is unknown")
        for zone in ("Berlin", "UTC+2", "Mars/Base")
    ),
    *(
        ({"every": 1} | options, cause)
        for options, cause in [
            ({"retry": {"max": 0}}, ".retry.max"),
            ({"retry": {"max": 1, "intervalSeconds": [-1]}}, ".retry.intervalSeconds[0]"),
            ({"retry": {"max": 1, "intervalSeconds": [1, 2]}}, "intervalSeconds has more entries than max"),
            ({"resultTTLSeconds": -2}, ".resultTTLSeconds"),
            ({"failureTTLSeconds": 0}, ".failureTTLSeconds"),
            ({"description": ""}, ".description"),
            ({"meta": {"due": "soon"}}, "the timer sets due"),
            ({"meta": {"schedule": "mine"}}, "the timer sets schedule"),
            ({"onFailure": "shop.jobs:alert"}, ".onFailure"),
        ]
    ),
]
VALUES = [
    ["0", "5", "007", "59"],
    ["0", "09", "19", "23"],
    ["1", "015", "28", "31", "L", "LW", "l"],
    ["1", "02", "12", "jan", "SEP"],
    ["0", "6", "7", "05", "SUN", "mon", "Fri", "5L", "L5", "05l", "MON#2", "1#05", "1-5#2"],
]
SPACES = [" ", " ", " ", "  ", "\t", "\n"]
# Python treats these as it does their plain twins.
TWINS = [
    *((" ", odd) for odd in "\v\x1c\x85\xa0\u2003\u2028\u3000"),
    ("S", "\u017f"),
    ("i", "\u0131"),
    ("k", "\u212a"),
]
UNITS = "ms millisecond s sec secs Seconds m M min minutes h HR hrs hour d days w weeks".split()  # noqa: SIM905


def random_cron(rng):
    def term(values):
        one, other = rng.choice(values), rng.choice(values)
        return rng.choice(["*", "?", one, one, f"{one}-{other}"]) + rng.choice(
            [""] * 6 + ["/2", "/010", "/99"]
        )

    fields = [",".join(term(values) for _ in range(rng.choice([1, 1, 2]))) for values in VALUES]
    if rng.random() < 0.05:
        fields = [
            rng.choice(["@hourly", "@Daily", "@midnight", "@WEEKLY", "@monthly", "@yearly", "@annually"])
        ]
    return rng.choice(["", *SPACES[-2:]]) + "".join(field + rng.choice(SPACES) for field in fields)


def random_interval(rng):
    def part():
        return rng.choice(["1", "090", "1.5", ".5", "2000"]) + rng.choice(["", "", " "])

    return (
        part()
        if rng.random() < 0.2
        else "".join(part() + rng.choice(UNITS) for _ in range(rng.randint(1, 2)))
    )


def with_slips(rng, text):
    if rng.random() < 0.15:
        return text.replace(*rng.choice(TWINS))
    if rng.random() < 0.7:
        return text
    place = rng.randrange(len(text))
    return text[:place] + rng.choice(["", *"069,-/#*?LW. "]) + text[place + rng.randint(0, 1) :]


def schedules_of(options):
    return [{"name": f"s{n}", "func": "a.b", **each} for n, each in enumerate(options)]


def refusals(namespace, schedules):
    """For each schedule, what the API server has against it."""
    said = [""] * len(schedules)
    for first in range(0, len(schedules), 100):
        resource = json.dumps(delayed_queue(schedules=schedules[first : first + 100]))
        try:
            namespace.kubectl("create", "--dry-run=server", "--validate=false", "-f", "-", stdin=resource)
        except CommandError as error:
            errors = str(error)
        else:
            continue
        found = re.findall(r"spec\.schedules\[(\d+)\](.*)", errors)
        assert found, errors
        assert "some validation rules were not checked" not in errors
        for number, cause in found:
            said[first + int(number)] += cause
    return said


def taken_by(python, env, schedules):
    return json.loads(
        subprocess.check_output([python, "-c", JUDGE], input=json.dumps(schedules).encode(), env=env)
    )


def test_a_dry_run_names_the_mistake(namespace):
    said = refusals(namespace, schedules_of(options for options, _ in MISTAKES))
    assert [
        (options, why) for (options, cause), why in zip(MISTAKES, said, strict=True) if cause not in why
    ] == []


def test_the_api_server_keeps_a_runs_options_as_written(namespace):
    [schedule] = schedules_of([{"every": 1, **RUN_OPTIONS}])
    resource = json.dumps(delayed_queue(schedules=[schedule]))
    stored = namespace.kubectl("create", "--dry-run=server", "-o", "json", "-f", "-", stdin=resource)
    assert json.loads(stored)["spec"]["schedules"][0].items() >= schedule.items()


def test_the_api_server_refuses_nothing_that_a_timer_takes(namespace):
    rng = random.Random(14)
    zones = sorted(available_timezones())
    zones = [zone for zone in zones if "/" not in zone] + list(
        {z.split("/")[0]: z for z in zones if "/" in z}.values()
    )
    schedules = schedules_of(
        [
            *({"cron": with_slips(rng, random_cron(rng))} for _ in range(1500)),
            *({"every": with_slips(rng, random_interval(rng))} for _ in range(200)),
            *({"every": seconds} for seconds in (1, 90, 2**31)),
            *({"cron": "@daily", "timeZone": zone} for zone in [*zones, "utc", "europe/BERLIN", "Etc/GMT+2"]),
        ]
    )
    timers = [(sys.executable, None), (python_of(LAST.commit), os.environ | RELEASE_ENV)]
    taken = list(map(any, zip(*(taken_by(*timer, schedules) for timer in timers), strict=True)))

    results = list(zip(schedules, taken, refusals(namespace, schedules), strict=True))

    assert [(schedule, why) for schedule, is_taken, why in results if is_taken and why] == []
    assert sum(taken) > len(schedules) / 3
    caught = [bool(why) for _, is_taken, why in results if not is_taken]
    print(f"{sum(taken)} taken; {sum(caught)} of the other {len(caught)} refused")
    assert sum(caught) > len(caught) / 2
