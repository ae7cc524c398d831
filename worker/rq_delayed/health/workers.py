"""What is wrong with the workers."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from rq_delayed.health.wording import concern, quoted
from rq_delayed.logs.setup import escaped
from rq_delayed.model import keys
from rq_delayed.model.masking import mask_text
from rq_delayed.model.text import raw
from rq_delayed.model.words import counted
from rq_delayed.store.errors import replies_of
from rq_delayed.store.health.deaths import Death
from rq_delayed.store.health.roster import WorkerRow
from rq_delayed_protocol.concerns import Concern

RECENT_SECONDS = 900
FEWEST_CRASHES = 3
JOBS_NAMED = 3

# A concern about a worker, with the queues that it bears on.
Found = tuple[Concern, Collection[str]]


def held_up(workers: Sequence[WorkerRow]) -> Iterator[Found]:
    for worker in {each.host: each for each in workers if each.problem}.values():
        problem = f"A worker on {quoted(worker.host)} is held up, and takes no jobs"
        yield (
            concern(
                "WorkerHeldUp", "worker", worker.host, problem, "Read its log", mask_text(worker.problem)
            ),
            worker.queues,
        )


def lost(redis: Any, deaths: Sequence[Death], served: Collection[str]) -> Iterator[Found]:
    """A lost worker is a concern until its jobs have started again, and another serves its queues."""
    by_host: dict[str, list[Death]] = {}
    for death in deaths:
        if death.cause == "lapsed":
            by_host.setdefault(death.host, []).append(death)
    waiting = _still_waiting(redis, [death for each in by_host.values() for death in each])
    for host, own in by_host.items():
        jobs = [job.id for death in own for job in death.jobs if job.fate == "held" or job.id in waiting]
        # An operator's pool may rightly have no pods.
        is_missed = any(
            not (death.resource or death.was_draining or set(death.queues) <= set(served)) for death in own
        )
        if jobs or is_missed or not all(death.is_recovered for death in own):
            problem = f"A worker on {quoted(host)} was lost (it was killed, froze, or can't reach Redis)"
            advice = "Find the cause, and start another worker, which runs its jobs again"
            named = ", ".join(map(escaped, jobs[:JOBS_NAMED])) + (" and more" if jobs[JOBS_NAMED:] else "")
            detail = f"it held the {'jobs' if jobs[1:] else 'job'} {named}" if jobs else ""
            yield concern("WorkerLost", "worker", host, problem, advice, detail), _queues_of(own)


def crashing(deaths: Sequence[Death]) -> Iterator[Found]:
    """By queue, since each pod may die only once."""
    crashes: dict[str, dict[object, Death]] = {}
    for death in deaths:
        event = death.supervisor if death.cause == "lapsed" else (death.name, death.time)
        for queue in () if death.was_draining else {job.queue for job in death.jobs} or death.queues[:1]:
            crashes.setdefault(queue, {}).setdefault(event, death)
    for queue, events in crashes.items():
        if len(events) >= FEWEST_CRASHES:
            problem = f"Processes that run the queue {quoted(queue)} keep dying"
            advice = "`rq-delayed info` lists how each ended, and with which job. Memory is the usual cause"
            figures = f"{counted(len(events), 'time')} in the last {RECENT_SECONDS // 60} minutes"
            yield concern("WorkersCrashing", "queue", queue, problem, advice, figures), [queue]


def _queues_of(deaths: Sequence[Death]) -> set[str]:
    return {queue for death in deaths for queue in death.queues}


def _still_waiting(redis: Any, deaths: Sequence[Death]) -> set[str]:
    ids = [job.id for death in deaths for job in death.jobs[:JOBS_NAMED] if job.fate == "queued"]
    reads = redis.pipeline(transaction=False)
    for job_id in ids:
        reads.hget(raw(keys.job(job_id)), "status")
    return {job_id for job_id, status in zip(ids, replies_of(reads), strict=True) if status == b"queued"}
