"""Any outcome against any key of the wrong type is recorded whole or not at all, and spares its batch."""

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from rq import Queue, RateLimit
from rq.job import Dependency

from rq_delayed.logs.outages import Trouble
from rq_delayed.model.outcomes import FOREVER, LONGEST_SECONDS, RUN_AGAIN, Kind, Outcome, Result, ResultType
from rq_delayed.store.jobs import large_values
from rq_delayed.store.jobs.commits import commit_request
from rq_delayed.store.leases.lease import Lease, Terms
from rq_delayed.store.session import Session
from support import jobs

# Every key that the commit of the job "victim" on the queue "own" can touch, but for the lease's own two.
KEYS = {
    "hash": [
        "job:victim",
        "execution:{execution}",
        "worker:w",
        "dq:v1:stats:own",
        "rl:scarce",
        "job:child",
        "dq:v1:version::v",
    ],
    "zset": [
        *("finished:own", "failed:own", "scheduled:own", "wip:own", "executions:victim", "deferred:later"),
        *("rl:scarce:allowed", "rl:scarce:rate_limited", "dq:v1:errors::v", "dq:v1:missing::v"),
    ],
    "list": ["queue:own", "queue:later", "dq:v1:releasing", "dq:v1:timer-bell:own"],
    "set": [
        "job:victim:dependents",
        "job::child:dependencies",
        "worker:w:executions",
        "group:team",
        "dq:v1:lacking:own",
    ],
    "stream": ["results:victim"],
}
WRITERS = {
    "string": lambda redis, key: redis.set(key, "x"),
    "hash": lambda redis, key: redis.hset(key, "x", "y"),
    "list": lambda redis, key: redis.rpush(key, "x"),
    "set": lambda redis, key: redis.sadd(key, "x"),
    "zset": lambda redis, key: redis.zadd(key, {"x": 1}),
}
DAMAGES = [
    (key, wrong) for right, keys in KEYS.items() for key in keys for wrong in WRITERS if wrong != right
]
LARGE = b"x" * (large_values.INLINE_BYTES + 1)

keeps = st.sampled_from([0, 1000, LONGEST_SECONDS, FOREVER])


@st.composite
def outcomes(draw):
    kind, keep = draw(st.sampled_from(Kind)), draw(keeps)
    if kind is Kind.MISSING_CODE:
        return Outcome(kind=kind, ended=2e9, error="ImportError", lacks_code=True)
    result = (
        Result(ResultType.SUCCESSFUL, draw(st.sampled_from([None, b"small", LARGE])), keep) if keep else None
    )
    runs_again = kind in RUN_AGAIN
    return Outcome(
        kind=kind,
        ended=2e9,
        keep=None if kind in (Kind.RETRIED, Kind.SNOOZED) else keep,
        result=result,
        fields={b"description": draw(st.sampled_from([b"changed", LARGE]))},
        delay=draw(st.sampled_from([0, 0.5, LONGEST_SECONDS])) if runs_again else 0,
        at_front=draw(st.booleans()),
        error="ValueError" if kind in (Kind.FAILED, Kind.RETRIED) else None,
    )


def members(redis, key):
    read = {b"zset": redis.zrange, b"list": redis.lrange}.get(redis.type(key))
    return [member.decode() for member in read(key, 0, -1)] if read else []


def stored(redis, job_id, queue):
    """All that an outcome writes for its job."""
    job, results = f"rq:job:{job_id}", f"rq:results:{job_id}"
    fields = redis.hmget(job, "status", "description") if redis.type(job) == b"hash" else None
    places = ("finished", "failed", "scheduled", "queue", "wip")
    return {
        "fields": fields,
        "expires": redis.ttl(job) > 0,
        "results": redis.xlen(results) if redis.type(results) == b"stream" else 0,
        "places": {
            p for p in places for m in members(redis, f"rq:{p}:{queue}") if m.partition(":")[0] == job_id
        },
    }


