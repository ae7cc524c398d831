"""Two operators, from an upgrade off the last release to the rollback. The tests run in order.

The times of the takeovers are printed: see them with `-rP`.
"""

import json
import shutil
import subprocess
from contextlib import contextmanager, suppress
from datetime import datetime

import pytest

from rq_delayed_operator.control.election import LEASE_SECONDS
from support.cluster import (
    CHART,
    OPERATOR,
    CommandError,
    becomes,
    delayed_queue,
    eventually,
    operator_metrics,
    operator_page,
    setting,
    temporary_namespace,
    without_pods,
)
from support.controller import ROLLING
from support.releases import LAST
from support.scaling import edit_pool, replicas

pytestmark = pytest.mark.exclusive

CLOSED_PORT = "http://127.0.0.1:1"
PROXY_ENV = {
    **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"], CLOSED_PORT),
    "NO_PROXY": "localhost,.svc,10.0.0.0/8",
}


@pytest.fixture(scope="module", autouse=True)
def last_release(operator):
    """The number of Helm's revision that has it."""
    chart, image = LAST.source / "charts/rq-delayed", setting("RELEASE_IMAGE")
    try:
        operator.install_chart("--reset-values", "--set", "replicas=2", chart=chart, image=image)
        yield json.loads(operator.helm("status", "rq-delayed", "-o", "json"))["version"]
    finally:
        operator.install_chart("--reset-values")


@pytest.fixture(scope="module")
def app(last_release):
    """Its timer runs. Its workers stay pending, so their number costs nothing."""
    with temporary_namespace() as namespace:
        pool = ROLLING | {"autoscaling": {"minReplicas": 1, "maxReplicas": 1}}
        nowhere = without_pods()["podTemplate"]
        namespace.apply(delayed_queue(timer={"replicas": 1}, workers=[pool | {"podTemplate": nowhere}]))
        eventually(lambda: namespace.get("deployment", "app-worker-default"))
        yield namespace


def chart_with_proxy(folder):
    """As if a webhook had injected a proxy into the operator's pods. They can also be frozen, for long."""
    env = PROXY_ENV | {name.lower(): value for name, value in PROXY_ENV.items()}
    lines = "".join(f"        - {json.dumps({'name': name, 'value': env[name]})}\n" for name in env)
    chart = shutil.copytree(CHART, folder / "chart")
    template = chart / "templates" / "deployment.yaml"
    for old, new in [
        ("        env:\n", f"        env:\n{lines}"),
        # As PID 1, the operator would get no SIGSTOP or SIGKILL from inside its pod.
        ("      containers:\n", "      shareProcessNamespace: true\n      containers:\n"),
        ("failureThreshold: 4\n", "failureThreshold: 100\n"),
    ]:
        before, after = template.read_text().split(old)
        template.write_text(before + new + after)
    return chart


def leads(operator, pod):
    return operator_metrics(operator, pod)["leader"][0].value == 1


def leader_and_standby(operator):
    pods = {pod["metadata"]["name"] for pod in operator.wait_rolled_out(OPERATOR)}
    [leader] = eventually(lambda: [pod for pod in pods if leads(operator, pod)])
    [standby] = pods - {leader}
    return leader, standby


def image_of_the_leader(operator):
    leader, _ = leader_and_standby(operator)
    return operator.get("pods", leader)["spec"]["containers"][0]["image"]


def send(signal, operator, pod):
    process = "$(grep -lx rq-delayed /proc/[0-9]*/comm | cut -d/ -f3)"
    operator.kubectl("exec", pod, "--", "sh", "-c", f"kill -{signal} {process}")


@contextmanager
def frozen(operator, pod):
    send("STOP", operator, pod)
    try:
        yield
    finally:
        send("CONT", operator, pod)


def restarts(operator, pod):
    return operator.get("pods", pod)["status"]["containerStatuses"][0]["restartCount"]


def ask_for(app, pods):
    edit_pool(app, minReplicas=pods, maxReplicas=pods)


def scale(app, pods):
    ask_for(app, pods)
    becomes(lambda: replicas(app), pods)


@contextmanager
def watching(namespace, kind, name, field):
    """Gives a list, which at the end holds every value that the field has had, however briefly."""
    command = ["kubectl", "--kubeconfig", setting("KUBECONFIG"), "-n", namespace.name, "get", "--watch"]
    command += [kind, name, "-o", rf'jsonpath={{.metadata.resourceVersion}} {{{field}}}{{"\n"}}']
    values = []

    def read():
        version, value = watch.stdout.readline().split(" ", 1)
        values.append(json.loads(value))
        return int(version)

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        try:
            version = read()
            yield values
            last = int(namespace.get(kind, name)["metadata"]["resourceVersion"])
            while version < last:
                version = read()
        finally:
            watch.terminate()


@contextmanager
def growing_only(app):
    with watching(app, "deployment", "app-worker-default", ".spec.replicas") as counts:
        yield counts[0]
    assert counts == sorted(counts)
    assert counts[0] < counts[-1]


