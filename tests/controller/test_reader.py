import asyncio
import json

import aiohttp
import pytest
from aiohttp import test_utils, web

from rq_delayed_operator.control import reader
from rq_delayed_operator.load import horizons
from rq_delayed_protocol.records import to_json
from support.controller import reading, resource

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
        pytest.param(200, " " * (reader.MAX_BYTES + 1), "larger than 16 MiB", id="too large"),
    ],
)
def test_anything_else_is_a_failed_reading_and_never_an_empty_queue(status, body, cause):
    failed = read(answering(web.Response(status=status, text=body)))
    assert failed.reason == "BadAnswer"
    assert cause in failed.message
