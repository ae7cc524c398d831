"""Releases of tests/cluster/app/orders.py, which differ only in a variable."""

import json

from support.cluster import condition, delayed_queue, eventually


def release(name, *, strategy=None, image=None, **pool):
    container = {"name": "worker", "env": [{"name": "RELEASE", "value": name}]}
    pool = {
        "concurrency": 10,
        "terminationGracePeriodSeconds": 10,
        "strategy": {"type": strategy} if strategy else {},
        "autoscaling": {"maxReplicas": 1},
        "podTemplate": {"spec": {"containers": [container]}},
        **pool,
    }
    return delayed_queue(timer={"replicas": 1}, workers=[pool], **({"image": image} if image else {}))


def deploy(namespace, name, **options):
    namespace.apply(release(name, **options))
    return namespace.wait_ready()


def orders(namespace, call):
    """The result of a call such as `place(10)`."""
    return json.loads(namespace.python(f"import json; from orders import *; print(json.dumps({call}))"))


def versions(resource):
    return resource["status"]["pools"][0]["versions"]


def wait_stalled(namespace):
    return eventually(lambda: condition(namespace.get("dq", "app"), "Stalled"))


def wait_idle(namespace):
    def counts():
        now = namespace.call("counts")
        return not (now["waiting"] or now["running"] or now["scheduled"]) and now

    return eventually(counts)


def finish_orders(namespace):
    """Works off the backlog, and sees that each order ran once. Returns the releases that ran them."""
    orders(namespace, "hurry()")
    assert wait_idle(namespace)["failed"] == 0
    runs, placed = orders(namespace, "[runs(), placed()]")
    assert len(runs) == len(dict(runs)) == placed
    return {by for _, by in runs}


def wait_for_orders_on(namespace, name):
    eventually(lambda: orders(namespace, f"{name!r} in dict(runs()).values()"))
