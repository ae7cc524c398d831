"""A job between the call that made it and the commit that stores it. Its methods stay away from Redis."""

from typing import Any, NoReturn

from rq.exceptions import InvalidJobOperation
from rq.job import Dependency, Job, JobStatus

from rq_delayed.store.jobs.entries import entry_of

_REFUSED = ("cancel", "delete", "requeue", "set_status")


def freeze(job: Job) -> None:
    """Raises if it can't be stored. Later changes to its arguments don't count."""
    entry_of(job, None)
    if job.meta:
        job.meta = job.serializer.loads(job.serializer.dumps(job.meta))


def hold(job: Job) -> None:
    """What `save` would write is stored at the commit, with the rest."""

    def refuse(*_: object, **__: object) -> NoReturn:
        raise InvalidJobOperation(
            f"job {job.id} is not in Redis, as its transaction has not committed: "
            "to withdraw it, call cancel(job) on the queue that made it"
        )

    stand_ins = {
        **dict.fromkeys(_REFUSED, refuse),
        **dict.fromkeys(("save", "save_meta", "refresh"), lambda *_, **__: None),
        "get_meta": lambda *_, **__: job.meta,
        "get_status": lambda *_, **__: JobStatus.CREATED,
    }
    vars(job).update(stand_ins, _stand_ins=list(stand_ins))


def release(job: Job) -> None:
    for name in vars(job).pop("_stand_ins", ()):
        delattr(job, name)


def held_among(parents: Any) -> Job | None:
    """`parents` are as `depends_on` takes them."""
    if isinstance(parents, Dependency):
        parents = parents.dependencies
    if isinstance(parents, list | tuple):
        return next(filter(None, map(held_among, parents)), None)
    return parents if hasattr(parents, "_stand_ins") else None
