"""What the demo says of its jobs, also of those that have not finished when its patience ends."""

import importlib
import re
from datetime import timedelta

import pytest
import yaml

from support.pools import start_pool
from support.releases import CHECKOUT


@pytest.fixture
def shop(rig, monkeypatch):
    """Imports a module of the example, and shortens it by setting its constants."""
    monkeypatch.syspath_prepend(CHECKOUT / "examples")
    monkeypatch.setenv("RQ_REDIS_URL", rig.server.url)

    def load(name, **constants):
        module = importlib.import_module(f"shop.{name}")
        for constant, value in constants.items():
            monkeypatch.setattr(module, constant, value)
        return module

    return load


def counts(capsys):
    lines = re.findall(r"^(finished|waiting|failed|lost) +(\d+)", capsys.readouterr().out, re.MULTILINE)
    return {name: int(count) for name, count in lines}


def test_orders_that_no_worker_got_to_are_waiting_and_not_lost(shop, capsys):
    rush = shop("rush", ORDERS=2, HEAD_START=timedelta(0), RUSH=timedelta(0), PATIENCE=timedelta(0))
    assert rush.main() == 1
    assert counts(capsys) == {"finished": 0, "waiting": 8, "failed": 0, "lost": 0}


@pytest.mark.parametrize(("flags", "passes"), [((), True), (("--processes", 1, "--concurrency", 2), False)])
def test_the_examples_pools_run_the_orders_and_must_give_each_review_a_process(
    shop, rig, capsys, flags, passes
):
    rush = shop("rush", ORDERS=3, HEAD_START=timedelta(0), RUSH=timedelta(0))
    shop("orders", CANCELLATION_WINDOW=timedelta(0), DELIVERY_TIME=timedelta(0))
    spec = yaml.safe_load((CHECKOUT / "examples/shop.yaml").read_text())["spec"]
    rig.timer(*rush.QUEUES)
    for pool in spec["workers"]:
        pool["args"] = list(map(str, flags))
        start_pool(rig, spec, pool["name"], env={"PYTHONPATH": str(CHECKOUT / "examples")})

    assert rush.main() == (0 if passes else 1)
    report = capsys.readouterr().out
    assert "finished    12 of 12" in report
    assert f"own process {3 if passes else 1} of 3" in report


def test_each_job_is_reported_by_where_it_is(shop, rig, queue, capsys):
    year_end = shop("year_end", INVOICES=4, PATIENCE=timedelta(0))
    year_end.start(queue)
    env = {"PYTHONPATH": str(CHECKOUT / "examples")}
    rig.worker(env=env)
    rig.wait_status("started", queue.fetch_job("stocktake"))
    rig.burst("--max-jobs", 1, env=env)
    rig.burst("--max-jobs", 1, env=env | {"VAT_RATE": "20%"})
    queue.remove("invoice-2")  # its record still says "queued", but no worker will ever find it

    assert year_end.finish(queue) == 1
    assert counts(capsys) == {"finished": 1, "waiting": 2, "failed": 1, "lost": 1}
    assert rig.redis.ttl("rq:job:invoice-0") > 3600  # or a slow run would outlast the proof
