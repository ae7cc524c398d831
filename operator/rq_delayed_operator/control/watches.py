"""Runs kopf, whose watches do nothing but start and wake the resources' loops."""

import asyncio
import itertools
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

import aiohttp
import kopf

from rq_delayed_operator import names
from rq_delayed_operator.control.loops import Loops
from rq_delayed_operator.control.pulse import Pulse

RENEW_WATCH_SECONDS = 20
"""The API server ends each watch after this long, so one that is still open soon after has stalled."""
RETRY_SECONDS = 3
EXIT_SECONDS = 10
"""After an error has ended a watch, kopf can hang in its own shutdown, and no longer heeds SIGTERM."""


class Watches:
    def __init__(self, loops: Loops, namespaces: Sequence[str], *, proxy: str | None) -> None:
        self._loops, self._namespaces, self._proxy = loops, namespaces, proxy
        self._pulse = Pulse(namespaces)
        self._is_ending = False

    async def run(self, *, on_ending: Callable[[], object]) -> None:
        """Until SIGTERM, or an error that kopf gives up on. It takes seconds to end, so the start is told."""

        def note_ending(_: object) -> None:
            if not self._is_ending:
                self._is_ending = True
                asyncio.get_running_loop().call_later(EXIT_SECONDS, os._exit, 1)
                on_ending()

        ours = asyncio.all_tasks()
        tasks = await kopf.spawn_tasks(
            registry=_registry(self._loops, self._session),
            settings=_settings(),
            standalone=True,
            clusterwide=not self._namespaces,
            namespaces=self._namespaces,
        )
        for task in tasks:
            task.add_done_callback(note_ending)
        await kopf.run_tasks(tasks, ignored=ours)

    def problems(self) -> list[str]:
        if self._is_ending:
            return ["the watches have ended"]
        return [f"the watch of {path} is not running" for path in self._pulse.missing(time.monotonic())]

    def _session(self, credentials: kopf.ConnectionInfo) -> aiohttp.ClientSession:
        """Our own, to see kopf's requests and to choose their proxy. kopf closes it."""

        async def note(_: object, __: object, request: aiohttp.TraceRequestStartParams) -> None:
            self._pulse.note(request.url)

        trace = aiohttp.TraceConfig()
        trace.on_request_start.append(note)
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=credentials.as_ssl_context()),
            headers=credentials.as_http_headers(),
            proxy=self._proxy,
            trace_configs=[trace],
        )


def _registry(
    loops: Loops, session: Callable[[kopf.ConnectionInfo], aiohttp.ClientSession]
) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()
    pauses = itertools.chain([0], itertools.repeat(RETRY_SECONDS))

    async def log_in(**context: Any) -> kopf.AiohttpSession:
        await asyncio.sleep(next(pauses))
        credentials = kopf.login_via_client(**context)
        assert credentials
        # After one 401, kopf never takes equal credentials again. A new session makes them differ.
        return kopf.AiohttpSession(server=credentials.server, aiohttp_session=session(credentials))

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
    settings.process.ultimate_exiting_timeout = None  # It sends itself SIGKILL, which a pod's PID 1 ignores.
    settings.networking.connect_timeout = 10
    settings.networking.request_timeout = 60
    settings.networking.error_backoffs = itertools.repeat(RETRY_SECONDS)  # kopf's own run out in a minute.
    settings.watching.server_timeout = RENEW_WATCH_SECONDS
    settings.watching.client_timeout = RENEW_WATCH_SECONDS + 5
    for kind in (*names.CHILD_KINDS, names.POD):
        settings.watching.label_selectors[kind.api_version, kind.plural] = names.NAME_LABEL
    return settings
