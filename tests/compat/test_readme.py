"""The README's first resource, as it is written, on a Django project that knows nothing of rq-delayed."""

import shlex

import pytest
import yaml

from support import manual
from support.pools import start_pool

pytestmark = pytest.mark.slow

QUEUES = ("high", "default", "low")
PROJECT = {
    "manage.py": """
import os, sys
from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
    execute_from_command_line(sys.argv)
""",
    "shop/__init__.py": "",
    "shop/settings.py": f"""
import os
from compat.site.settings import DATABASES, DEFAULT_AUTO_FIELD, SECRET_KEY

INSTALLED_APPS = ["django_rq", "shop"]
RQ_QUEUES = {{name: {{"URL": os.environ["RQ_REDIS_URL"]}} for name in {QUEUES}}}
""",
    "shop/models.py": """
from django.db import models

basket = []  # in a module that the app loads before any job

class Receipt(models.Model):
    text = models.TextField()
""",
    "shop/jobs.py": """
from shop.models import Receipt, basket
from support.jobs import gated

def send_receipt(order):
    basket.append(order)
    receipt = Receipt.objects.create()
    gated(order)
    receipt.text = " ".join(basket)
    receipt.save()
""",
}


def test_the_first_example_runs_a_django_apps_jobs_side_by_side_and_each_from_fresh_state(rig, postgres):
    spec = yaml.safe_load(manual.blocks("yaml", [manual.ROOT / "README.md"])[0])["spec"]
    (rig.folder / "shop").mkdir()
    for name, code in PROJECT.items():
        (rig.folder / name).write_text(code)
    assert rig.python("manage.py", "migrate", "--run-syncdb").exit_code() == 0

    worker = start_pool(rig, spec)
    orders = {f"{queue}-{number}": queue for queue in QUEUES for number in range(4)}
    jobs = [
        rig.stock_queue(queue).enqueue("shop.jobs.send_receipt", order) for order, queue in orders.items()
    ]
    running = rig.journal.wait("start", count=4)
    assert len({run.pid for run in running}) == 4
    rig.journal.open()

    rig.wait_status("finished", *jobs)
    assert sorted(postgres.query("SELECT text FROM shop_receipt")) == sorted(orders)
    worker.stop()


def test_the_first_minute_prints_its_greeting_after_the_delay(rig):
    """tests/project/test_dist.py installs the package, as its first line does."""
    _, enqueue, worker = map(shlex.split, manual.blocks("sh", [manual.ROOT / "README.md"])[1].splitlines())
    assert rig.command(*enqueue[1:]).exit_code() == 0
    [example] = manual.blocks("python", [manual.ROOT / "README.md"])
    assert (
        rig.python("-c", example.replace("Redis()", f"Redis.from_url({rig.server.url!r})")).exit_code() == 0
    )
    assert rig.queue.scheduled_job_registry.count == 2
    rig.command(*worker[1:]).wait_for_log(f"\n{enqueue[3]}\n").stop()
