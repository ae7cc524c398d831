"""A small Flask app that uses Flask-RQ. It is here so that the cluster tests' image has it too."""

import asyncio
import os
import socket
import time

from flask import Flask, current_app, g, request
from flask_rq import RQ
from rq import Retry, get_current_job

app = Flask("shop")
app.config.update(RQ_CONNECTION=os.environ["RQ_REDIS_URL"], RQ_QUEUES=["mail", "default"], CURRENCY="EUR")
rq = RQ(app)


def basket():
    """Kept in `g`, as Flask's extensions keep a database session: each job needs its own."""
    return g.setdefault("basket", [])


@rq.job
def charge(items, seconds):
    basket().extend(items)
    time.sleep(seconds)
    if "flaky" in items and get_current_job().retries_left:
        raise ConnectionError("the bank hung up")
    if not basket():
        raise ValueError("the basket is empty")
    rq.queue.connection.rpush("charged", f"{get_current_job().id} {socket.gethostname()}")
    return f"{len(basket())} {current_app.config['CURRENCY']}"


@rq.job(queue="mail")
async def send_receipt():
    await asyncio.sleep(0)
    return f"{current_app.name} took {get_current_job().dependency.return_value()}"


@app.post("/orders/<name>")
def place_order(name):
    items, seconds = request.args.getlist("item"), request.args.get("seconds", 0, type=float)
    payment = charge.enqueue(items, seconds, job_id=f"charge-{name}", retry=Retry(1))
    send_receipt.enqueue(job_id=f"receipt-{name}", depends_on=payment)
    return {"name": name}


@app.get("/orders/<name>")
def show_order(name):
    payment = rq.queue.fetch_job(f"charge-{name}")
    receipt = rq.get_queue("mail").fetch_job(f"receipt-{name}")
    failed = payment.get_status() == "failed"
    return {
        "error": payment.latest_result().exc_string.splitlines()[-1] if failed else None,
        "receipt": receipt.return_value(),
    }


@app.get("/charges")
def show_charges():
    """Each payment that went through, with the host that made it."""
    return [line.decode() for line in rq.queue.connection.lrange("charged", 0, -1)]