def whole(outcome, claim):
    if outcome.kind is Kind.MISSING_CODE:
        fields = [b"queued" if claim.job_id == "victim" else b"scheduled", claim.fields[b"description"]]
        return {"fields": fields, "expires": False, "results": 0, "places": {"scheduled"}}
    runs_again = outcome.kind in RUN_AGAIN
    if outcome.keep == 0 and not runs_again:
        return {"fields": None, "expires": False, "results": 0, "places": set()}
    places = {"scheduled" if outcome.delay else "queue"} if runs_again else set()
    if outcome.keep:
        places.add("finished" if outcome.kind in (Kind.FINISHED, Kind.REPEATED) else "failed")
    return {
        "fields": [outcome.status.encode(), outcome.fields[b"description"]],
        "expires": not runs_again and outcome.keep > 0,
        "results": int(bool(outcome.result)),
        "places": places,
    }


def claim_three(redis):
    """The victim has a child, a rate limit and a group. A neighbour comes before it, and one after."""
    redis.flushall()
    Queue("before", connection=redis).enqueue(jobs.identity, job_id="before")
    Queue("after", connection=redis).enqueue(jobs.identity, job_id="after")
    Queue("own", connection=redis).enqueue(jobs.identity, job_id="victim", rate_limit=RateLimit("scarce", 1))
    redis.hset("rq:job:victim", "group_id", "team")
    parent = Dependency(["victim"], allow_failure=True)
    Queue("later", connection=redis).enqueue(jobs.identity, job_id="child", depends_on=parent)
    queues = ("before", "own", "after")
    terms = Terms(name="w", queues=queues, slots=3, version="v", trial_failures=3)
    lease = Lease(Session(redis, Trouble()), "0" * 16, terms)
    lease.open()
    return lease, lease.round_trip(want=3, queues=queues).claims


@pytest.mark.parametrize("part", range(2))
def test_each_job_is_recorded_whole_or_not_at_all_and_its_neighbours_are_recorded(rig, part):
    redis, answers_seen = rig.redis, set()
    redis.connection_pool.max_connections = 100_000  # each lease keeps one

    @seed(part)
    @settings(max_examples=250, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow])
    @given(
        batch=st.tuples(outcomes(), outcomes(), outcomes()),
        damages=st.lists(st.sampled_from(DAMAGES), min_size=1, max_size=3),
    )
    def check(batch, damages):
        lease, claims = claim_three(redis)
        requests = [
            large_values.stage(lease.session, claim, outcome, lease.terms)
            if large_values.is_large(outcome)
            else commit_request(claim, outcome)
            for claim, outcome in zip(claims, batch, strict=True)
        ]
        damaged = {f"rq:{key.format(execution=claims[1].execution)}": wrong for key, wrong in damages}
        for key, wrong in damaged.items():
            redis.delete(key)
            WRITERS[wrong](redis, key)
        before = stored(redis, "victim", "own")

        turn = lease.round_trip(requests=requests)

        for index in (0, 2):
            assert turn.answers[index] == "recorded"
            assert stored(redis, claims[index].job_id, claims[index].queue) == whole(
                batch[index], claims[index]
            )
        answer, after = turn.answers[1], stored(redis, "victim", "own")
        answers_seen.add(answer)
        assert lease.round_trips.held() == ({claims[1].execution} if answer == "rejected" else set())
        if answer == "recorded":
            assert after == whole(batch[1], claims[1])
        elif answer == "rejected":
            assert after == before
            assert turn.rejections[0].decode() in damaged
        else:  # the job itself was overwritten
            assert (answer, "rq:job:victim" in damaged) == ("superseded", True)
            assert after == before | {"places": set()}
        assert not list(redis.scan_iter("rq:dq:v1:staged:*"))

    check()
    assert answers_seen == {"recorded", "rejected", "superseded"}
