"""The apps of docs/how-to/transactions.md take an order over HTTP, and a worker runs its job."""

import json
from urllib.request import Request, urlopen

import pytest

from support import manual
from support.servers import free_port
from support.waiting import wait_for

pytestmark = pytest.mark.slow

NOT_SHOWN = {
    "shop/__init__.py": "",
    "shop/models.py": "from compat.site.models import Order",
    "shop/urls.py": """
from django.urls import path
from shop.views import place_order
urlpatterns = [path("orders", place_order)]
""",
    "shop/settings.py": """
from compat.site.settings import *
ROOT_URLCONF, INSTALLED_APPS = "shop.urls", ["django_rq", "compat.site"]
""",
}


def start_django(rig, postgres, port):
    rig.env["DJANGO_SETTINGS_MODULE"] = "shop.settings"
    postgres.execute("CREATE TABLE site_order (id serial, name text)")
    rig.python("-m", "django", "runserver", "--noreload", str(port))
    return ["--app", "-m django rqworker default"]


def start_fastapi(rig, postgres, port):
    rig.env["DATABASE_URL"] = f"postgresql+asyncpg://postgres@127.0.0.1:{postgres.port}/postgres"
    postgres.execute("CREATE TABLE orders (id serial, name text)")
    rig.python("-m", "uvicorn", "shop.api:app", "--port", str(port))
    return ["--lifespan", "shop.api:app"]


def place_order(port):
    try:
        with urlopen(Request(f"http://127.0.0.1:{port}/orders?name=tea", method="POST")) as answer:
            return json.load(answer)
    except OSError as error:
        if not isinstance(getattr(error, "reason", None), ConnectionRefusedError):
            raise


@pytest.mark.parametrize("start", [start_django, start_fastapi])
def test_an_order_gets_its_receipt_and_a_later_job(rig, queue, postgres, start):
    (rig.folder / "shop").mkdir()
    shown = {block.split()[1]: block for block in manual.blocks("python", manual.how_to("transactions"))}
    for name in NOT_SHOWN | shown:
        (rig.folder / name).write_text(NOT_SHOWN.get(name, "") + shown.get(name, ""))
    rig.worker(*start(rig, postgres, port := free_port()))
    answer = wait_for(lambda: place_order(port))
    assert (queue.result(answer["receipt"], 30), queue.scheduled_job_registry.count) == ("Thanks for tea", 1)
