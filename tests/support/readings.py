"""A real timer, read by the operator's own code."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import aiohttp
from yarl import URL

from rq_delayed_operator.control.reader import read_load


def read_as_operator(timer, horizons=()):
    async def read():
        async with aiohttp.ClientSession() as session:
            return await read_load(session, URL(f"http://127.0.0.1:{timer.port}/load"), horizons)

    with ThreadPoolExecutor(1) as thread:  # a browser's driver keeps a loop running on this one
        return thread.submit(asyncio.run, read()).result()
