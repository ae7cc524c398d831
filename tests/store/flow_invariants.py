"""Reads a queue's flow from Redis, and compares it with the model."""

from collections import Counter

KEYS = ("", "a", "b")
LIMIT = "scarce"  # a key of RQ's own rate limiter
STATUSES = {
    "scheduled": "scheduled",
    "limiter": "rate_limited",
    "list": "queued",
    "lane": "queued",
    "suspects": "queued",
}  # where a job may wait, and its status there


class FlowSnapshot:
    def __init__(self, redis, model):
        reads, ours = redis.pipeline(), "rq:dq:v1"
        reads.zrange("rq:scheduled:default", 0, -1).zrange(f"rq:rl:{LIMIT}:rate_limited", 0, -1)
        reads.lrange("rq:queue:default", 0, -1).lrange(f"{ours}:suspects:default", 0, -1)
        reads.hgetall(f"{ours}:slots:default").hgetall(f"{ours}:running:default")
        reads.zrange(f"{ours}:turns:default", 0, -1).hget(f"{ours}:flow:default", "sorted")
        reads.sismember(f"{ours}:flows", "default").exists(f"{ours}:flow:default")
        for key in KEYS:
            reads.zrange(f"{ours}:lane:7:default:{key}", 0, -1)
        waiting = model.in_state("waiting")
        for job in waiting:
            reads.hget(f"rq:job:{job.id}", "status")

        replies = map(_decoded, reads.execute())
        self.places = {place: next(replies) for place in ("scheduled", "limiter", "list", "suspects")}
        self.slots, self.running, self.turns, self.sorted, self.is_listed, self.has_flow = (
            next(replies) for _ in range(6)
        )
        self.lanes = {key: next(replies) for key in KEYS}
        self.statuses = dict(zip(waiting, replies, strict=True))

    def places_of(self, job):
        places = self.places | {"lane": self.lanes[job.key]}
        found = [place for place, ids in places.items() for each in ids if each == job.id]
        return [place for place in found if place != "lane"] or found if job.has_old_entry else found


def _decoded(reply):
    if isinstance(reply, dict):
        return {name.decode(): value.decode() for name, value in reply.items()}
    if isinstance(reply, list):
        return [each.decode() for each in reply]
    return reply.decode() if isinstance(reply, bytes) else reply


def check_waiting_jobs(stored):
    for job, status in stored.statuses.items():
        assert [STATUSES[place] for place in stored.places_of(job)] == [status], job


def check_slots(model, stored):
    """Exact after every step, so that the timer's sweep can't hide a leak."""
    attempts = model.attempts()
    assert stored.slots.keys() <= attempts.keys()
    for execution, attempt in attempts.items():
        job = attempt.job
        if attempt.runs and (model.limit("concurrency", None) or model.limit("concurrency", job.key)):
            assert stored.slots[execution].partition(" ")[2] == job.key
    by_key = Counter(key for slot in stored.slots.values() if (key := slot.partition(" ")[2]))
    assert {key: int(count) for key, count in stored.running.items()} == by_key


def check_lanes(stored):
    assert set(stored.turns) == {key for key, lane in stored.lanes.items() if lane}
    assert int(stored.sorted or 0) == sum(map(len, stored.lanes.values()))
    # No claim or timer looks at a flow that is not listed.
    assert stored.is_listed or not (stored.has_flow or stored.turns or stored.slots)
