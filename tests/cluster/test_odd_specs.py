"""Whatever the CRD accepts yields children that the API server accepts, or a condition that names the field.

The operator's own code runs here, against the real API server, and every write is a dry run.
"""

import asyncio
import json
from collections import Counter
from random import Random

from kubernetes.aio import config
from kubernetes.aio.client import ApiClient
from kubernetes.utils.quantity import parse_quantity

from rq_delayed_operator import manifests, names
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.control.events import Announcer
from rq_delayed_operator.control.steps import Steps
from rq_delayed_operator.control.writer import Writer
from rq_delayed_operator.plan.children import KINDS
from rq_delayed_operator.plan.passes import Memory, plan
from rq_delayed_operator.plan.snapshot import Snapshot
from rq_delayed_operator.plan.writes import Apply, NeededBy
from rq_delayed_operator.snapshot.objects import Observed
from rq_delayed_operator.spec import mistakes
from support.cluster import setting
from support.controller import PLATFORM, reading
from support.observations import report, set_pods
from support.odd_specs import odd_resource

SEEDS = range(150)


class DryRun(Api):
    async def _call(self, method, *args, **query):
        return await super()._call(method, *args, **query, **({} if method == "GET" else {"dryRun": "All"}))


async def outcome(api, seed):
    """The reason of Ready, or of a false ConsoleReady, were every pod that is asked for to run."""
    written, words = odd_resource(Random(seed))
    try:
        stored = await api.create(names.DELAYED_QUEUE, written)
    except ApiError as error:
        if not error.is_refusal:
            raise
        return "refused at apply"
    resource, found = mistakes.read(stored)
    if resource is None:
        assert any(word in found[0].problem.message for word in words), (seed, found)
        return found[0].problem.reason
    observed = Observed(resource.metadata.name, wanted=manifests.pool_deployments(resource, PLATFORM))
    observed.objects[names.DELAYED_QUEUE][observed.name] = stored
    steps = {each: Steps(str(seed)) for each in NeededBy}
    writer = Writer(
        api, observed, resource.metadata.uid, Announcer(api, observed.name, resource.metadata.uid)
    )
    for stage in plan(Snapshot(0, observed, PLATFORM), Memory()).stages:
        for step in (step for step in stage if isinstance(step.writes[0], Apply)):
            with steps[step.needed_by].confine(step.name):
                await writer.write(*step.writes)
    failed = {each: [setback.problem for setback in steps[each].setbacks.at(0).values()] for each in NeededBy}

    workloads = [*observed.objects[names.DEPLOYMENT].values(), *observed.objects[names.STATEFUL_SET].values()]
    for workload in workloads:
        set_pods(workload, workload["spec"]["replicas"])
    problems = [each.problem for each in found if not each.is_the_consoles] + failed[NeededBy.JOBS]
    of_console = [each.problem for each in found if each.is_the_consoles] + failed[NeededBy.CONSOLE]
    status = report(observed, resource.spec, reading(resource.spec), problems, console_problems=of_console)
    ready, console = (each for each in status.conditions if each.type in ("Ready", "ConsoleReady"))
    if ready.status == "True" and console.status != "True":
        ready = console
    story = f"seed {seed}: {json.dumps(written['spec'])}\n{ready.reason}: {ready.message}"
    if ready.status == "True":
        for manifest in manifests.children(resource, PLATFORM):
            assert manifest["metadata"]["name"] in observed.objects[KINDS[manifest["kind"]]], story
        containers = [each for made in workloads for each in made["spec"]["template"]["spec"]["containers"]]
        limits = [each["resources"].get("limits", {}).get("memory", 0) for each in containers]
        assert not any(0 < parse_quantity(limit) < 2**20 for limit in limits), story
    else:
        assert ready.reason in ("InvalidSpec", "Rejected"), story
        assert any(word in ready.message for word in words), story
    return ready.reason


def test_each_spec_gets_its_children_or_the_name_of_its_mistake(namespace):
    async def outcomes():
        await config.load_kube_config(setting("KUBECONFIG"))
        async with ApiClient() as client:
            api = DryRun(client, namespace.name)
            return [
                each
                for first in SEEDS[::5]
                for each in await asyncio.gather(
                    *(outcome(api, seed) for seed in range(first, first + 5)), return_exceptions=True
                )
            ]

    results = asyncio.run(outcomes())
    failures = [f"{type(each).__name__}: {each}" for each in results if isinstance(each, BaseException)]
    assert not failures, "\n\n".join(failures)
    counts = Counter(results)
    print(counts)
    assert min(counts[each] for each in ("Running", "Rejected", "InvalidSpec", "refused at apply")) >= 5
