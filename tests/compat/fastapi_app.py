"""A small FastAPI app whose lifespan opens a pool of connections to PostgreSQL."""

import os
import re
from contextlib import asynccontextmanager, nullcontext

import asyncpg
from fastapi import FastAPI, Request
from redis import Redis
from rq import Queue

queue = Queue(connection=Redis.from_url(os.environ["RQ_REDIS_URL"]))


def open_pool():
    port = os.environ["POSTGRES_PORT"]
    return asyncpg.create_pool(host="127.0.0.1", port=port, user="postgres", min_size=1, max_size=2)


@asynccontextmanager
async def lifespan(app):
    async with open_pool() as pool:
        app.state.pool = pool
        yield {"pool": pool}


app = FastAPI(lifespan=lifespan)


@asynccontextmanager
async def transaction():
    """`rq worker` runs no lifespan, so there each job opens a pool of its own."""
    shared = getattr(app.state, "pool", None)
    async with (
        nullcontext(shared) if shared else open_pool() as pool,
        pool.acquire() as connection,
        connection.transaction(),
    ):
        yield connection


async def transfer(source, target, amount):
    async with transaction() as connection:
        await connection.execute("LOCK TABLE account")
        await connection.execute("UPDATE account SET balance = balance + $2 WHERE name = $1", target, amount)
        await connection.execute("UPDATE account SET balance = balance - $2 WHERE name = $1", source, amount)
        await connection.execute("INSERT INTO transfer (amount) VALUES ($1)", amount)
    return f"{amount} to {target}"


@app.post("/transfers")
def order_transfer(source: str, target: str, amount: int):
    return {"id": queue.enqueue(transfer, source, target, amount).id}


@app.get("/transfers/{job_id}")
def show_transfer(job_id: str):
    if not (result := queue.fetch_job(job_id).latest_result()):
        return None
    return result.return_value or re.findall(r"^asyncpg\.exceptions\.(\w+)", result.exc_string, re.M)


@app.get("/accounts")
async def show_accounts(request: Request):
    return dict(await request.state.pool.fetch("SELECT name, balance FROM account"))
