"""The election's decisions, and the deadline that they put on writes."""

import asyncio
import random
import socket
from dataclasses import replace
from datetime import UTC, datetime

import aiohttp
import pytest
from kubernetes.aio.client import ApiClient, Configuration

from rq_delayed_operator import names
from rq_delayed_operator.control.api import Api
from rq_delayed_operator.control.election import LEASE_SECONDS, WRITE_SECONDS, claim, may_claim, see
from rq_delayed_operator.control.term import NotLeading, Term, clock
from support.servers import free_port

DATE = datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)
POD = {"metadata": {"name": "a", "uid": "1"}}


def lease(version, **spec):
    return {"metadata": {"resourceVersion": str(version)}, "spec": spec}


@pytest.mark.parametrize("spec", [{}, {"holderIdentity": ""}, {"holderIdentity": "me"}])
def test_a_lease_that_is_new_or_released_or_ours_is_claimed_at_once(spec):
    assert may_claim(see(None, lease(1, **spec), 100), "me", 100)


@pytest.mark.parametrize("renewed", ["1970-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"])
def test_anothers_lease_runs_out_by_our_clock_whatever_time_it_names(renewed):
    held = lease(1, holderIdentity="other", renewTime=renewed)
    seen = see(see(None, held, 100), held, 110)
    assert not may_claim(seen, "me", 100 + LEASE_SECONDS - 0.1)
    assert may_claim(seen, "me", 100 + LEASE_SECONDS)


def test_a_renewal_starts_the_wait_again_for_as_long_as_its_holder_asks():
    seen = see(None, lease(1, holderIdentity="other"), 100)
    seen = see(seen, lease(2, holderIdentity="other", leaseDurationSeconds=60), 110)
    assert [may_claim(seen, "me", now) for now in (169, 170)] == [False, True]


def test_a_lease_that_is_deleted_and_made_again_still_counts_as_held():
    seen = see(see(None, lease(1, holderIdentity="leader"), 100), lease(2), 110)
    assert may_claim(seen, "leader", 110)
    assert [may_claim(seen, "me", now) for now in (124, 125)] == [False, True]


def test_a_claim_names_the_version_seen_and_counts_only_changes_of_holder():
    seen = see(None, lease(7, holderIdentity="a", leaseTransitions=3), 0)
    renewal, takeover = claim(seen, "a", DATE), claim(seen, "b", DATE)
    assert renewal["metadata"] == takeover["metadata"] == {"resourceVersion": "7"}
    assert renewal["spec"].keys() == {"holderIdentity", "leaseDurationSeconds", "renewTime"}
    assert takeover["spec"]["leaseTransitions"] == 4
    assert takeover["spec"]["acquireTime"] == "2030-01-02T03:04:05.000000Z"


def test_two_never_may_write_at_once_however_they_freeze():
    """Each look and each claim comes after a random pause, on clocks that differ in origin and in rate."""
    chance, stored, now = random.Random(0), lease(0), 0.0
    rates = {"a": 0.95, "b": 1, "c": 1.05}
    origins = {me: chance.uniform(0, 1e6) for me in rates}
    seen, sent, deadlines = dict.fromkeys(rates), {}, dict.fromkeys(rates, 0)
    for _ in range(20_000):
        now += chance.expovariate(1 / 2)
        clocks = {me: origins[me] + now * rates[me] for me in rates}
        me = chance.choice(list(rates))
        if me in sent:
            patch, deadline = sent.pop(me)
            if patch["metadata"] == stored["metadata"]:
                stored = lease(now, **stored["spec"] | patch["spec"])
                deadlines[me] = deadline
        else:
            seen[me] = see(seen[me], stored, clocks[me])
            if may_claim(seen[me], me, clocks[me]):
                sent[me] = (claim(seen[me], me, DATE), clocks[me] + WRITE_SECONDS)
        assert sum(clocks[each] < deadlines[each] for each in rates) <= 1
    assert stored["spec"]["leaseTransitions"] > 50


def test_a_late_renewal_does_not_revive_a_term():
    live, over = Term(clock() + 10), Term(clock())
    for term in (live, over):
        term.extend(clock() + 100)
    assert (live.seconds_left > 10, over.seconds_left) == (True, 0)


def call(port, term, use):
    async def connect_and_use():
        async with ApiClient(Configuration(host=f"http://127.0.0.1:{port}")) as client:
            await use(Api(client, "shop", term))

    asyncio.run(connect_and_use())


WRITES = {
    "create": lambda api: api.create(names.POD, POD),
    "apply": lambda api: api.apply(names.POD, POD, force=True),
    "patch": lambda api: api.patch(names.POD, "a", POD),
    "edit": lambda api: api.edit(names.POD, "a", []),
    "delete": lambda api: api.delete(names.POD, POD),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_no_write_is_sent_past_the_deadline(write):
    with pytest.raises(aiohttp.ClientConnectorError):
        call(free_port(), Term(), write)
    with pytest.raises(NotLeading):
        call(free_port(), Term(clock()), write)


def test_a_write_with_no_answer_ends_at_the_deadline_which_the_server_is_told(monkeypatch):
    monkeypatch.setattr("rq_delayed_operator.control.api.TIMEOUT_SECONDS", 3600)  # Only the term ends it.

    def with_a_second_left(api):
        # Only now, as making a client can take that long on a busy machine.
        return WRITES["patch"](replace(api, term=Term(clock() + 1)))

    with socket.create_server(("127.0.0.1", 0)) as silent:
        with pytest.raises(TimeoutError):
            call(silent.getsockname()[1], Term(), with_a_second_left)
        with silent.accept()[0] as connection:
            target = connection.recv(4096).split()[1].decode()
    assert 0 < int(target.partition("timeout=")[2].removesuffix("ms")) <= 1000
