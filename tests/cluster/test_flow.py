"""`spec.queues`: what the API server refuses, and how a pool follows its queue's rules."""

import json
import re

import pytest

from rq_delayed_protocol.rules import MAX_RULES, Rate
from support.cluster import WORKERS, becomes, delayed_queue, eventually
from support.scaling import replicas

BACKLOG = 100_000
# At 10/s these need 2 pods, also if a busy machine adds 0.1 s to each. With no limit the backlog gets all 8.
JOB_SECONDS = 0.4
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

    def starts_at_nearly_the_rate():
        starts = backlog("starts()")
        return len(starts) >= 100 and 50 / (starts[-1] - starts[-51]) > 7 and starts

    # The backlog comes first, and then the pool and its rule in one edit.
    namespace.deploy(timer={"replicas": 1}, workers=[{"name": "other", "autoscaling": {"minReplicas": 0}}])
    backlog(f"fill({BACKLOG}, {JOB_SECONDS})")
    apply(POOL, MAIL)
    deployment = namespace.pool()
    assert namespace.call("load")["queues"]["mail"]["flow"]["rate"] == "10/s"
    starts = eventually(lambda: replicas(namespace) == 2 and starts_at_nearly_the_rate(), interval=1)
    eventually(lambda: "in 'mail' held by a rate of 10/s" in status()["pools"][0]["reason"])
    print(f"{len(starts)} starts, lately {50 / (starts[-1] - starts[-51]):.1f}/s")
    # By the jobs' own clocks, which lag their claims.
    assert len(starts) <= 10 * (starts[-1] - starts[0] + 2)

    apply(POOL, MAIL | {"paused": True})
    eventually(lambda: replicas(namespace) == 0 and not namespace.list("pods", WORKERS))
    assert namespace.wait_saying("the queue 'mail' is paused")["status"] == "True"
    before = len(backlog("starts()"))
    paused = MAIL | {"pausedBy": ["resource"], "heldBy": "paused", "waiting": BACKLOG - before}
    becomes(lambda: status()["queues"], [paused])

    apply(POOL, MAIL)
    eventually(lambda: len(backlog("starts()")) > before, interval=1)
    # Until a job has ended, each is taken to last a second.
    sizes = [int(size) for size in re.findall(r"Pool default \d+ → (\d+)", str(namespace.told("Scaled")))]
    print(namespace.told("Scaled"))
    assert max(sizes) <= 3
    annotations = namespace.get("deployment", deployment)["metadata"]["annotations"]
    assert (namespace.pool(), annotations["deployment.kubernetes.io/revision"]) == (deployment, "1")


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
