"""Checkpoints and counts of hand-backs. lib/progress.lua is the other side."""

from collections.abc import Sequence
from itertools import count

from rq_delayed.model import keys
from rq_delayed.model.claims import Claim
from rq_delayed.model.text import text
from rq_delayed.store.jobs.commits import Answer
from rq_delayed.store.leases.lease import Lease
from rq_delayed.store.session import Session
from rq_delayed_protocol.limits import as_name
from rq_delayed_protocol.load import RestartedJob

MOST_LISTED = 20

_numbers = count(1)


def save_checkpoints(lease: Lease, claims: Sequence[Claim], **marks: bool) -> list[Answer]:
    """Stores the checkpoint that each has in its fields now. checkpoint.lua names the `marks`."""
    number = next(_numbers)  # before the values are read, so a higher one has none older
    entries = []
    for claim in claims:
        value = claim.fields.get(keys.CHECKPOINT_FIELD)
        entries.append({"execution": claim.execution, **({"value": value} if value else {}), **marks})
    answers = lease.session.run("checkpoint", lease=lease.id, number=number, entries=entries)
    return [Answer(answer.decode()) for answer in answers]


def hand_backs_of(stored: bytes | None, stamp: bytes | None, created_at: bytes | None) -> int:
    """0 if the count is that of an earlier job with the same id."""
    is_its_own = stamp and stamp.partition(b" ")[0] == created_at
    return int(stored) if stored and stored.isdigit() and is_its_own else 0


def read_handed_back(session: Session, queues: Sequence[str]) -> tuple[dict[str, int], list[RestartedJob]]:
    """The jobs that keep being handed back with no progress: how many each queue has, and the worst."""
    totals, jobs = dict.fromkeys(queues, 0), []
    for name, total, *worst in session.run("handed_back", queues=queues, most=MOST_LISTED):
        totals[text(name)] = total
        jobs += [RestartedJob(id=as_name(job_id), queue=text(name), count=times) for job_id, times in worst]
    return totals, sorted(jobs, key=lambda job: -job.count)[:MOST_LISTED]
