"""Lifespans, and coroutines that wait, in a test."""

import asyncio
from contextlib import asynccontextmanager
from contextvars import ContextVar

import pytest
from fastapi import FastAPI
from freezegun import freeze_time

from rq_delayed import lifespan_state
from rq_delayed.errors import SetupError
from rq_delayed.testing import AsyncTestWorker, TestWorker
from testing import app

tenant = ContextVar("tenant", default=None)


def plain():
    token = tenant.set(asyncio.run(asyncio.sleep(0, "shop")))
    yield "plain"
    tenant.reset(token)
    app.events.append("left plain")


@asynccontextmanager
async def pool(_):
    async with asyncio.TaskGroup():
        yield {"loop": asyncio.get_running_loop()}
        await asyncio.sleep(0.001)
    app.events.append("left pool")


api = FastAPI(lifespan=pool)


async def refuses():
    raise ConnectionRefusedError("the database is down")
    yield


async def breaks():
    async with asyncio.TaskGroup() as group:
        group.create_task(app.charge_async())
        yield


def state():
    return lifespan_state(), tenant.get()


async def uses_pool():
    await asyncio.sleep(0.001)
    return lifespan_state()["loop"] is asyncio.get_running_loop(), tenant.get()


def uses_pool_from_a_thread():
    return asyncio.run_coroutine_threadsafe(uses_pool(), lifespan_state()["loop"]).result(10)


def blocking(queue, **options):
    with TestWorker(queue, raise_failures=True, **options) as worker:
        return [run.result for run in worker.run()]


def awaiting(queue, **options):
    async def test():
        worker = AsyncTestWorker(queue, raise_failures=True, **options)
        await asyncio.create_task(worker.__aenter__())  # as fixtures do, each in a task of its own
        try:
            return [run.result for run in await worker.run()]
        finally:
            await asyncio.create_task(worker.__aexit__(None, None, None))

    return asyncio.run(test())


both = pytest.mark.parametrize("run", [blocking, awaiting])


@both
@pytest.mark.parametrize("lifespan", [api, pool, f"{__name__}:api"])
def test_jobs_use_what_lifespans_opened_which_are_left_in_reverse(queue, events, run, lifespan):
    queue.enqueue(uses_pool)
    queue.enqueue(uses_pool_from_a_thread)
    assert run(queue, lifespan=[plain, lifespan]) == [(True, "shop")] * 2
    assert events == ["left pool", "left plain"]
    assert state() == (None, None)


@both
def test_a_plain_lifespan_alone(queue, run):
    queue.enqueue(state)
    assert run(queue, lifespan=plain) == [("plain", "shop")]


@both
def test_a_lifespans_error_reaches_the_test(rig, queue, events, run):
    job = queue.enqueue(app.charge_async)
    with pytest.raises(ConnectionRefusedError):
        run(queue, lifespan=[plain, refuses])
    with pytest.raises(SetupError, match=r"can't load the lifespan uses_pool.*no `yield`"):
        run(queue, lifespan=uses_pool)
    assert (events, job.get_status(), rig.leftovers()) == (["left plain"], "queued", [])
    job.delete()
    queue.enqueue(asyncio.sleep, 0.01)
    with pytest.raises(ExceptionGroup) as caught:
        run(queue, lifespan=breaks)
    assert caught.group_contains(NotImplementedError)


@both
@pytest.mark.timeout(20)
def test_a_coroutine_can_sleep_while_time_is_frozen(queue, run):
    queue.enqueue(uses_pool)
    with freeze_time("2030-01-04", ignore=["kubernetes"]) as frozen:
        assert run(queue, clock=frozen, lifespan=api) == [(True, None)]


def test_a_slip_is_named(queue):
    with TestWorker(queue) as worker:
        with pytest.raises(TypeError, match=r"not None.*captureOnCommitCallbacks"):
            worker.result(None)
        with pytest.raises(TypeError, match="months is no unit"):
            worker.advance(months=1)
