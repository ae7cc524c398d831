import zlib

import pytest

from support import jobs
from support.kinds import LASTING

pytestmark = pytest.mark.parametrize(
    "flags", [(), LASTING, ("--concurrency", 3), ("--worker-class", "support.apps.WrappingWorker")], ids=str
)


def stored_error(rig, job):
    job.restore({b"data": b""})  # its own hash may be unreadable
    return job.latest_result().exc_string


def test_each_damaged_job_fails_alone_with_its_cause(rig, queue, flags):
    damages = [
        ({"data": b"\x00garbage"}, "DeserializationError"),
        ({"data": zlib.compress(b"garbage")}, "DeserializationError"),
        ({"timeout": "soon"}, "imeout"),
        ({"result_ttl": "long"}, "'long'"),
    ]
    good, damaged = [queue.enqueue(jobs.note_async, "good")], []
    for fields, _ in damages:
        damaged.append(queue.enqueue(jobs.note_async, "damaged"))
        rig.redis.hset(damaged[-1].key, mapping=fields)
        good.append(queue.enqueue(jobs.note_async, "good"))
    no_payload = queue.enqueue(jobs.note, "damaged")
    rig.redis.hdel(no_payload.key, "data")
    unimportable = queue.enqueue("no.such.function")

    rig.burst(*flags)

    assert {job.get_status() for job in good} == {"finished"}
    assert {job.get_status() for job in [*damaged, no_payload, unimportable]} == {"failed"}
    for job, (fields, cause) in zip(damaged, damages, strict=True):
        assert cause in stored_error(rig, job)
        assert rig.redis.hmget(job.key, list(fields)) != [None]
    assert "no.such.function" in stored_error(rig, unimportable)
    assert rig.leftovers() == []


def test_ids_that_lead_to_no_job_are_dropped(rig, queue, flags):
    rig.redis.set("rq:job:text", "x")
    rig.redis.rpush(queue.key, "text", b"\xff\xfe", *(f"gone-{number}" for number in range(1200)))
    job = queue.enqueue(jobs.note, "behind them")
    rig.burst(*flags)
    assert (job.get_status(), queue.count) == ("finished", 0)


def test_results_that_cannot_be_batched_are_stored_as_rq_would(rig, queue, flags):
    unserializable = queue.enqueue(jobs.unserializable)
    large = queue.enqueue(jobs.identity, b"x" * 1_000_000)
    rig.burst(*flags)
    assert unserializable.return_value() == "Unserializable return value"
    assert large.return_value() == b"x" * 1_000_000
