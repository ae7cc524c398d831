"""Django's transactions, by way of its `on_commit`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections

from rq_delayed.api.coalescing import Caller
from rq_delayed.api.transactions.steps import Step, take_step


@dataclass(frozen=True)
class DjangoTransaction:
    connection: Any

    def open_transaction(self) -> "DjangoTransaction | None":
        connection = self.connection
        is_manual = connection.connection is not None and not connection.autocommit  # `on_commit` refuses it
        return self if connection.in_atomic_block or is_manual else None

    def hold(self, step: Step) -> None:
        # Django drops the hooks that follow one which raises, and doesn't tell which they were. It alone
        # keeps a step alive, so those that a rollback has dropped leave this by themselves.
        held = vars(self.connection).setdefault("_rq_delayed_steps", WeakKeyDictionary())
        held[step] = None

        def give_up() -> list[Step]:
            later = list(held)
            held.clear()
            return later

        def hook() -> None:
            held.pop(step, None)
            take = partial(take_step, step, give_up)
            async_to_sync(_awaited)(step.call, take) if step.call else take()

        self.connection.on_commit(hook)


class DjangoDatabase:
    def __init__(self, using: str | None) -> None:
        self._alias = using or DEFAULT_DB_ALIAS
        if using is not None and settings.configured and using not in settings.DATABASES:
            raise ValueError(f"Django has no database {using!r}, only {', '.join(settings.DATABASES)}")

    def open_transaction(self) -> DjangoTransaction | None:
        return DjangoTransaction(connections[self._alias]).open_transaction()

    def check_awaits(self) -> None:
        pass

    async def seen_from_loop(self) -> DjangoTransaction | None:
        """A transaction belongs to the thread on which Django runs a request's synchronous code."""
        return await sync_to_async(self.open_transaction)()


async def _awaited(call: Caller, take: Callable[[], None]) -> None:
    await call(take)