def watching_the_lease(operator):
    return watching(operator, "lease", OPERATOR, ".spec")


def holders(leases):
    """In order. A Lease that is free has "" for its holder."""
    return list(dict.fromkeys(lease.get("holderIdentity", "") for lease in leases))


def seconds_without_a_leader(leases):
    """From the first holder's last renewal to the next one's claim, so the test's own pace plays no part."""
    *_, last = (lease for lease in leases if lease.get("holderIdentity") == holders(leases)[0])
    gap = datetime.fromisoformat(leases[-1]["acquireTime"]) - datetime.fromisoformat(last["renewTime"])
    print(f"the other led {gap.total_seconds():.1f} s after the last renewal")
    return gap.total_seconds()


def test_an_upgrade_passes_the_lease_from_the_last_releases_operators_to_todays(app, operator, tmp_path):
    assert image_of_the_leader(operator) == setting("RELEASE_IMAGE")
    with growing_only(app) as pods:
        scale(app, pods + 1)
        operator.install_chart("--reuse-values", chart=chart_with_proxy(tmp_path))
        scale(app, pods + 2)
    assert image_of_the_leader(operator) == setting("OPERATOR_IMAGE")


def test_the_api_server_and_the_timer_are_reached_past_an_injected_proxy(app):
    scale(app, replicas(app) + 1)
    app.call("schedule", 3, delay=86400)
    becomes(lambda: app.get("dq", "app")["status"]["scheduled"], 3)


def test_a_standby_is_healthy_and_does_not_pass_for_a_leader(operator):
    leader, standby = leader_and_standby(operator)
    assert operator_page(operator, "healthz", standby) == "ok"
    assert "resources" in operator_metrics(operator, leader)
    assert not leads(operator, standby)
    assert "resources" not in operator_metrics(operator, standby)


def test_the_standby_goes_on_scaling_when_the_leader_is_killed(app, operator):
    leader, standby = leader_and_standby(operator)
    with growing_only(app) as pods, watching_the_lease(operator) as leases:
        ask_for(app, pods + 1)
        # Stopped first, so that it meets SIGKILL without having released the Lease, and never comes back.
        send("STOP", operator, leader)
        operator.kubectl("delete", "pod", leader, "--grace-period=1", "--wait=false")
        scale(app, pods + 2)
        scale(app, pods + 3)
    assert holders(leases) == [leader, standby]
    assert LEASE_SECONDS <= seconds_without_a_leader(leases) < 2 * LEASE_SECONDS


def test_a_frozen_leader_is_replaced_and_undoes_nothing_when_it_wakes(app, operator):
    def since_waking():
        return operator.kubectl("logs", leader).removeprefix(log)

    leader, standby = leader_and_standby(operator)
    with growing_only(app) as pods, watching_the_lease(operator) as leases:
        ask_for(app, pods + 1)
        with frozen(operator, leader):
            scale(app, pods + 2)
            log = operator.kubectl("logs", leader)
        scale(app, pods + 3)
        eventually(lambda: f"standing by: {standby}" in since_waking())
    assert holders(leases) == [leader, standby]
    assert LEASE_SECONDS <= seconds_without_a_leader(leases) < 2 * LEASE_SECONDS
    # It may have been frozen between its last write and the line that tells of it.
    assert "Pool default" not in since_waking().replace(f"Pool default {pods} → {pods + 1}:", "", 1)
    assert leader_and_standby(operator) == (standby, leader)
    becomes(lambda: operator_page(operator, "healthz", leader), "ok")
    assert restarts(operator, leader) == 0


def test_a_leader_that_crashes_takes_its_own_lease_again_without_waiting(operator):
    leader, standby = leader_and_standby(operator)
    # Or it would rightly take over from a container that is slow to restart.
    with frozen(operator, standby):
        with suppress(CommandError):  # The shell may die with its container.
            send("KILL", operator, leader)
        eventually(lambda: restarts(operator, leader) == 1 and leads(operator, leader))
    eventually(lambda: "leading, as the holder" in operator.kubectl("logs", leader))
    assert "standing by" not in operator.kubectl("logs", leader)


def test_a_leader_that_is_deleted_hands_over_without_waiting_for_the_lease(operator):
    leader, standby = leader_and_standby(operator)
    with watching_the_lease(operator) as leases:
        operator.kubectl("delete", "pod", leader, "--wait=false")
        eventually(lambda: leads(operator, standby))
    assert holders(leases) == [leader, "", standby]
    assert seconds_without_a_leader(leases) < LEASE_SECONDS


def test_a_rollback_passes_the_lease_back_to_the_last_releases_operators(app, operator, last_release):
    with growing_only(app) as pods:
        operator.helm("rollback", "rq-delayed", str(last_release))
        assert image_of_the_leader(operator) == setting("RELEASE_IMAGE")
        scale(app, pods + 1)
