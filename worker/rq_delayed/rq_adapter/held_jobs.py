"""A job between the call that made it and the commit that stores it. Its methods stay away from Redis."""

from typing import Any, NoReturn
from weakref import WeakValueDictionary

from rq.exceptions import InvalidJobOperation
from rq.job import Dependency, Job, JobStatus

from rq_delayed.api.transactions.steps import Step
from rq_delayed.store.jobs.entries import entry_of

_REFUSED = ("cancel", "delete", "requeue", "set_status")


# By the ids of their jobs. Only its transaction keeps a step alive, so a rollback takes it out of here.
_steps: WeakValueDictionary[str, Step] = WeakValueDictionary()


def step_of(job_id: str) -> Step | None:
    """The one that is yet to store this job."""
    return _steps.get(job_id)


def is_held(job: object) -> bool:
    """Or was, until a rollback."""
    return hasattr(job, "_stand_ins")


def note_new(job: Job) -> None:
    vars(job)["_is_new"] = True


def freeze(job: Job) -> None:
    """Raises if it can't be stored. Later changes to its arguments don't count."""
    entry_of(job, None)
    if job.meta:
        job.meta = job.serializer.loads(job.serializer.dumps(job.meta))


def hold(job: Job, step: Step) -> None:
    """What `save` would write is stored at the commit, with the rest. A job that Redis has stays as it is."""
    if not vars(job).pop("_is_new", False):
        return
    _steps[job.id] = step

    def refuse(*_: object, **__: object) -> NoReturn:
        raise InvalidJobOperation(f"job {job.id} is not in Redis, as its transaction has not committed")

    stand_ins = {
        **dict.fromkeys(_REFUSED, refuse),
        **dict.fromkeys(("save", "save_meta", "refresh"), lambda *_, **__: None),
        "get_meta": lambda *_, **__: job.meta,
        "get_status": lambda *_, **__: JobStatus.CREATED,
    }
    vars(job).update(stand_ins, _stand_ins=list(stand_ins))


def release(job: Job) -> None:
    _steps.pop(job.id, None)
    for name in vars(job).pop("_stand_ins", ()):
        delattr(job, name)


def dropped_among(parents: Any) -> Job | None:
    """One that a rollback has dropped. `parents` are as `depends_on` takes them."""
    if isinstance(parents, Dependency):
        parents = parents.dependencies
    if isinstance(parents, list | tuple):
        return next(filter(None, map(dropped_among, parents)), None)
    return parents if is_held(parents) and not step_of(parents.id) else None
