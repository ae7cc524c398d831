"""Connects to the cluster, and runs the watches, the loops and the HTTP server."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import nullcontext

import aiohttp
from kubernetes.aio import config
from kubernetes.aio.client import ApiClient

from rq_delayed_operator import names
from rq_delayed_operator.control import watches
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.control.loops import Loops
from rq_delayed_operator.control.server import serving
from rq_delayed_operator.manifests.platform import Platform

log = logging.getLogger(__name__)


async def run(*, namespaces: Sequence[str], platform: Platform, host: str, port: int | None) -> None:
    try:  # In kopf's order, so that both talk to the same cluster.
        config.load_incluster_config()  # type: ignore[no-untyped-call]
    except config.ConfigException:
        await config.load_kube_config()  # type: ignore[no-untyped-call]
    async with (
        ApiClient() as client,
        # With no limit on connections, timers that hang can't use them up.
        aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
        ) as session,
    ):
        await _check_access(client, namespaces or [""])
        async with asyncio.TaskGroup() as tasks:
            loops = Loops(client, session, tasks, platform)
            async with serving(loops, namespaces, host=host, port=port) if port else nullcontext():
                log.info("watching %s", ", ".join(namespaces) or "all namespaces")
                await watches.run(loops, namespaces)
            loops.stop()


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
