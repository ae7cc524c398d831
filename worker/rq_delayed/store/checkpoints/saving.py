"""Checkpoints and counts of hand-backs. progress.lua is the other side."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from rq_delayed.model import keys
from rq_delayed.model.claims import Claim
from rq_delayed.store.jobs.commits import Answer
from rq_delayed.store.leases.lease import Lease
from rq_delayed.store.session import Session
from rq_delayed_protocol.limits import as_name
from rq_delayed_protocol.load import RestartedJob

MOST_LISTED = 20
SAVED_PER_CALL = 50  # no more than a step of hand_back.lua takes

# A job that came with no trace has the one that this run has started.
_KEPT = {"value": keys.CHECKPOINT_FIELD, "trace": keys.TRACE_FIELD}
_numbers = count(1)


@dataclass(frozen=True)
class _Saved:
    answers: list[Answer]


@dataclass(frozen=True)
class _Job:
    id: bytes
    count: int


@dataclass(frozen=True)
class _Queue:
    queue: str
    total: int
    jobs: list[_Job]


@dataclass(frozen=True)
class _HandedBack:
    queues: list[_Queue]


def save_checkpoints(lease: Lease, claims: Sequence[Claim], **marks: bool) -> list[Answer]:
    """Stores the checkpoint that each has in its fields now. save.lua names the `marks`."""
    number = next(_numbers)  # before the values are read, so a higher one has none older
    entries = []
    for claim in claims:
        kept = {name: claim.fields[field] for name, field in _KEPT.items() if claim.fields.get(field)}
        entries.append({"execution": claim.execution, **kept, **marks})
    answers: list[Answer] = []
    for first in range(0, len(entries), SAVED_PER_CALL):
        some = entries[first : first + SAVED_PER_CALL]
        answers += lease.session.ask(
            _Saved, "checkpoints.save", lease=lease.id, number=number, entries=some
        ).answers
    return answers


def read_handed_back(session: Session, queues: Sequence[str]) -> tuple[dict[str, int], list[RestartedJob]]:
    """The jobs that keep being handed back with no progress: how many each queue has, and the worst."""
    totals, jobs = dict.fromkeys(queues, 0), []
    for each in session.ask(
        _HandedBack, "checkpoints.read_handed_back", queues=queues, most=MOST_LISTED
    ).queues:
        totals[each.queue] = each.total
        jobs += [RestartedJob(id=as_name(job.id), queue=each.queue, count=job.count) for job in each.jobs]
    return totals, sorted(jobs, key=lambda job: -job.count)[:MOST_LISTED]
