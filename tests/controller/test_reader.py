import asyncio
import gzip
import json

import aiohttp
import pytest
from aiohttp import test_utils, web

from rq_delayed_operator.control import reader
from rq_delayed_operator.snapshot.load import horizons
from rq_delayed_protocol.limits import MAX_BYTES, MAX_PROCESSES
from rq_delayed_protocol.records import to_json
from support.controller import process, reading, resource

SPEC = resource().spec
LOAD = reading(SPEC, queues={"default": {"waiting": 7}}).load
BODY = to_json(LOAD).decode()


def read(handler):
    async def serve_and_read():
        app = web.Application()
        app.router.add_get("/load", handler)
        async with test_utils.TestServer(app) as server, aiohttp.ClientSession() as session:
            return await reader.read_load(session, server.make_url("/load"), horizons(SPEC))

    return asyncio.run(serve_and_read())


def answering(response):
    async def handler(_):
        return response

    return handler


def test_fields_from_a_newer_timer_are_ignored():
    assert read(answering(web.json_response(json.loads(BODY) | {"new": 1}))).load == LOAD


def test_the_timers_error_is_passed_on():
    failed = read(answering(web.json_response({"error": "wrong password"}, status=503)))
    assert (failed.reason, failed.message) == (
        "RedisUnavailable",
        "The timer can't read Redis: wrong password",
    )


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (502, "<html>", "HTTP 502"),
        (404, '{"error": "the paths are /healthz, /readyz"}', "HTTP 404"),
        pytest.param(503, "[" * 100_000, "HTTP 503", id="nested too deeply"),
        (200, "<html>", "Invalid JSON"),
        (200, '{"time": 1, "workers": []}', "queues Field required"),
        (200, BODY.replace('"dueWithin":[', '"dueWithin":[0,'), "dueWithin"),
    ],
)
def test_anything_else_is_a_failed_reading_and_never_an_empty_queue(status, body, cause):
    failed = read(answering(web.Response(status=status, text=body)))
    assert failed.reason == "BadAnswer"
    assert cause in failed.message


def read_with(**fields):
    return read(answering(web.json_response(json.loads(BODY) | fields)))


QUEUE = json.loads(BODY)["queues"]["default"]
WARNING = {"reason": "Odd", "message": "odd"}
TOO_LARGE = {
    "queues has more than 1,000 entries": {"queues": dict.fromkeys(map(str, range(1001)), QUEUE)},
    "workers has more than 20,000 entries": {"workers": [process(0)] * 20_001},
    "schedules has more than 1,000 entries": {"schedules": [{"name": "a"}] * 1001},
    "versions has more than 1,000 entries": {"versions": {str(n): {} for n in range(1001)}},
    "warnings has more than 100 entries": {"warnings": [WARNING] * 101},
    "unserved has more than 100 entries": {"unserved": [{"name": "a", "waiting": 1, "scheduled": 0}] * 101},
    "workers.0.name has more than 1,000 characters": {"workers": [process(0, name="n" * 1001)]},
    "has more than 1,000 characters": {"queues": {"q" * 100_000: QUEUE}},
    "more than 50,000 objects": {"unknown": [{}] * 50_000},
    "more than 500,000 values": {"unknown": [0] * 500_000},
    "larger than 16 MiB": {"unknown": " " * MAX_BYTES},
}


@pytest.mark.parametrize("limit", TOO_LARGE)
def test_an_answer_past_a_limit_is_refused_by_the_limits_name(limit):
    failed = read_with(**TOO_LARGE[limit])
    assert (failed.reason, limit in failed.message, len(failed.message) < 300) == ("LoadTooLarge", True, True)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (
            {"queues": {"default": QUEUE | {"waiting": -1}}},
            "waiting Input should be greater than or equal to 0",
        ),
        ({"queues": {"default": QUEUE | {"waiting": 2**63}}}, "waiting Input should be less than"),
        (
            {"queues": {"default": QUEUE | {"dueWithin": [10**400] * 30}}},
            "dueWithin.0 Input should be less than",
        ),
        ({"queues": {"default": QUEUE | {"runSeconds": -5}}}, "runSeconds Input should be greater than"),
        ({"queues": {"default": QUEUE | {"runSeconds": 1e308}}}, "runSeconds Input should be less than"),
        ({"workers": [process(0, busySeconds=float("nan"))]}, "busySeconds Input should be a finite number"),
        ({"schedules": [{"name": "a", "skipped": 2**63}]}, "skipped Input should be less than"),
        ({"time": 1e15}, "time Input should be less than"),
        ({"warnings": [WARNING | {"reason": "two words"}]}, "reason String should match"),
    ],
)
def test_a_value_that_would_break_scaling_or_the_status_is_refused(fields, cause):
    failed = read_with(**fields)
    assert (failed.reason, cause in failed.message) == ("BadAnswer", True)


def test_a_long_message_is_cut_and_spoils_no_reading():
    [schedule] = read_with(schedules=[{"name": "a", "problem": "x" * 100_000}]).load.schedules
    assert schedule.problem == "x" * 1000
    assert len(read(answering(web.json_response({"error": "x" * 100_000}, status=503))).message) < 1100


def test_a_compressed_answer_is_not_unpacked():
    response = web.Response(body=gzip.compress(b" " * 2 * MAX_BYTES, 1), headers={"Content-Encoding": "gzip"})
    assert "it is compressed" in read(answering(response)).message


def test_an_answer_with_no_end_is_cut_off():
    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b" " * 2**20)

    assert read(endless).reason == "LoadTooLarge"


def test_the_largest_fleet_fits():
    name = "n" * 63
    details = {"pool": "p" * 15, "problem": "", "version": name, "features": ["trial", "wait-for-code"]}
    worker = process(name, oldestJobSeconds=1234.567891, retired="1800000000.000", **details)
    histogram = {"buckets": dict.fromkeys(map(str, range(13)), 10**9), "sum": 1e9}
    queue = QUEUE | {"lastCrash": "c" * 200, "lateness": histogram, "duration": histogram}
    load = read_with(workers=[worker] * MAX_PROCESSES, queues={f"{n:0128}": queue for n in range(512)}).load
    assert (len(load.workers), len(load.queues)) == (MAX_PROCESSES, 512)
