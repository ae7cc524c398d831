"""Three apps give their users the same answers under their stock worker and under ours."""

import shlex
from functools import partial

import pytest
from rq import Worker

from compat.web import Web
from support.processes import TESTS
from support.waiting import wait_for

pytestmark = pytest.mark.slow

MANAGE = str(TESTS / "compat/site/manage.py")
FLASK = ("-m", "flask", "--app", "cluster.app.storefront")


def hosting(rig, *flags):
    """Starts an app's command as `rig.python` does, but under our worker."""
    return lambda *command: rig.command("worker", "--app", shlex.join(command), *flags)


def use_django(rig, postgres, web, start):
    rig.redis.flushall()
    postgres.execute(
        "TRUNCATE site_order, site_report, site_sweep;"
        "INSERT INTO site_order (name) VALUES ('tea'), ('cake'), ('abandoned'), ('abandoned'), ('abandoned')"
    )
    seen = {"with no worker": web.post("/reports/new/loud")}
    worker = start(MANAGE, "rqworker")
    [registered] = wait_for(lambda: Worker.all(queue=rig.queue))

    # Each report is ordered the moment that the last has ended, when a worker is between two processes.
    for style in ("loud", "unknown", "polite"):
        ordered = web.post(f"/reports/new/{style}")
        assert "error" not in ordered
        seen[style] = web.wait(f"/reports/{ordered['id']}", lambda report: report["state"] != "pending")

    # Five of the reports' jobs and two sweeps. The last sweep has then booked the next day's.
    def counts():
        registered.refresh()
        return registered.successful_job_count, registered.failed_job_count

    wait_for(lambda: counts() == (6, 1))
    seen["queues"] = [each.queue_names() for each in Worker.all(connection=rig.redis)]

    # django-tasks needs a worker of its own, whose job class runs nothing else.
    quotes = {name: web.post(f"/quotes/new/{name}")["id"] for name in ("tea", "coffee")}
    second = start(MANAGE, "rqworker", "tasks", "--job-class", "django_tasks_rq.Job")
    for name, result_id in quotes.items():
        seen[name] = web.wait(
            f"/quotes/{result_id}", lambda quote: quote["status"] not in ("READY", "RUNNING")
        )
    seen["housekeeping"] = web.get("/housekeeping")
    worker.kill()
    second.kill()
    return seen


def test_a_django_site_with_its_own_worker_command(rig, postgres):
    assert rig.python(MANAGE, "migrate", "--run-syncdb").exit_code() == 0
    web = Web(rig, MANAGE, "runserver", "--noreload")

    stock = use_django(rig, postgres, web, rig.python)
    assert stock == {
        "with no worker": {"error": "no worker serves default"},
        "loud": {"state": "published", "text": "CAKE TEA"},
        "unknown": {"state": "failed", "text": "KeyError('unknown')"},
        "polite": {"state": "published", "text": "Cake Tea"},
        "queues": [["high", "default"]],
        "tea": {"status": "SUCCESSFUL", "value": {"order": "tea", "attempt": 1}, "errors": []},
        "coffee": {"status": "FAILED", "value": None, "errors": ["compat.site.models.Order.DoesNotExist"]},
        "housekeeping": {"deleted": [2, 1], "booked": 1},
    }
    assert use_django(rig, postgres, web, hosting(rig)) == stock


def use_flask(rig, web, start):
    rig.redis.flushall()
    orders = {"two": "item=tea&item=cake", "empty": "", "retried": "item=flaky"}
    for name, items in orders.items():
        web.post(f"/orders/{name}?{items}")
    worker = start(*FLASK, "rq", "worker")
    seen = {name: web.wait(f"/orders/{name}", lambda order: any(order.values())) for name in orders}
    worker.kill()
    return seen


def test_a_flask_app_with_flask_rqs_command(rig):
    web = Web(rig, *FLASK, "run", "--port")

    stock = use_flask(rig, web, rig.python)
    assert stock == {
        "two": {"error": None, "receipt": "shop took 2 EUR"},
        "empty": {"error": "ValueError: the basket is empty", "receipt": None},
        "retried": {"error": None, "receipt": "shop took 1 EUR"},
    }
    assert use_flask(rig, web, hosting(rig)) == stock
    assert use_flask(rig, web, hosting(rig, "--concurrency", 4)) == stock


def use_fastapi(rig, postgres, web, start):
    """Also returns how many connections to PostgreSQL the transfers were made on."""
    rig.redis.flushall()
    postgres.execute("TRUNCATE account, transfer; INSERT INTO account VALUES ('ann', 100), ('bob', 0)")
    amounts = (10, 20, 500, 30, 5, 15)
    ids = [web.post(f"/transfers?source=ann&target=bob&amount={amount}")["id"] for amount in amounts]
    worker = start()
    seen = [*(web.wait(f"/transfers/{job_id}") for job_id in ids), web.get("/accounts")]
    worker.kill()
    return seen, len(postgres.query("SELECT DISTINCT backend FROM transfer"))


def test_a_fastapi_app_whose_lifespan_opens_a_database_pool(rig, postgres):
    postgres.execute(
        "CREATE TABLE account (name text, balance integer CHECK (balance >= 0));"
        "CREATE TABLE transfer (amount integer, backend integer DEFAULT pg_backend_pid())"
    )
    web = Web(rig, "-m", "uvicorn", "compat.fastapi_app:app", "--port")

    stock, connections = use_fastapi(rig, postgres, web, partial(rig.stock, "worker"))
    assert stock == [
        *("10 to bob", "20 to bob", ["CheckViolationError"], "30 to bob", "5 to bob", "15 to bob"),
        {"ann": 20, "bob": 80},
    ]
    assert connections == 5

    for name, concurrency in [("app", 1), ("lifespan", 6)]:
        flags = ("--lifespan", f"compat.fastapi_app:{name}", "--concurrency", concurrency)
        ours, connections = use_fastapi(rig, postgres, web, partial(rig.worker, *flags))
        assert ours == stock
        assert connections <= 2  # the pool's size
