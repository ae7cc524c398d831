"""What tests of timers share."""

import json

from prometheus_client.parser import text_string_to_metric_families

from rq_delayed.logs.outages import Trouble
from rq_delayed.store.session import Session
from rq_delayed.timer.schedules.declared import Declared
from rq_delayed.timer.schedules.firing import Firing
from rq_delayed.timer.schedules.sources import from_operator
from support.waiting import wait_for

# Every option of a schedule that its runs carry.
RUN_OPTIONS = {
    "retry": {"max": 2, "intervalSeconds": [60, 600]},
    "resultTTLSeconds": 86400,
    "failureTTLSeconds": 604800,
    "description": "Nightly report ✓",
    "meta": {"team": {"name": "billing", "floors": [1, 2.5]}},
    "onSuccess": "not_installed.cheer",
    "onFailure": "not_installed.alert",
    "onStopped": "not_installed.tidy",
}


def metrics(timer):
    """Reads a running timer as Prometheus does."""
    status, text = timer.get("/metrics", lambda reply: reply.read().decode())
    assert status == 200
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {
        (sample.name.removeprefix("rq_delayed_"), *sorted(sample.labels.values())): sample.value
        for sample in samples
    }


def settle(rig):
    """As if the timers had long been running, so that they report who is absent."""
    wait_for(lambda: rig.redis.hexists("rq:dq:v1:state", "steady_since"))
    rig.redis.eval(
        "#!lua flags=allow-oom\nredis.call('HSET', KEYS[1], 'steady_since', 1)", 1, "rq:dq:v1:state"
    )


def source_of(*schedules):
    return from_operator(json.dumps(schedules))


class firing:
    """A timer's work on its own schedules, a pass at a time."""

    def __init__(self, rig, *schedules, generation=1):
        session = Session(rig.redis, Trouble())
        declared = Declared(
            session, source_of(*schedules), group="default", generation=generation, serializer=None
        )
        self._firing = Firing(session, declared)

    def run_once(self, now):
        self._firing.run_once([], now + 0.1, None)
