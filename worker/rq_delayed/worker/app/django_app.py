"""Sets Django up, and looks after its database connections as it does around a request."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager

import django
from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.apps import apps
from django.db import close_old_connections, connections

from rq_delayed.errors import SetupError


def set_up() -> None:
    if not apps.ready:  # a second time would undo what the app has done to logging since
        django.setup()


def close_connections() -> None:
    connections.close_all()


def close_before_fork() -> None:
    """Job processes must share no connection, and a pool's threads would not be in them."""
    for connection in connections.all(initialized_only=True):
        if connection.in_atomic_block:
            raise SetupError(f"the app has left a transaction open on the database {connection.alias!r}")
        connection.close()
        if connection.settings_dict["OPTIONS"].get("pool"):
            connection.close_pool()


def _drop_stale_connections() -> None:
    close_old_connections()
    # Under `rq worker` each job connects anew, so none ever meets a database that has restarted.
    for connection in connections.all(initialized_only=True):
        if connection.connection is not None and not connection.is_usable():
            connection.close()


@contextmanager
def fresh_connections() -> Iterator[None]:
    if asyncio._get_running_loop():  # a coroutine's queries run in another thread
        yield
        return
    _drop_stale_connections()
    try:
        yield
    finally:
        close_old_connections()


async def with_fresh_connections(coroutine: Awaitable[object]) -> object:
    """As in an ASGI request, its queries get a thread, and so connections, that no other job closes."""
    async with ThreadSensitiveContext():
        try:
            return await coroutine
        finally:
            await sync_to_async(close_connections)()
