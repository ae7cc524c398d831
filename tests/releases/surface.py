"""Reads what users can rely on in a version, as facts: lines of text that a later version must give too."""

import os
import re
from datetime import timedelta

import yaml
from prometheus_client.parser import text_string_to_metric_families
from rq import Retry

from releases.steps import from_operator, json_of, load, output, with_queue
from support import jobs
from support.processes import TESTS
from support.releases import RELEASES, TODAY
from support.waiting import wait_for

JSON_TYPES = {dict: "object", list: "array", str: "string", int: "number", float: "number", bool: "boolean"}
# These may stay empty: their items have no fields to check.
LISTS_OF_TEXT = {"errors --json .untended is empty", "show --json [].gaps is empty"}


def package(rig, version):
    """Python names and their arguments, commands, flags and environment variables."""
    # A release promises what a module defines. Today's module may have moved that, and import it.
    flags = ["--with-imported"] if version == TODAY else []
    return output(version.python(rig, "-m", "releases.probe", "package", *flags)).splitlines()


def operator(rig, version):
    """The operator's routes and metrics. A release's environment lacks its libraries, so ours lends them."""
    source = version.source / "operator"
    env = {"PYTHONPATH": os.pathsep.join(map(str, (source, version.source / "protocol", TESTS)))}
    return output(rig.python("-m", "releases.probe", "operator", source, env=env)).splitlines()


def answers(rig, version):
    """HTTP routes, metrics and JSON fields, from processes that have something of every kind to report."""
    rig.redis.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")  # for a warning
    parent = rig.queue.enqueue(jobs.fail, "failed", job_id="failed")
    rig.queue.enqueue(jobs.note, "deferred", depends_on=parent, job_id="deferred")
    rig.queue.enqueue(jobs.note, "canceled").cancel()
    rig.queue.enqueue(jobs.note, "finished")
    rig.queue.enqueue(jobs.gated, "running")
    rig.queue.enqueue(jobs.note, "waiting")
    rig.queue.enqueue_in(timedelta(hours=1), jobs.note, "scheduled")
    schedules = [
        {"name": "tick", "every": "1s", "func": "a.b", "queue": "ticks"},
        {"name": "bad", "cron": "0 0 31 2 *", "func": "a.b"},
    ]
    has_triage = version.commit != RELEASES[0]
    queues = ["default", *(use_flow_and_versions(rig, version) if has_triage else ())]
    servers = {
        "worker": version.worker(rig, http=True),
        "timer": version.timer(rig, *queues, env=from_operator(schedules), http=True),
        "worker --with-timer": version.worker(rig, "idle", "--with-timer", http=True),
    }
    rig.journal.wait("start", "running")
    wait_for(lambda: load(servers["timer"])["schedules"][0]["lastRun"])
    if has_triage:
        wait_for(lambda: "unserved" in [each["name"] for each in load(servers["timer"])["unserved"]])

    for role, server in servers.items():
        for path in re.findall(r"/[\w/]+", server.get("/no-such-path")[1]["error"]):
            wait_for(lambda server=server, path=path: server.get(path, text)[0] == 200, message=path)
            yield f"{role} GET {path}"
    yield from metrics(servers["timer"].get("/metrics", text)[1])
    documents = {
        "/load": load(servers["timer"]),
        "/healthz": servers["worker"].get("/healthz")[1],
        "info --json": json_of(rig, version, "info"),
        "jobs --json": json_of(rig, version, "jobs"),
    }
    if has_triage:
        documents |= {
            "show --json": [json_of(rig, version, "show", each) for each in ("retried", "deferred")],
            "errors --json": json_of(rig, version, "errors"),
            "schedules --json": json_of(rig, version, "schedules"),
            "requeue --json": json_of(rig, version, "requeue", "--all", "--dry-run"),
        }
    facts = {fact for name, document in documents.items() for fact in fields(f"{name} ", document)}
    filled = {f"{fact.rpartition('[]:')[0]} is empty" for fact in facts if "[]:" in fact}
    yield from facts - filled - LISTS_OF_TEXT
    yield from (f"jobs --json has state {job['state']}" for job in documents["jobs --json"]["jobs"])


def use_flow_and_versions(rig, version):
    """Leaves something of every kind that came after the oldest release. Returns the queues for a timer."""
    rig.stock_queue("unserved").enqueue(jobs.note, "unserved")
    long = rig.stock_queue("long")
    long.enqueue(jobs.fail, "retried", job_id="retried", retry=Retry(1))
    output(version.command(rig, "worker", "long", "--burst", "--code-version", "v1"))
    long.enqueue(jobs.gated, "handed back", job_id="long")
    for count in (1, 2, 3):  # so often, and the job is reported
        worker = version.worker(rig, "long", "--code-version", "v1")
        rig.journal.wait("start", "handed back", count=count)
        worker.interrupt()
    with_queue(
        rig,
        version,
        """
        queue = rq_delayed.DelayedQueue("ruled", connection=queue.connection)
        queue.pause(timedelta(hours=1))
        queue.limit(rate="1/s", concurrency=1)
        queue.limit(rate="1/s", concurrency=1, per_key=True)
        queue.limit(concurrency=2, key="k")
        queue.with_key("k").enqueue("support.jobs.note", "keyed")
        """,
    )
    return ["long", "ruled"]


def text(reply):
    return reply.read().decode()


def metrics(page):
    for family in text_string_to_metric_families(page):
        yield f"{family.type} {family.name}" + ("" if family.samples else " is empty")
        for sample in family.samples:
            yield from (f"{sample.name} has {label}={value}" for label, value in sample.labels.items())


def fields(path, value):
    if value is not None:
        yield f"{path}: {JSON_TYPES[type(value)]}"
    if value == []:
        yield f"{path} is empty"
    if isinstance(value, dict):
        for name, field in value.items():
            yield f"{path}.{name}"
            yield from fields(f"{path}.{name}", field)
    elif isinstance(value, list):
        for item in value:
            yield from fields(f"{path}[]", item)


def chart(rig, version):
    """The resource's names and fields, and the chart's values."""

    def read(name):
        return yaml.safe_load((version.source / "charts/rq-delayed" / name).read_text())

    crd = read("files/crd.yaml")["spec"]
    names = crd["names"]
    for name in (names["kind"], names["plural"], *names["shortNames"]):
        yield f"resource {name}.{crd['group']}"
    for each in crd["versions"]:
        if each["served"]:
            yield from schema(f"{each['name']} ", each["schema"]["openAPIV3Schema"])
            yield from (
                f"{each['name']} column {column['name']}" for column in each["additionalPrinterColumns"]
            )
    yield from schema("values ", read("values.schema.json"))
    yield from (f"values.yaml {name}" for name in keys(read("values.yaml")))


def schema(path, node):
    yield path
    types = node.get("type", [])
    yield from (f"{path}: {name}" for name in ([types] if isinstance(types, str) else types))
    yield from (f"{path} may be {choice}" for choice in node.get("enum", ()))
    if node.get("x-kubernetes-preserve-unknown-fields"):
        yield f"{path} keeps any field"
    if "properties" in node and ".status" not in path:  # users write no status
        yield f"{path} requires only {sorted(node.get('required', ()))}"
    for name, field in node.get("properties", {}).items():
        yield from schema(f"{path}.{name}", field)
    for keyword, suffix in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(node.get(keyword), dict):
            yield from schema(path + suffix, node[keyword])


def keys(values):
    for name, value in values.items():
        yield f".{name}"
        if isinstance(value, dict):
            yield from (f".{name}{inner}" for inner in keys(value))
