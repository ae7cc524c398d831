"""Fields of ours that a producer adds to a job: its key, its debounce name, its batch and the like."""

from typing import Any
from uuid import UUID

from redis import Redis
from rq.exceptions import NoSuchJobError
from rq.job import Job

from rq_delayed.model import keys
from rq_delayed.model.text import raw

MAX_CHARACTERS = 256


def as_label(what: str, value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | UUID):
        raise TypeError(f"{what} is a string, an integer or a UUID, not {value!r}")
    label = str(value)
    if not (0 < len(label) <= MAX_CHARACTERS and label.isprintable()):
        raise ValueError(f"{what} takes 1 to {MAX_CHARACTERS} printable characters, and is {label[:300]!r}")
    return label


def add_label(job: Job, field: str, label: str) -> None:
    """All of RQ's ways to store a job take its `to_dict`, so the label is stored with it or not at all."""
    labelled = vars(job).setdefault("to_dict", _Labelled(job))
    labelled.labels[field] = label


def label_of(job: Job, field: str) -> str | None:
    """What `add_label` has given this object."""
    labelled = vars(job).get("to_dict")
    return labelled.labels.get(field) if isinstance(labelled, _Labelled) else None


def read_stamped(redis: Redis, job_id: str, *fields: bytes) -> list[bytes | None]:
    """With their stamp. None for one that the job lacks, or that an earlier job with its id has left."""
    reply: Any = redis.hmget(raw(keys.job(job_id)), [b"created_at", *fields])
    created_at, *values = (raw(each) if isinstance(each, str) else each for each in reply)
    if not created_at:
        raise NoSuchJobError(f"there is no job {job_id!r}")
    return [value if value and value.startswith(created_at) else None for value in values]


class _Labelled:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.labels: dict[str, str] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        fields = type(self._job).to_dict(self._job, *args, **kwargs)
        # See `STAMPED` in store/jobs/job.lua.
        return fields | {field: f"{fields['created_at']} {label}" for field, label in self.labels.items()}
