"""The decisions of the election by which one of several operators leads, as pure functions of a Lease.

The leader rewrites the Lease every few seconds. A standby takes it when it has not changed for LEASE_SECONDS.
Each operator counts those seconds on its own clock: the times in the Lease are only for people to read.
"""

from datetime import datetime
from typing import NamedTuple

from rq_delayed_operator.names import Object

LEASE_SECONDS = 15
WRITE_SECONDS = 13
"""A leader may write for this long after it sent a renewal that succeeded.

A standby starts counting only when it has seen that renewal, so the rest of LEASE_SECONDS is a margin for
requests on their way.
"""


class Sighting(NamedTuple):
    """One version of the Lease, as one operator knows it."""

    version: str
    since: float
    """When this operator first saw this version."""
    holder: str
    """Empty if the Lease is free."""
    seconds: float
    transitions: int


def see(earlier: Sighting | None, lease: Object, now: float) -> Sighting:
    version, spec = lease["metadata"]["resourceVersion"], lease.get("spec", {})
    if earlier and earlier.version == version:
        return earlier
    if earlier and not spec:
        # It was deleted or replaced, not released, so its holder may still be writing.
        return earlier._replace(version=version, since=now)
    return Sighting(
        version=version,
        since=now,
        holder=spec.get("holderIdentity", ""),
        seconds=spec.get("leaseDurationSeconds", LEASE_SECONDS),
        transitions=spec.get("leaseTransitions", 0),
    )


def may_claim(seen: Sighting, me: str, now: float) -> bool:
    """An operator that finds its own name has restarted or stepped down, and has nobody to wait for."""
    return seen.holder in ("", me) or now - seen.since >= seen.seconds


def claim(seen: Sighting, me: str, date: datetime) -> Object:
    """The merge patch that takes or renews the Lease. It fails if anyone has written since the sighting."""
    stamp = f"{date:%Y-%m-%dT%H:%M:%S.%fZ}"
    spec = {"holderIdentity": me, "leaseDurationSeconds": LEASE_SECONDS, "renewTime": stamp}
    if seen.holder != me:
        spec |= {"acquireTime": stamp, "leaseTransitions": seen.transitions + 1}
    return {"metadata": {"resourceVersion": seen.version}, "spec": spec}


def release(me: str) -> list[Object]:
    """The JSON patch that frees the Lease. It fails if another operator holds it."""
    holder = "/spec/holderIdentity"
    return [{"op": "test", "path": holder, "value": me}, {"op": "replace", "path": holder, "value": ""}]
