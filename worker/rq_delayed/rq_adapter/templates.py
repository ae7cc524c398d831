"""A job as the template of a schedule's runs, or of a batch's callback. Scripts only copy its bytes."""

from contextlib import suppress
from typing import Any

from redis import Redis
from rq.job import Job
from rq.serializers import Serializer

from rq_delayed.model import keys
from rq_delayed.model.calls import name_of
from rq_delayed.model.text import pairs, raw, text
from rq_delayed.store.schedules.records import Definition

# Each run gets these as it is made.
_OF_A_RUN = ("created_at", "enqueued_at", "status", keys.KEY_FIELD)
# These are stamped with the template's own time, which no run has.
_STAMPED = (keys.FUNCTION_FIELD.decode(), keys.TRACE_FIELD.decode())


def fields_of(job: Job, *, with_meta: bool) -> list[bytes]:
    """Names and values in one list."""
    return [
        part if isinstance(part, bytes) else raw(str(part))
        for name, value in job.to_dict(include_meta=with_meta).items()
        if value != "" and name not in _OF_A_RUN + _STAMPED
        for part in (name, value)
    ]


def template_of(job: Job, schedule: str, *, has_fractions: bool) -> dict[str, Any]:
    """The fields of a `Definition` that come from the job. `has_fractions` is its recurrence's."""
    return {
        "queue": job.origin,
        "func": name_of(str(job.func_name), job.instance),
        "ttl": job.ttl,
        "at_front": bool(job.enqueue_at_front),
        "fields": fields_of(job, with_meta=False),
        **meta_template(job.serializer, {**job.meta, "schedule": schedule}, has_fractions=has_fractions),
    }


def meta_template(serializer: Serializer, meta: dict[str, Any], *, has_fractions: bool) -> dict[str, Any]:
    """Leaves room in the serialized `meta` for each run's due time.

    That can't be done if the serializer compresses or signs. Our worker then adds the time as the job starts.
    """
    room = "0000-00-00T00:00:00.000Z" if has_fractions else "0000-00-00T00:00:00Z"
    with_room, filled = _as_bytes(serializer.dumps(meta | {"due": room})), room.replace("0", "1")
    if with_room.count(room.encode()) == 1:
        with suppress(Exception):  # whatever the serializer raises for bytes that it has not written
            if serializer.loads(with_room.replace(room.encode(), filled.encode()))["due"] == filled:
                return {"meta": with_room, "due_at": with_room.index(room.encode()), "due_width": len(room)}
    return {"meta": _as_bytes(serializer.dumps(meta))}


def job_of(definition: Definition, job_class: type[Job], redis: Redis, serializer: Serializer) -> Job:
    """Undoes `template_of`. The job is not stored."""
    job = job_class(connection=redis, serializer=serializer)
    job.restore({text(name): value for name, value in pairs(definition.fields)} | {"meta": definition.meta})
    job.meta.pop("due", None)
    job.meta.pop("schedule", None)
    return job


def _as_bytes(serialized: bytes | str) -> bytes:
    return raw(serialized) if isinstance(serialized, str) else serialized
