"""The operator's /healthz and /metrics."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest

from rq_delayed_operator.control.loops import Loops
from rq_delayed_operator.control.metrics import Collector
from rq_delayed_operator.control.watches import Watches

WEDGED_SECONDS = 300
"""A loop turns every few seconds, even when every call that it makes times out."""


@asynccontextmanager
async def serving(loops: Loops, watches: Watches, *, host: str, port: int) -> AsyncIterator[None]:
    registry = CollectorRegistry()
    registry.register(Collector(loops, loops.leads))
    ProcessCollector(registry=registry)

    async def health(_: web.Request) -> web.Response:
        wedged = [loop.label for loop in loops if time.monotonic() - loop.turned_at > WEDGED_SECONDS]
        problems = [f"the loop of {label} is stuck" for label in wedged] + watches.problems()
        status = HTTPStatus.SERVICE_UNAVAILABLE if problems else HTTPStatus.OK
        return web.Response(status=status, text="; ".join(problems) or "ok")

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        yield
    finally:
        await runner.cleanup()
