"""Reads a timer's /load."""

import asyncio
import time
from functools import lru_cache

import aiohttp
from yarl import URL

from rq_delayed_operator.names import HTTP_PORT
from rq_delayed_operator.snapshot.load import FailedReading, Load, Reading
from rq_delayed_operator.snapshot.load_answer import bad_answer, joined, parse, too_large
from rq_delayed_protocol.limits import MAX_BYTES, MAX_HORIZONS

TIMEOUT_SECONDS = 8
"""Longer than the timer waits for Redis, so that its own account of an outage arrives."""

_NO_TIMEOUT = aiohttp.ClientTimeout()
_TOO_MANY_BYTES = too_large(f"it is larger than {MAX_BYTES // 2**20} MiB")


def load_url(address: str) -> URL:
    return URL.build(scheme="http", host=address, port=HTTP_PORT, path="/load")


async def read_load(
    session: aiohttp.ClientSession, url: URL, horizons: tuple[float, ...]
) -> Reading | FailedReading:
    """Whatever the timer answers, the result is one of the two: it runs the user's image."""
    loads = []
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            for first in range(0, len(horizons) or 1, MAX_HORIZONS):
                load = await _ask(session, url, horizons[first : first + MAX_HORIZONS])
                if isinstance(load, FailedReading):
                    return load
                # Of the later answers only the queues are used.
                loads.append(Load(time=load.time, queues=load.queues, workers=[]) if first else load)
    except TimeoutError:
        return FailedReading("TimerUnreachable", f"The timer did not answer within {TIMEOUT_SECONDS} s")
    except aiohttp.ClientError as error:
        return FailedReading("TimerUnreachable", f"The timer can't be reached: {error}")
    load = joined(loads)
    return load if isinstance(load, FailedReading) else Reading(time.time(), horizons, load)


async def _ask(session: aiohttp.ClientSession, url: URL, horizons: tuple[float, ...]) -> Load | FailedReading:
    body = bytearray()
    # No timer compresses its answer, and a few compressed bytes can stand for more than our memory.
    async with session.get(
        _with_horizons(url, horizons),
        headers={"Accept-Encoding": "identity"},
        auto_decompress=False,
        allow_redirects=False,
        timeout=_NO_TIMEOUT,
    ) as response:
        if response.headers.get("Content-Encoding", "identity") != "identity":
            return bad_answer("it is compressed, which the operator has not asked for")
        if (response.content_length or 0) > MAX_BYTES:
            return _TOO_MANY_BYTES
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > MAX_BYTES:
                return _TOO_MANY_BYTES
    return parse(response.status, body, len(horizons))


@lru_cache(maxsize=4096)
def _with_horizons(url: URL, horizons: tuple[float, ...]) -> URL:
    return url.with_query("within=" + ",".join(f"{horizon:g}" for horizon in horizons))
