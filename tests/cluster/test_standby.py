"""Two operators, from an upgrade off the first release to the rollback. The tests run in order.

The times of the takeovers are printed: see them with `-rP`.
"""

import json
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from prometheus_client.parser import text_string_to_metric_families

from rq_delayed_operator.control.election import WRITE_SECONDS
from support.cluster import (
    CHART,
    CommandError,
    condition,
    delayed_queue,
    eventually,
    operator_page,
    setting,
    temporary_namespace,
    without_pods,
)
from support.releases import RELEASES, Version
from support.scaling import edit_pool, replicas

pytestmark = pytest.mark.exclusive

NAME = "rq-delayed-operator"
TAKEOVER_SECONDS = 20
CLOSED_PORT = "http://127.0.0.1:1"
PROXY_ENV = {
    **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"], CLOSED_PORT),
    "NO_PROXY": "localhost,.svc,10.0.0.0/8",
}


@pytest.fixture(scope="module")
def app():
    """Its timer runs. Its workers stay pending, so their number costs nothing."""
    with temporary_namespace() as namespace:
        pool = {"autoscaling": {"minReplicas": 1, "maxReplicas": 1}}
        nowhere = without_pods()["podTemplate"]
        namespace.apply(delayed_queue(timer={"replicas": 1}, workers=[pool | {"podTemplate": nowhere}]))
        yield namespace


@pytest.fixture(scope="module", autouse=True)
def first_release(operator, tmp_path_factory):
    """The number of Helm's revision that has it."""
    # The upgrade to two makes one more of its pods and ends it at once, too early for it to hear SIGTERM.
    grace = "      terminationGracePeriodSeconds: 6\n"
    released = Version(RELEASES[0]).source / "charts/rq-delayed"
    chart = copy_of(released, tmp_path_factory.mktemp("old"), "      enableServiceLinks: false\n", grace)
    try:
        operator.install_chart("--reset-values", chart=chart, image=setting("RELEASE_IMAGE"))
        yield json.loads(operator.helm("status", "rq-delayed", "-o", "json"))["version"]
    finally:
        operator.install_chart("--reset-values")


def copy_of(chart, folder, line, addition):
    """The chart, with more after one line of the operator's Deployment."""
    copy = shutil.copytree(chart, folder / "chart")
    template = copy / "templates" / "deployment.yaml"
    before, after = template.read_text().split(line)
    template.write_text(before + line + addition + after)
    return copy


def chart_with_proxy(folder):
    """As if a webhook had injected a proxy into the operator's pods."""
    env = PROXY_ENV | {name.lower(): value for name, value in PROXY_ENV.items()}
    lines = "".join(f"        - {json.dumps({'name': name, 'value': env[name]})}\n" for name in env)
    return copy_of(CHART, folder, "        env:\n", lines)


def holder(operator):
    return (operator.get("lease", NAME) or {}).get("spec", {}).get("holderIdentity")


def takes_lease(pod):
    return "rq-delayed.io/takes-lease" in pod["metadata"]["labels"]


def running(operator):
    """With the pods that are terminating."""
    return [pod for pod in operator.list("pods") if pod["status"]["phase"] == "Running"]


def metrics(operator, pod):
    """Nothing while the pod doesn't answer."""
    with suppress(CommandError):
        families = text_string_to_metric_families(operator_page(operator, "metrics", pod))
        return {each.name.removeprefix("rq_delayed_operator_"): each.samples for each in families}
    return {}


def leads(operator, pod):
    return [sample.value for sample in metrics(operator, pod).get("leader", [])] == [1]


def leader_and_standby(operator):
    def both():
        pods = operator.list("pods")
        ready = {pod["metadata"]["name"] for pod in pods if condition(pod, "Ready").get("status") == "True"}
        leader = holder(operator)
        return len(pods) == len(ready) == 2 and leader in ready and (leader, *ready - {leader})

    return eventually(both)


def send(signal, operator, pod):
    process = "$(grep -lx rq-delayed /proc/[0-9]*/comm | cut -d/ -f3)"
    operator.kubectl("exec", pod, "--", "sh", "-c", f"kill -{signal} {process}")


def restarts(operator, pod):
    return operator.get("pod", pod)["status"]["containerStatuses"][0]["restartCount"]


def ask_for(app, pods):
    edit_pool(app, minReplicas=pods, maxReplicas=pods)


def scale(app, pods):
    ask_for(app, pods)
    eventually(lambda: replicas(app) == pods)


