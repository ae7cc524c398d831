"""The Flask app of tests/compat/test_real_apps.py, run by its own command."""

import json

from support.cluster import delayed_queue, eventually, worker_names
from support.controller import ROLLING

POOL = ROLLING | {
    "app": "flask --app storefront rq worker",
    "queues": ["mail", "default"],
    "concurrency": 50,
    "maxMemory": "512Mi",
    "autoscaling": {"maxReplicas": 1},
}
SPEC = {"timer": {"replicas": 1}, "workers": [POOL]}


def in_shop(namespace, expression):
    code = (
        f"import json; from storefront import app; web = app.test_client(); print(json.dumps({expression}))"
    )
    return json.loads(namespace.python(code))


def test_a_flask_app_loses_no_order_to_a_rollout(namespace):
    namespace.deploy(**SPEC)
    [old] = worker_names(namespace)
    orders = []

    def place_orders():
        """Each payment takes 3 s, so some are always running."""
        batch = list(range(len(orders), len(orders) + 20))
        in_shop(namespace, f"[web.post(f'/orders/{{n}}?item=tea&seconds=3').json for n in {batch}]")
        orders.extend(batch)

    place_orders()
    namespace.apply(delayed_queue(**SPEC | {"workers": [POOL | {"maxJobsPerProcess": 50}]}))
    eventually(lambda: place_orders() or not namespace.get("pod", old), interval=0)
    place_orders()

    pages = f"[web.get(f'/orders/{{n}}').json for n in {orders}]"
    eventually(lambda: all(any(page.values()) for page in in_shop(namespace, pages)))
    assert in_shop(namespace, pages) == [{"error": None, "receipt": "shop took 1 EUR"}] * len(orders)
    charged = [line.split() for line in in_shop(namespace, "web.get('/charges').json")]
    assert sorted(job for job, _ in charged) == sorted(f"charge-{order}" for order in orders)
    assert {pod for _, pod in charged} == {old, *worker_names(namespace)}
