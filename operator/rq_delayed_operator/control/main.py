"""Connects to the cluster, and runs the watches, the loops and the HTTP server."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import nullcontext

import aiohttp
from kubernetes.aio.client import ApiClient

from rq_delayed_operator import names
from rq_delayed_operator.control import connection
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.control.leadership import Candidate, Leadership, lead_alone
from rq_delayed_operator.control.loops import Loops
from rq_delayed_operator.control.server import serving
from rq_delayed_operator.control.watches import Watches
from rq_delayed_operator.manifests.platform import Platform

log = logging.getLogger(__name__)


async def run(
    *,
    namespaces: Sequence[str],
    platform: Platform,
    host: str,
    port: int | None,
    candidate: Candidate | None = None,
) -> None:
    configuration = await connection.configure()
    async with (
        ApiClient(configuration) as client,
        # With connections of its own, a renewal never queues behind the loops' requests.
        ApiClient(configuration) as lease_client,
        # With no limit on connections, timers that hang can't use them up.
        aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
        ) as session,
    ):
        await _check_access(client, namespaces or [""])
        async with asyncio.TaskGroup() as tasks:
            loops = Loops(client, session, tasks, platform)
            watches = Watches(loops, namespaces, proxy=configuration.proxy)
            async with serving(loops, watches, host=host, port=port) if port else nullcontext():
                log.info("watching %s", ", ".join(namespaces) or "all namespaces")
                leading = Leadership(lease_client, candidate, loops).run() if candidate else lead_alone(loops)
                leader = tasks.create_task(leading, name="leadership")
                try:
                    await watches.run(on_ending=leader.cancel)
                finally:
                    # If kopf failed, the task group would cancel the release of the Lease.
                    if leader.cancelling():
                        await asyncio.wait([leader])


async def _check_access(client: ApiClient, namespaces: Sequence[str]) -> None:
    """kopf looks for the CRD only once, and would wait in silence without it."""
    errors = {}
    for namespace in namespaces:
        try:
            await Api(client, namespace).find(names.DELAYED_QUEUE, limit="1")
        except ApiError as error:
            errors[namespace] = error
    if len(errors) == len(namespaces):
        raise errors[namespaces[0]]
    # A namespace takes its Role with it when it is deleted, and that must not stop the others.
    for namespace, cause in errors.items():
        log.warning("can't serve the namespace %s for now: %s", namespace, cause)
