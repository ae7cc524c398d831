"""The operator can't go deaf. This file is the last to run, because it restarts the API server."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import manual
from support.cluster import (
    OPERATOR,
    CommandError,
    becomes,
    delayed_queue,
    eventually,
    operator_page,
    run,
    setting,
    temporary_namespace,
    without_pods,
)

pytestmark = pytest.mark.exclusive

DEPLOYMENT = f"deployment/{OPERATOR}"
KUBECONFIG = {
    "current-context": "proxy",
    # Nothing listens at the server's address, so our calls and kopf's must both follow proxy-url.
    "clusters": [
        {"name": "proxy", "cluster": {"server": "http://127.0.0.1:1", "proxy-url": "http://127.0.0.1:8001"}}
    ],
    "users": [{"name": "proxy", "user": {"token": "unused"}}],
    "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
}
numbers = itertools.count()


@pytest.fixture(scope="module")
def app():
    with temporary_namespace() as namespace:
        yield namespace


def new_resource(namespace):
    """Only a watch tells the operator of a new resource."""
    name = f"new-{next(numbers)}"
    namespace.apply(delayed_queue(name, **without_pods()))
    return name


def wait_until_served(namespace, name):
    eventually(lambda: namespace.get("dq", name)["status"]["observedGeneration"] == 1)


def restarts(operator):
    [pod] = operator.list("pods")
    return sum(container["restartCount"] for container in pod["status"]["containerStatuses"])


class TestThroughAProxy:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def proxy(cls, operator):
        config = {"metadata": {"name": "proxy"}, "data": {"config": json.dumps(KUBECONFIG)}}
        operator.apply({"apiVersion": "v1", "kind": "ConfigMap", **config})
        proxy = {
            "name": "proxy",
            "image": setting("APP_IMAGE"),
            "command": ["python", "fault_proxy.py"],
            "restartPolicy": "Always",
            "startupProbe": {
                "exec": {"command": ["bash", "-c", ": </dev/tcp/127.0.0.1/8001"]},
                "periodSeconds": 1,
                "failureThreshold": 60,
            },
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
        redirected = {
            "name": "operator",
            "env": [{"name": "KUBECONFIG", "value": "/kube/config"}, {"name": "KUBERNETES_SERVICE_HOST"}],
            "volumeMounts": [{"name": "proxy", "mountPath": "/kube"}],
        }
        volume = {"name": "proxy", "configMap": {"name": "proxy"}}
        pod = {"initContainers": [proxy], "containers": [redirected], "volumes": [volume]}
        operator.kubectl("patch", DEPLOYMENT, "-p", json.dumps({"spec": {"template": {"spec": pod}}}))
        operator.wait_rolled_out(OPERATOR)
        yield
        operator.kubectl("rollout", "undo", DEPLOYMENT)
        operator.wait_rolled_out(OPERATOR)

    def set_fault(self, operator, fault):
        operator.kubectl("exec", DEPLOYMENT, "-c", "proxy", "--", "sh", "-c", f"echo {fault} >/tmp/fault")

    def hits(self, operator, fault):
        """How often the watch on DelayedQueues has met the fault."""
        lines = operator.kubectl("logs", DEPLOYMENT, "-c", "proxy").splitlines()
        return sum(line.startswith(f"{fault} ") and "/delayedqueues?watch" in line for line in lines)

    @pytest.mark.parametrize(
        ("fault", "seen", "times"), [("401", "401", 2), ("429", "429", 2), ("stall", "stalled", 1)]
    )
    def test_it_hears_again_without_a_restart(self, app, operator, fault, seen, times):
        self.set_fault(operator, fault)
        name = new_resource(app)
        eventually(lambda: self.hits(operator, seen) >= times)
        assert app.get("dq", name)["status"]["observedGeneration"] == -1
        self.set_fault(operator, "none")
        wait_until_served(app, name)
        assert restarts(operator) == 0

    def test_a_leader_that_cannot_renew_steps_down_and_leads_again_without_a_restart(self, app, operator):
        def leads():
            return "rq_delayed_operator_leader 1.0" in operator_page(operator, "metrics")

        eventually(leads)
        self.set_fault(operator, "no-lease")
        eventually(lambda: not leads())
        name = new_resource(app)
        assert operator_page(operator, "healthz") == "ok"
        assert app.get("dq", name)["status"]["observedGeneration"] == -1
        self.set_fault(operator, "none")
        wait_until_served(app, name)
        assert restarts(operator) == 0

    def test_liveness_fails_once_an_error_has_ended_a_watch(self, app, operator):
        def fails():
            try:
                operator_page(operator, "healthz")
            except CommandError as error:
                return "ServiceUnavailable" in str(error)

        becomes(lambda: operator_page(operator, "healthz"), "ok")
        with ThreadPoolExecutor() as threads:
            # It looks from the start, because the operator ends a few seconds later.
            failure = threads.submit(eventually, fails)
            self.set_fault(operator, "404")
            new_resource(app)
            eventually(lambda: self.hits(operator, "404"))
            self.set_fault(operator, "none")
            failure.result()
        eventually(lambda: restarts(operator))
        # It ended by itself, sooner than the kubelet would act.
        [pod] = operator.list("pods")
        its_own = (
            e for e in operator.list("events") if e["involvedObject"].get("uid") == pod["metadata"]["uid"]
        )
        assert "Killing" not in {event["reason"] for event in its_own}


def test_it_hears_again_after_the_api_server_restarts(app, operator):
    def server_started():
        app.kubectl("get", "--raw", "/readyz")
        metrics = app.kubectl("get", "--raw", "/metrics").splitlines()
        return next(line for line in metrics if line.startswith("process_start_time_seconds"))

    wait_until_served(app, new_resource(app))
    before = server_started()
    run(str(manual.ROOT / "hack" / "cluster"), "restart-api")
    eventually(lambda: server_started() != before)
    wait_until_served(app, eventually(lambda: new_resource(app)))
    assert restarts(operator) == 0
