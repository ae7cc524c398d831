"""Reads the live job processes of a resource."""

from dataclasses import dataclass

from rq_delayed.store.session import Session
from rq_delayed_protocol.details import ProcessDetails
from rq_delayed_protocol.limits import as_name


@dataclass(frozen=True)
class _Process:
    lease: str
    name: bytes
    pool: bytes
    pod: bytes
    slots: int
    running: int
    busy_seconds: float
    oldest_job_seconds: float
    retired: bytes
    problem: bytes
    version: bytes
    features: list[str]


@dataclass(frozen=True)
class ProcessesStep:
    workers: list[_Process]
    cursor: str
    after: str


def read_processes(session: Session, resource: str, step: ProcessesStep) -> list[ProcessDetails]:
    """Goes on from the first step, which has them all unless they are very many."""
    found = {each.lease: each for each in step.workers}  # a scan may give one twice
    while step.cursor != "0" or step.after:
        where = {"cursor": step.cursor, "after": step.after}
        step = session.ask(ProcessesStep, "load.read_workers", resource=resource, **where)
        found |= {each.lease: each for each in step.workers}
    return list(map(_details, found.values()))


def _details(process: _Process) -> ProcessDetails:
    return ProcessDetails(
        name=as_name(process.name),
        pool=as_name(process.pool),
        pod=as_name(process.pod),
        slots=process.slots,
        running=process.running,
        busy_seconds=process.busy_seconds,
        oldest_job_seconds=process.oldest_job_seconds,
        retired=as_name(process.retired),
        problem=process.problem.decode(errors="replace"),
        version=as_name(process.version) or None,
        features=process.features,
    )
