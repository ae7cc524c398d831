"""`spec.queues`: what the API server refuses, and how a pool follows its queue's rules."""

import json
import re

import pytest

from rq_delayed_protocol.rules import MAX_RULES, Rate
from support.cluster import condition, delayed_queue, eventually, worker_names
from support.scaling import replicas

BACKLOG = 100_000
# At 10/s these fill 5 slots, which is 2 pods. With no limit the backlog would get all 8.
JOB_SECONDS = 0.5
POOL = {
    "queues": ["mail"],
    "concurrency": 4,
    "autoscaling": {"minReplicas": 0, "maxReplicas": 8, "scaleDownDelaySeconds": 0},
}
MAIL = {"name": "mail", "rate": "10/s"}


def refusal(namespace, *queues):
    resource = json.dumps(delayed_queue(queues=queues))
    return namespace.refusal("create", "--dry-run=server", "-f", "-", stdin=resource) or ""


def test_a_pool_has_the_pods_that_its_rate_needs_and_none_while_it_is_paused(namespace):
    def backlog(call):
        return json.loads(namespace.python(f"import backlog, json; print(json.dumps(backlog.{call}))"))

    def status():
        return namespace.get("dq", "app")["status"]

    def apply(pool, *queues):
        namespace.apply(delayed_queue(timer={"replicas": 1}, workers=[pool], queues=queues))
        namespace.wait_ready()
        # `backlog` runs in the timer's pod, which the edit replaces.
        eventually(lambda: len(namespace.list("pods", "app.kubernetes.io/component=timer")) == 1)

    # The backlog comes first, and then the pool and its rule in one edit.
    namespace.deploy(timer={"replicas": 1}, workers=[{"name": "other", "autoscaling": {"minReplicas": 0}}])
    backlog(f"fill({BACKLOG}, {JOB_SECONDS})")
    apply(POOL, MAIL)
    eventually(lambda: namespace.get("deployment", "app-worker-default"))
    assert namespace.call("load")["queues"]["mail"]["flow"]["rate"] == "10/s"
    eventually(lambda: len(backlog("starts()")) >= 100 and replicas(namespace) == 2, interval=1)
    eventually(lambda: "in 'mail' held by a rate of 10/s" in status()["pools"][0]["reason"])
    starts = backlog("starts()")
    print(f"{len(starts)} starts, lately {50 / (starts[-1] - starts[-51]):.1f}/s")
    # By the jobs' own clocks, which lag their claims.
    assert len(starts) <= 10 * (starts[-1] - starts[0] + 2)
    assert 50 / (starts[-1] - starts[-51]) > 7

    apply(POOL, MAIL | {"paused": True})
    eventually(lambda: replicas(namespace) == 0 and not worker_names(namespace))
    assert "the queue 'mail' is paused" in condition(namespace.wait_ready(), "Ready")["message"]
    [mail] = status()["queues"]
    assert mail.pop("waiting") > 0.99 * BACKLOG
    assert mail == MAIL | {"pausedBy": ["resource"], "heldBy": "paused"}

    before = len(backlog("starts()"))
    apply(POOL, MAIL)
    eventually(lambda: len(backlog("starts()")) > before, interval=1)
    # Until a job has ended, each is taken to last a second.
    sizes = [int(size) for size in re.findall(r"Pool default \d+ → (\d+)", str(namespace.told("Scaled")))]
    print(namespace.told("Scaled"))
    assert max(sizes) <= 3
    assert (
        namespace.get("deployment", "app-worker-default")["metadata"]["annotations"][
            "deployment.kubernetes.io/revision"
        ]
        == "1"
    )


def is_rate(text):
    try:
        return bool(Rate.parse(text))
    except ValueError:
        return False


def test_the_api_server_refuses_the_rates_that_a_timer_would(operator):
    starts = ["0", "1", "1.5", "-1", "10000", "10001", "20001", "600000", "600001", "1000000", "1000001"]
    times = ["s", " 2 secs", "m", "2min", "ms", "5 ms", "M", "hours", "999d", "0s", "1000s", "w", ""]
    rates = ["", "10", "fast", *(f"{count}/{time}" for count in starts for time in times)]
    for first in range(0, len(rates), MAX_RULES):
        batch = rates[first : first + MAX_RULES]
        queues = [{"name": str(n), "rate": rate, "perKey": {"rate": rate}} for n, rate in enumerate(batch)]
        said = refusal(operator, *queues)
        for field in ("rate", r"perKey\.rate"):
            refused = {batch[int(n)] for n in re.findall(rf"spec\.queues\[(\d+)\]\.{field}:", said)}
            assert refused == {rate for rate in batch if not is_rate(rate)}


@pytest.mark.parametrize(
    ("queues", "said"),
    [
        ([{"name": "a", "rate": "10 a second"}], "such as 10/s"),
        ([{"name": "a", "rate": 10}], "spec.queues[0].rate"),
        ([{"name": "a", "concurrency": 0}], "spec.queues[0].concurrency"),
        ([{"name": "a", "perKey": {"concurrency": 10**7}}], "spec.queues[0].perKey.concurrency"),
        ([{"name": "a", "paused": "yes"}], "spec.queues[0].paused"),
        ([{"name": ""}], "spec.queues[0].name"),
        ([{"name": "a"}, {"name": "a"}], "Duplicate"),
        ([{"name": str(n)} for n in range(MAX_RULES + 1)], "at most 100"),
    ],
)
def test_a_bad_rule_is_refused_by_the_name_of_its_field(operator, queues, said):
    assert said in refusal(operator, *queues)
