"""What the operator costs with many resources, and how soon it applies an edit.

One node can't run their pods, so those stay pending. Each resource's Service leads instead to one real
timer, or for every tenth resource to one that hangs.
"""

import json
import statistics
import time

import click
from prometheus_client.parser import text_string_to_metric_families

from scaling.watching import watching
from support.cluster import (
    OPERATOR_NAMESPACE,
    Namespace,
    condition,
    delayed_queue,
    eventually,
    operator_page,
    temporary_namespace,
    without_pods,
)
from support.scaling import create_hanging_timer

SECONDS = 120
"""Long enough for each resource to be read again twice."""
EDITS = 10
HANGING_EVERY = 10


def endpoint(name: str, address: str) -> dict[str, object]:
    return {
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": name, "labels": {"kubernetes.io/service-name": f"{name}-timer"}},
        "addressType": "IPv4",
        "endpoints": [{"addresses": [address]}],
        "ports": [{"name": "http", "port": 9470}],
    }


def grow(namespace: Namespace, count: int) -> None:
    real, hung = (namespace.pods("timer", name)[0]["status"]["podIP"] for name in ("app", "hung"))
    numbers = range(len(namespace.list("dq")), count)
    objects = [endpoint(f"r{n}", real if n % HANGING_EVERY else hung) for n in numbers]
    objects += [delayed_queue(f"r{n}", **without_pods()) for n in numbers]
    namespace.apply({"apiVersion": "v1", "kind": "List", "items": objects})

    def settled() -> bool:
        loads = [condition(each, "LoadAvailable") for each in namespace.list("dq")]
        hanging = sum("did not answer" in load.get("message", "") for load in loads)
        read = sum(load.get("status") == "True" for load in loads)
        return hanging + read == count and len(namespace.list("pods")) >= 3 * (count - 2)

    eventually(settled, timeout=600, interval=10)


def usage(operator: Namespace) -> tuple[float, float, float]:
    """The time, the operator's CPU seconds and its resident MiB."""
    families = text_string_to_metric_families(operator_page(operator, "metrics"))
    values = {sample.name: sample.value for family in families for sample in family.samples}
    return time.time(), values["process_cpu_seconds_total"], values["process_resident_memory_bytes"] / 2**20


def measure(namespace: Namespace, operator: Namespace, first_value: int) -> str:
    field, delays = ".spec.template.spec.terminationGracePeriodSeconds", []
    with watching(namespace, "deployments", field) as changes:
        time.sleep(10)  # For the watch's first list, and the end of what came before.
        began, cpu_before, _ = usage(operator)
        for number in range(EDITS):
            # In turn a resource whose timer hangs, and one whose timer answers.
            name, value = f"r{HANGING_EVERY + number % 2}", first_value + number
            patch = {"spec": {"workers": [{"terminationGracePeriodSeconds": value}]}}
            sent = time.time()
            namespace.kubectl("patch", "dq", name, "--type=merge", "-p", json.dumps(patch))
            applied = eventually(lambda value=value: [at for at, *_, seen in changes if seen == str(value)])
            delays.append(applied[0] - sent)
            time.sleep(max(0, began + SECONDS * (number + 1) / EDITS - time.time()))
        ended, cpu, memory = usage(operator)
    cores = (cpu - cpu_before) / (ended - began)
    return f"{statistics.median(delays):.2f} s | {max(delays):.2f} s | {cores:.2f} | {memory:.0f} MiB"


@click.command()
@click.argument("counts", type=click.IntRange(HANGING_EVERY + 2, 240), nargs=-1)
def main(counts: tuple[int, ...]) -> None:
    operator = Namespace(OPERATOR_NAMESPACE).create()
    operator.install_chart()
    click.echo("| Resources | Jobs | An edit, median | Slowest | Cores | Memory |\n|" + " --- |" * 6)
    with temporary_namespace() as namespace:
        create_hanging_timer(namespace)
        namespace.deploy(timer={"replicas": 1}, workers=[{"autoscaling": {"maxReplicas": 1}}])
        for count in sorted(counts):
            grow(namespace, count)
            click.echo(f"| {count} | None | {measure(namespace, operator, 100 * count)} |")
            namespace.call("schedule", 2 * (SECONDS + 12), spread=SECONDS + 12)
            click.echo(f"| {count} | Flowing in all | {measure(namespace, operator, 100 * count + EDITS)} |")


if __name__ == "__main__":
    main()