@contextmanager
def growing_only(app):
    """Sees every count that the pool has, however briefly."""
    command = ["kubectl", "--kubeconfig", setting("KUBECONFIG"), "-n", app.name, "get", "--watch"]
    command += ["deployment/app-worker-default", "-o", r'jsonpath={.spec.replicas}{"\n"}']
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        try:
            counts = [int(watch.stdout.readline())]
            yield counts[0]
        finally:
            watch.terminate()
        counts += map(int, watch.stdout)
    assert counts == sorted(counts)
    assert counts[0] < counts[-1] == replicas(app)


def test_an_upgrade_to_two_leads_only_once_the_first_releases_operator_has_gone(app, operator, tmp_path):
    def is_taken():
        taken = holder(operator)
        assert not taken or all(map(takes_lease, running(operator)))
        return taken

    with ThreadPoolExecutor() as threads:
        values = ["--reuse-values", "--set", "replicas=2"]
        upgrade = threads.submit(operator.install_chart, *values, chart=chart_with_proxy(tmp_path))
        eventually(is_taken)
        upgrade.result()


def test_the_api_server_and_the_timer_are_reached_past_an_injected_proxy(app):
    scale(app, 2)
    app.kubectl("rollout", "status", "deployment/app-timer", "--timeout=60s")
    app.call("schedule", 3, delay=86400)
    eventually(lambda: app.get("dq", "app")["status"].get("scheduled") == 3)


def test_a_standby_is_healthy_and_does_not_pass_for_a_leader(operator):
    leader, standby = leader_and_standby(operator)
    assert operator_page(operator, "healthz", standby) == "ok"
    assert leads(operator, leader)
    assert "resources" in metrics(operator, leader)
    assert metrics(operator, standby)["leader"][0].value == 0
    assert "resources" not in metrics(operator, standby)


def test_the_standby_goes_on_scaling_when_the_leader_is_killed(app, operator):
    leader, standby = leader_and_standby(operator)
    with growing_only(app) as pods:
        ask_for(app, pods + 1)
        began = time.monotonic()
        # Stopped first, so that it meets SIGKILL without having released the Lease, and never comes back.
        send("STOP", operator, leader)
        operator.kubectl("delete", "pod", leader, "--grace-period=1", "--wait=false")
        scale(app, pods + 2)
        seconds = time.monotonic() - began
        assert holder(operator) == standby
        scale(app, pods + 3)
    print(f"killed: scaled again after {seconds:.1f} s")
    assert seconds < TAKEOVER_SECONDS


def test_a_frozen_leader_is_replaced_and_undoes_nothing_when_it_wakes(app, operator):
    leader, standby = leader_and_standby(operator)
    with growing_only(app) as pods:
        ask_for(app, pods + 1)
        began = time.monotonic()
        send("STOP", operator, leader)
        try:
            scale(app, pods + 2)
            seconds = time.monotonic() - began
            log = operator.kubectl("logs", leader)
        finally:
            send("CONT", operator, leader)
        scale(app, pods + 3)

        def since_waking():
            return operator.kubectl("logs", leader).removeprefix(log)

        eventually(lambda: f"standing by: {standby}" in since_waking())
    print(f"frozen: scaled again after {seconds:.1f} s")
    assert seconds < TAKEOVER_SECONDS
    assert "Pool default" not in since_waking()
    assert (leads(operator, leader), leads(operator, standby)) == (False, True)
    assert (operator_page(operator, "healthz", leader), restarts(operator, leader)) == ("ok", 0)


def test_a_leader_that_crashes_takes_its_own_lease_again(operator):
    leader, _ = leader_and_standby(operator)
    began = time.monotonic()
    with suppress(CommandError):  # The shell may die with its container.
        send("KILL", operator, leader)
    eventually(lambda: leads(operator, leader) and restarts(operator, leader) == 1, timeout=WRITE_SECONDS)
    print(f"crashed: led again after {time.monotonic() - began:.1f} s")


def test_a_leader_that_is_deleted_hands_over_without_waiting_for_the_lease(operator):
    leader, standby = leader_and_standby(operator)
    began = time.monotonic()
    operator.kubectl("delete", "pod", leader, "--wait=false")
    eventually(lambda: leads(operator, standby), timeout=WRITE_SECONDS / 2)
    print(f"deleted: the other led after {time.monotonic() - began:.1f} s")


def test_a_rollback_starts_the_first_releases_operator_only_once_both_have_gone(operator, first_release):
    def only_the_old_runs():
        kinds = set(map(takes_lease, running(operator)))
        assert kinds != {True, False}
        return kinds == {False}

    operator.helm("rollback", "rq-delayed", str(first_release))
    eventually(only_the_old_runs)
