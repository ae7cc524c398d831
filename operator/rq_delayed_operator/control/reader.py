"""Reads a timer's /load."""

import json
import time
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus

import aiohttp
from pydantic import ValidationError
from yarl import URL

from rq_delayed_operator.load import LOAD, FailedReading, Reading
from rq_delayed_operator.names import HTTP_PORT

TIMEOUT_SECONDS = 8
"""Longer than the timer waits for Redis, so that its own account of an outage arrives."""
MAX_BYTES = 16 * 2**20


def load_url(address: str) -> URL:
    return URL.build(scheme="http", host=address, port=HTTP_PORT, path="/load")


async def read_load(
    session: aiohttp.ClientSession, url: URL, horizons: tuple[float, ...]
) -> Reading | FailedReading:
    """Whatever the timer answers, the result is one of the two: it runs the user's image."""
    body = bytearray()
    try:
        async with session.get(
            url.with_query(_query(horizons)),
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
            allow_redirects=False,
        ) as response:
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > MAX_BYTES:
                    return _bad_answer(f"it is larger than {MAX_BYTES // 2**20} MiB")
    except TimeoutError:
        return FailedReading("TimerUnreachable", f"The timer did not answer within {TIMEOUT_SECONDS} s")
    except aiohttp.ClientError as error:
        return FailedReading("TimerUnreachable", f"The timer can't be reached: {error}")

    if response.status == HTTPStatus.SERVICE_UNAVAILABLE:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            return FailedReading(
                "RedisUnavailable", f"The timer can't read Redis: {json.loads(body)['error']}"
            )
    if response.status != HTTPStatus.OK:
        return _bad_answer(f"HTTP {response.status}")
    try:
        load = LOAD.validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        return _bad_answer(f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip())
    if any(len(queue.due_within) != len(horizons) for queue in load.queues.values()):
        return _bad_answer("dueWithin does not match the horizons asked for")
    return Reading(time.time(), horizons, load)


@lru_cache
def _query(horizons: tuple[float, ...]) -> str:
    return "within=" + ",".join(f"{horizon:g}" for horizon in horizons)


def _bad_answer(cause: str) -> FailedReading:
    return FailedReading("BadAnswer", f"The timer's answer is not a load report: {cause}")
