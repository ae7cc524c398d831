"""Takes, renews and releases the Lease, and has the loops run only while this operator holds it.

The kubernetes package's own election counts on the wall clock, gives writes no deadline and never releases.
"""

import asyncio
import logging
from dataclasses import dataclass
from datetime import UTC, datetime

import aiohttp
from kubernetes.aio.client import ApiClient

from rq_delayed_operator import names
from rq_delayed_operator.control import election
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.control.loops import Loops
from rq_delayed_operator.control.term import Term, clock

log = logging.getLogger(__name__)

LEASE = names.Kind("coordination.k8s.io/v1", "Lease", "leases")
RENEW_EVERY_SECONDS = 2
LOOK_EVERY_SECONDS = 1
ATTEMPT_SECONDS = 5
"""Short enough that a renewal that hangs leaves time for another."""


@dataclass(frozen=True)
class Candidate:
    namespace: str
    lease: str
    identity: str


async def lead_alone(loops: Loops) -> None:
    """With no Lease, until cancelled."""
    loops.lead(Term())
    try:
        await asyncio.Event().wait()
    finally:
        loops.stand_by()


class Leadership:
    def __init__(self, client: ApiClient, candidate: Candidate, loops: Loops) -> None:
        self._api = Api(client, candidate.namespace)
        self._name, self._me = candidate.lease, candidate.identity
        self._loops = loops
        self._seen: election.Sighting | None = None
        self._has_renewed = False
        """The last attempt wrote the Lease, so the next need not read it."""
        self._last_told = ""

    async def run(self) -> None:
        """Until cancelled. No fault of the API server ends it."""
        try:
            while True:
                self._step_down_if_late()
                try:
                    async with asyncio.timeout(self._at_most(ATTEMPT_SECONDS)):
                        await self._campaign()
                except Exception as error:
                    self._has_renewed = False
                    if not (isinstance(error, ApiError) and error.is_stale):  # Another was quicker.
                        self._tell(f"can't take or renew the Lease {self._name}: {error!r}", logging.WARNING)
                pause = RENEW_EVERY_SECONDS if self._has_renewed else LOOK_EVERY_SECONDS
                await asyncio.sleep(self._at_most(pause))
        finally:
            await self._resign()

    def _at_most(self, seconds: float) -> float:
        """A leader must be awake at its deadline, to step down."""
        return min(seconds, self._loops.term.seconds_left) if self._loops.term else seconds

    async def _campaign(self) -> None:
        if not (self._seen and self._has_renewed):
            lease = await self._read()
            self._seen = election.see(self._seen, lease, clock())
        if not election.may_claim(self._seen, self._me, clock()):
            self._loops.stand_by()
            self._tell(f"standing by: {self._seen.holder} holds the Lease {self._name}")
            return
        deadline = clock() + election.WRITE_SECONDS
        claim = election.claim(self._seen, self._me, datetime.now(UTC))
        lease = await self._api.patch(LEASE, self._name, claim)
        self._seen, self._has_renewed = election.see(self._seen, lease, clock()), True
        if self._loops.term:
            self._loops.term.extend(deadline)
        else:
            self._loops.lead(Term(deadline))
        self._tell(f"leading, as the holder of the Lease {self._name}")

    async def _read(self) -> names.Object:
        # An apply, because a Role can hold that to one name, and can't do so for a plain create.
        blank = {**LEASE.header, "metadata": {"name": self._name}}
        return await self._api.get(LEASE, self._name) or await self._api.apply(LEASE, blank, force=False)

    def _step_down_if_late(self) -> None:
        if self._loops.term and not self._loops.term.seconds_left:
            self._loops.stand_by()
            self._has_renewed = False
            self._tell(f"stepping down: the Lease {self._name} was not renewed in time", logging.WARNING)

    async def _resign(self) -> None:
        """The next leader starts as soon as the Lease is free, so writes that are on their way end first."""
        try:
            async with asyncio.timeout(ATTEMPT_SECONDS):
                if term := self._loops.term:
                    term.end()
                    await term.writes_done()
                self._loops.stand_by()
                if self._seen:  # A standby tries too: a claim whose answer it never got may have succeeded.
                    await self._api.edit(LEASE, self._name, election.release(self._me))
                    log.info("released the Lease %s", self._name)
        except (ApiError, aiohttp.ClientError, TimeoutError) as error:
            if self._seen and self._seen.holder == self._me:
                log.warning("can't release the Lease %s, so it must run out: %r", self._name, error)
        finally:
            self._loops.stand_by()

    def _tell(self, message: str, level: int = logging.INFO) -> None:
        if message != self._last_told:
            log.log(level, "%s", message)
        self._last_told = message
