"""Schedules' newer options, and `run`, beside a timer of the first release."""

import json

import pytest

from releases.steps import OURS, from_operator, load, output
from rq_delayed_operator.manifests.schedules import select
from support import observations
from support.controller import reading, resource
from support.releases import TODAY, Version
from support.timers import RUN_OPTIONS
from support.waiting import wait_for

pytestmark = pytest.mark.slow

FIRST = Version("7232aaa")
STATES = f"{OURS}schedules:default"
YEARLY = {"name": "yearly", "every": "52w", "func": "a.b", "startingDeadlineSeconds": 10**8}


def environment(*schedules):
    """With what today's operator sends."""
    return from_operator(json.loads(select(resource(schedules=list(schedules)).spec).document))


def test_setting_options_with_the_upgrade_loses_no_run_that_is_due(rig, queue):
    timer = FIRST.timer(rig, env=environment(YEARLY))
    state = json.loads(wait_for(lambda: rig.redis.hget(STATES, "yearly")))
    timer.kill()
    rig.redis.hset(STATES, "yearly", json.dumps(state | {"cursor": state["cursor"] - 10**11}))

    TODAY.timer(rig, env=environment(YEARLY | RUN_OPTIONS) | {"RQ_DELAYED_SCHEDULES_GENERATION": "2"})

    [job] = wait_for(lambda: queue.jobs)
    assert job.retries_left == 2


def test_its_timer_fires_all_but_a_schedule_with_an_option_and_the_resource_says_so(rig, queue):
    schedules = [YEARLY | {"retry": {"max": 1}}, {"name": "tick", "every": "1s", "func": "a.b"}]
    timer = FIRST.timer(rig, "default", env=environment(*schedules), http=True)
    wait_for(lambda: queue.count)

    shop = resource(redis={"url": "redis://cache"}, schedules=schedules)
    reported = reading(shop.spec, schedules=load(timer)["schedules"])
    status = observations.report(observations.rolled_out(shop), shop.spec, reported)

    assert [each.message for each in status.conditions if each.type == "BadSchedule"] == [
        "yearly: the timer's rq-delayed is too old for retry: "
        "upgrade rq-delayed in the image, or remove the field"
    ]


def test_its_timer_sees_a_run_by_hand(rig, queue):
    env = environment(YEARLY | {"concurrencyPolicy": "Forbid"})
    timer = FIRST.timer(rig, env=env)
    wait_for(lambda: rig.redis.exists(STATES))
    timer.kill()
    file = rig.folder / "schedules.json"
    file.write_text(json.dumps([YEARLY | {"concurrencyPolicy": "Forbid"}]))
    job_id = output(TODAY.command(rig, "run", "yearly", "--quiet", "--schedules", file)).strip()
    state = json.loads(rig.redis.hget(STATES, "yearly"))
    rig.redis.hset(STATES, "yearly", json.dumps(state | {"cursor": state["cursor"] - 10**11}))

    FIRST.timer(rig, env=env).wait_for_log("its last run is unfinished")

    assert queue.job_ids == [job_id]
