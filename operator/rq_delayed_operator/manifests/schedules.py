"""Passes a resource's schedules to its timers."""

import json
from typing import NamedTuple

from rq_delayed_operator.manifests import generations
from rq_delayed_operator.manifests.environment import Setting
from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.environment import Variable
from rq_delayed_operator.spec.resource import DelayedQueue, Spec
from rq_delayed_operator.spec.schedule import to_object
from rq_delayed_protocol.schedule import MAX_JSON_BYTES


class Selection(NamedTuple):
    document: str
    problems: dict[str, str]
    """Why each of the other schedules is left out."""


def select(spec: Spec) -> Selection:
    entries, problems, room = [], {}, MAX_JSON_BYTES
    for schedule in spec.schedules:
        entry = json.dumps(to_object(schedule), ensure_ascii=False, separators=(",", ":"))
        if schedule.queue not in spec.served_queues:
            problems[schedule.name] = f"no pool serves its queue, {schedule.queue!r}"
        elif len(entry.encode()) > room:
            problems[schedule.name] = f"it would take the schedules past {MAX_JSON_BYTES:,} bytes as JSON"
        else:
            entries.append(entry)
            room -= len(entry.encode())
    return Selection(f"[{','.join(entries)}]", problems)


def settings(resource: DelayedQueue, live_timer: Object | None) -> dict[Variable, Setting]:
    variables = (Variable.SCHEDULES_JSON, Variable.SCHEDULES_GENERATION)
    return generations.with_generation(resource, live_timer, select(resource.spec).document, variables)
