"""Runs kopf, whose watches do nothing but start and wake the resources' loops."""

import asyncio
import itertools
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import kopf

from rq_delayed_operator import names
from rq_delayed_operator.control.loops import Loops

RENEW_WATCH_SECONDS = 20
"""The API server ends each watch after this long, so one that is still open soon after has stalled."""
RETRY_SECONDS = 3


async def run(loops: Loops, namespaces: Sequence[str]) -> None:
    """Until SIGTERM."""
    await kopf.operator(
        registry=_registry(loops),
        settings=_settings(),
        standalone=True,
        clusterwide=not namespaces,
        namespaces=namespaces,
    )


def missing(namespaces: Sequence[str]) -> int:
    """How many watches are not running. When an error ends one, kopf logs it and goes on without it."""
    running = sum(task.get_name().startswith("watcher for ") for task in asyncio.all_tasks())
    return len(names.WATCHED_KINDS) * max(1, len(namespaces)) - running


def _registry(loops: Loops) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()
    pauses = itertools.chain([0], itertools.repeat(RETRY_SECONDS))

    async def log_in(**context: Any) -> kopf.ConnectionInfo:
        await asyncio.sleep(next(pauses))
        credentials = kopf.login_via_client(**context)
        assert credentials
        # After one 401, kopf never takes equal credentials again. A new expiry makes them differ.
        return replace(credentials, expiration=datetime.now(UTC) + timedelta(days=3650))

    # `on.event` is the one kind of handler for which kopf writes neither a finalizer nor an annotation.
    async def notice(*, event: kopf.RawEvent, param: Any = None, **_: Any) -> None:
        loops.notice(param, dict(event["object"]), deleted=event["type"] == "DELETED")

    kopf.on.login(registry=registry)(log_in)
    for kind in names.WATCHED_KINDS:
        kopf.on.event(kind.api_version, kind.plural, id=kind.plural, param=kind, registry=registry)(notice)
    return registry


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # It would need cluster-wide rights.
    settings.posting.enabled = False
    settings.networking.connect_timeout = 10
    settings.networking.request_timeout = 60
    settings.networking.error_backoffs = itertools.repeat(RETRY_SECONDS)  # kopf's own run out in a minute.
    settings.watching.server_timeout = RENEW_WATCH_SECONDS
    settings.watching.client_timeout = RENEW_WATCH_SECONDS + 5
    for kind in (*names.CHILD_KINDS, names.POD):
        settings.watching.label_selectors[kind.api_version, kind.plural] = names.NAME_LABEL
    return settings
