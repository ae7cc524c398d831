"""Reads what the store holds, and compares it with the model."""

from collections import defaultdict

from store.model import LIMIT, LIMIT_SLOTS, QUEUES

PLACES = {
    "scheduled": {"scheduled": "scheduled"},
    "waiting": {"queue": "queued", "suspects": "queued", "rate_limited": "rate_limited"},
    "held": {"held": "started"},
    "verdict": {"verdicts": "started"},
    "finished": {"finished": "finished"},
    "failed": {"failed": "failed"},
}  # for each state of the model: where the job may be, and its status there


class Snapshot:
    """Every place in Redis where a job can be, read in one transaction."""

    def __init__(self, redis, model):
        reads, names = redis.pipeline(), []

        def read(name, command, key, *args):
            names.append(name)
            reads.execute_command(command, f"rq:{key}", *args)

        for queue in QUEUES:
            for place in ("queue", "dq:v1:suspects", "dq:v1:verdicts"):
                read(place.removeprefix("dq:v1:"), "LRANGE", f"{place}:{queue}", 0, -1)
            for place in ("scheduled", "finished", "failed", "wip"):
                read(place, "ZRANGE", f"{place}:{queue}", 0, -1)
        for place in ("rate_limited", "allowed"):
            read(place, "ZRANGE", f"rl:{LIMIT}:{place}", 0, -1)
        for lease in model.leases:
            read(lease.real.id, "HKEYS", f"dq:v1:held:{lease.real.id}")
        for job in model.jobs.values():
            read(job, "HMGET", f"job:{job.id}", "status", "retries_left", "dq:v1:crashes")
            read((job, "results"), "XRANGE", f"results:{job.id}", "-", "+")

        self._read = defaultdict(list)
        for name, values in zip(names, reads.execute(), strict=True):
            self._read[name] += [value.decode() if isinstance(value, bytes) else value for value in values]
        self._lease_ids = [lease.real.id for lease in model.leases]

    def __getitem__(self, name):
        return self._read[name]

    def places_of(self, job):
        places = ("scheduled", "queue", "suspects", "rate_limited", "verdicts", "finished", "failed")
        return [
            "held" if place in self._lease_ids else place
            for place in (*places, *self._lease_ids)
            for entry in self[place]
            if entry.partition(":")[0] == job.id
        ]


def check_job(job, stored):
    status, retries_left, crashes = stored[job]
    results = [fields[b"execution_id"].decode() for _, fields in stored[job, "results"]]
    assert results == ([job.recorded_by] if job.recorded_by else [])
    running = [execution for execution in stored["wip"] if execution.startswith(f"{job.id}:")]
    assert running == ([job.execution] if job.state in ("held", "verdict") else [])
    if job.is_wanted:
        (place,) = stored.places_of(job)
        assert status == PLACES[job.state][place]
        assert (int(retries_left), int(crashes or 0)) == (job.retries_left, job.crashes)
    else:
        assert status == (None if job.state == "deleted" else "canceled")


def check_limiter(model, stored):
    assert len(stored["allowed"]) == LIMIT_SLOTS or not stored["rate_limited"]
    assert len(stored["allowed"]) <= LIMIT_SLOTS
    for job in model.jobs.values():
        # A withdrawn job may still be running, and keeps its slot until a script lets go of it.
        has_slot = bool({"queue", "suspects", "held", "verdicts"} & set(stored.places_of(job)))
        if job.limited and job.is_wanted:
            assert (job.id in stored["allowed"]) == has_slot
        elif not has_slot:
            assert job.id not in stored["allowed"]


def check_load(model, load, stored):
    # RQ doesn't know the list of suspects, so a job that is deleted there leaves its id for a claim to find.
    deleted_suspects = sum(job.state == "deleted" and job.crashes > 0 for job in model.jobs.values())
    for queue, reading in load["queues"].items():
        for name in ("finished", "failed", "handedBack", "recovered"):
            assert reading[name] == model.counters[queue, name], name
        assert reading["missing"] <= deleted_suspects
        assert reading["runSeconds"] == reading["finished"] + reading["failed"]  # each attempt takes 1 s
    waiting = sum(reading["waiting"] for reading in load["queues"].values())
    assert waiting == len(stored["queue"] + stored["suspects"] + stored["verdicts"])

    workers = {worker["name"]: worker for worker in load["workers"]}
    assert workers.keys() <= {lease.real.id for lease in model.leases if lease.is_open}
    for lease in model.leases:
        if worker := workers.get(lease.real.id):
            assert worker["running"] == len(lease.held)
            if lease.reading:
                then, busy, held = lease.reading
                least, most = (slots * (load["time"] - then) for slots in sorted([held, len(lease.held)]))
                assert least - 1e-4 <= worker["busySeconds"] - busy <= most + 1e-4
            lease.reading = load["time"], worker["busySeconds"], len(lease.held)
