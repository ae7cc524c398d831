"""Recovers the jobs of workers that have died."""

from collections.abc import Sequence
from dataclasses import dataclass

from rq_delayed.store.leases.lease import HandBack
from rq_delayed.store.session import Session


@dataclass(frozen=True)
class Recovery:
    closed: list[HandBack]  # for each lease that had lapsed. A large one takes several calls
    has_more: bool  # there is a further step to take at once
    has_lapsed_left: bool  # leases, whose workers still get time to renew them


def recover(session: Session, timer: str | None, queues: Sequence[str]) -> Recovery:
    """With no `timer`, the caller is a worker, which stands in only while no timer is alive."""
    return session.ask(Recovery, "leases.recover", name=timer or False, queues=queues)
