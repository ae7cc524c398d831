"""Django and SQLAlchemy, plain and async, behind one blocking face, so that each case is written once."""

import asyncio
import inspect
import os
from contextlib import contextmanager
from functools import partial

import redis.asyncio
from asgiref.sync import async_to_sync, sync_to_async
from django.db import connection, transaction
from sqlalchemy import create_engine, text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from rq_delayed import AsyncDelayedQueue, DelayedQueue

DATABASE = f"postgres@127.0.0.1:{os.environ['POSTGRES_PORT']}/postgres"


class Blocking:
    def __init__(self, target, wait):
        self._target, self._wait = target, wait

    def __getattr__(self, name):
        found = getattr(self._target, name)
        return partial(self._call, found) if callable(found) else found

    def _call(self, method, *args, **options):
        answer = method(*args, **options)
        if inspect.iscoroutine(answer):
            answer = self._wait(answer)
        is_wrapped = hasattr(answer, "sync") or hasattr(answer, "__aenter__")
        return Blocking(answer, self._wait) if is_wrapped else answer

    def __enter__(self):
        self._wait(self._target.__aenter__())
        return self

    def __exit__(self, *error):
        return self._wait(self._target.__aexit__(*error))


class App:
    """`queue` holds its changes, and `atomic()` is a transaction, or a savepoint inside one."""

    def __init__(self, framework, client, url):
        self.runner, self.is_django = asyncio.Runner(), framework == "django"
        self.client = (redis.asyncio.Redis if client == "asyncio" else redis.Redis).from_url(url)
        self.is_async, self.session = client != "plain", None
        self.wait = async_to_sync(_await) if self.is_django else self.runner.run
        if not self.is_django:
            make, kind = (create_async_engine, AsyncSession) if self.is_async else (create_engine, Session)
            self.engine = make(f"postgresql+{'asyncpg' if self.is_async else 'psycopg'}://{DATABASE}")
            self.session = kind(self.engine)
        queue = (AsyncDelayedQueue if self.is_async else DelayedQueue)(connection=self.client)
        self.at_once, self.queue = self._blocking(queue), self._blocking(queue.after_commit(self.session))

    def run(self, case):
        """As under ASGI, where a loop runs while Django's blocking code has a thread."""
        self.runner.run(sync_to_async(case)(self)) if self.is_django and self.is_async else case(self)

    @contextmanager
    def atomic(self):
        if self.is_django:
            block = transaction.atomic()
        else:
            session = self._blocking(self.session)
            block = session.begin_nested() if session.in_transaction() else session.begin()
        with block:
            yield

    def insert(self, name):
        if self.is_django:
            connection.cursor().execute("INSERT INTO orders VALUES (%s)", [name])
        else:
            self._blocking(self.session).execute(text("INSERT INTO orders VALUES (:name)"), {"name": name})

    def close(self):
        if self.session:
            self._blocking(self.session).close()
            self._blocking(self.engine).dispose()
        if closing := self.client.connection_pool.disconnect():
            self.runner.run(closing)
        self.runner.close()

    def _blocking(self, target):
        return Blocking(target, self.wait) if self.is_async else target


async def _await(call):
    return await call
