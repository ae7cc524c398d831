"""Takes down the commands with which RQ adds jobs, and has add.lua run them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import length_hint
from typing import Any

import rq.utils
from redis import Redis, WatchError
from redis.client import Pipeline
from rq.job import Job, JobStatus

from rq_delayed.model import keys
from rq_delayed.model.text import text
from rq_delayed.rq_adapter.versions import DuplicateJobError
from rq_delayed.store.dependents.registering import register, stage_parents
from rq_delayed.store.jobs.large_values import INLINE_BYTES, STAGED_SECONDS
from rq_delayed.store.jobs.receipts import new_receipt, put_once, run_once
from rq_delayed.store.replies import read_reply
from rq_delayed.store.scripts import run_script

Command = Sequence[Any]
# A longer value goes beside the script's JSON, in which binary data costs both sides several times as much.
_JSON_BYTES = 256


@dataclass(frozen=True)
class _Added:
    is_duplicate: bool


class Draft(Pipeline):
    """A pipeline that is never sent. What RQ watches is watched on the `real` one."""

    def __init__(self, redis: Redis, real: Pipeline | None) -> None:
        super().__init__(None, {}, True, None)  # type: ignore[arg-type]
        self.redis: Any = redis
        self.real: Any = real
        self.staged_parents: dict[str, Job] = {}  # by the key of their set

    def add_parents_in_steps(self, job: Job) -> None:
        self.staged_parents[copy := stage_parents(self.redis, job)] = job
        self.rename(copy, keys.parents(job.id))
        self.persist(keys.parents(job.id))
        self.hset(keys.REGISTERING, job.id, "0")

    def watch(self, *names: Any) -> Any:
        if self.real is None:
            self.real = self.redis.pipeline()
        return self.real.watch(*names)

    def multi(self) -> None:
        if self.real is not None and not getattr(self.real, "explicit_transaction", True):
            self.real.multi()


def add(
    redis: Redis,
    pipeline: Pipeline | None,
    write: Callable[[Draft], Sequence[Job]],
    *,
    unique: bool = False,
    **more: object,
) -> list[Any]:
    """`write` returns the jobs that it has written, and is called again if what it watches changes.

    Returns the replies of RQ's own scripts. As in RQ, a `unique` job doesn't wait for the pipeline.
    `more` are further arguments of add.lua.
    """
    if pipeline is not None and not unique:
        draft = Draft(redis, pipeline)
        _put_on(pipeline, draft, write(draft), None, more)
        return []
    receipt = None
    while True:
        draft = Draft(redis, None)
        try:
            jobs = write(draft)
            if draft.real is None and not draft.scripts:
                _send(redis, draft, jobs, {"unique": unique, **more})
                for job in draft.staged_parents.values():
                    register(redis, job)
                return []
            if draft.real is None:
                draft.real = redis.pipeline()
            # redis-py reports a lost reply as a WatchError too, so each try has the same receipt.
            receipt = receipt or new_receipt()
            scripts = _put_on(draft.real, draft, jobs, receipt, more)
            replies: list[Any] = draft.real.execute()
            return replies[len(replies) - scripts :]
        except WatchError:
            continue
        finally:
            if draft.real is not None:
                draft.real.reset()


def _send(redis: Redis, draft: Draft, jobs: Sequence[Job], more: Mapping[str, object]) -> None:
    args, values, staging = _request(draft, jobs)
    args |= more
    if staging:
        # A refusal must come first, or it would leave the large values behind.
        run_script(redis, "jobs.add", args | {"only_checks": True, "staged": False}, *values)
        transfer = redis.pipeline()
        for command in staging:
            transfer.execute_command(*command)
        transfer.execute()
    if read_reply(_Added, run_once(redis, "jobs.add", args, *values)).is_duplicate:
        raise DuplicateJobError(f"Job with ID '{jobs[0].id}' already exists")


def _put_on(
    pipeline: Any, draft: Draft, jobs: Sequence[Job], receipt: str | None, more: Mapping[str, object]
) -> int:
    """A script can't call another, so those follow ours. Returns how many. RQ's own are safe to repeat."""
    args, values, staging = _request(draft, jobs)
    for command in staging:
        pipeline.execute_command(*command)
    put_once(pipeline, "jobs.add", {**args, **more}, *values, receipt=receipt)
    calls = [command for command, _ in draft.command_stack if _is_script(command)]
    for script in draft.scripts:
        pipeline.scripts.add(script)
    for command in calls:
        pipeline.execute_command(*command)
    return len(calls)


def _is_script(command: Command) -> bool:
    return command[0] in ("EVAL", "EVALSHA", "FCALL")


def _request(draft: Draft, jobs: Sequence[Job]) -> tuple[dict[str, object], list[bytes], list[Command]]:
    """The script's JSON and further arguments, and what must precede it: large values would hold Lua up."""
    encode = draft.redis.get_encoder().encode
    about = {job.key: job for job in jobs}
    commands: list[Command] = []
    staging: list[Command] = []
    values: list[bytes] = []

    def word(value: object) -> str | int:
        if len(encoded := bytes(encode(value))) <= _JSON_BYTES:
            return text(encoded)
        values.append(encoded)
        return len(values) + 1

    for command, _ in draft.command_stack:
        if command[0] == "HSET" and command[1] in about and sum(map(length_hint, command)) > INLINE_BYTES:
            copy = keys.staged("new", new_receipt())
            staging += [("HSET", copy, *command[2:]), ("EXPIRE", copy, STAGED_SECONDS)]
            commands.append(("staged", command[1], copy))
        elif not _is_script(command):
            commands.append(
                [each if type(each) is str and each.isascii() else word(each) for each in command]
            )
    args: dict[str, object] = {"jobs": list(_lives(about)), "commands": commands}
    if deferred := [job.id for job in jobs if job._status == JobStatus.DEFERRED]:
        args["deferred"] = deferred
    if staged := [*(command[1] for command in staging[::2]), *draft.staged_parents]:
        args["staged"] = staged
    return args, values, staging


def _lives(jobs: dict[str, Job]) -> Iterator[Command]:
    for job in jobs.values():
        joins = job.origin if job._status == JobStatus.QUEUED else ""
        yield job.id, rq.utils.utcformat(job.created_at), joins
