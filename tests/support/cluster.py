"""kubectl and helm for the cluster tests, which know a cluster only by KUBECONFIG and four image names."""

import json
import os
import secrets
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from support import api
from support.waiting import wait_for

CHART = Path(__file__).parents[2] / "charts" / "rq-delayed"
OPERATOR_NAMESPACE = "rq-delayed-system"
OPERATOR = "rq-delayed-operator"
WORKERS = "app.kubernetes.io/component=worker"
PATIENCE = 180
"""Seconds for any one wait. Only a failure spends them, so they suit a slow and busy machine."""
TIMEOUT = f"--timeout={PATIENCE}s"


class CommandError(Exception):
    """A command exited with an error. The message holds what it printed."""


def setting(name):
    """KUBECONFIG, OPERATOR_IMAGE, APP_IMAGE, RELEASE_IMAGE or REDIS_IMAGE."""
    if not os.environ.get(name):
        raise LookupError(f"{name} is not set: run the cluster tests with `make test-cluster`")
    return os.environ[name]


def run(*command, stdin=None):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise CommandError(f"{' '.join(command)}\n{done.stdout}{done.stderr}")
    return done.stdout


def package_chart(folder):
    run(str(CHART.parents[1] / "hack" / "dist"), str(folder), "chart")
    [packaged] = Path(folder).glob("*.tgz")
    return packaged


def delayed_queue(name="app", **spec):
    """A DelayedQueue that runs the image of tests/cluster/app."""
    return {
        "apiVersion": "rq-delayed.io/v1alpha1",
        "kind": "DelayedQueue",
        "metadata": {"name": name},
        "spec": {"image": setting("APP_IMAGE"), **spec},
    }


def without_pods():
    """A spec none of whose pods ever runs."""
    nowhere = {"spec": {"nodeSelector": {"example.com/nowhere": "true"}}}
    return {
        "redis": {"url": "redis://127.0.0.1:1"},
        "podTemplate": nowhere,
        "timer": {"podTemplate": nowhere},
    }


def condition(resource, kind):
    conditions = resource.get("status", {}).get("conditions", [])
    return next((entry for entry in conditions if entry["type"] == kind), {})


def is_ready(resource):
    return condition(resource, "Ready").get("status") == "True"


def is_serving(pod):
    return is_ready(pod) and "deletionTimestamp" not in pod["metadata"]


@dataclass(frozen=True)
class Namespace:
    name: str

    def create(self):
        """Create it, refusing every pod that breaks the `restricted` Pod Security level."""
        metadata = {"name": self.name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        return self

    def delete(self):
        self.kubectl("delete", "namespace", self.name, "--wait=false", "--ignore-not-found")
        # Pods that drain a long job would hold CPU and memory that the next test needs.
        self.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false")

    def kubectl(self, *args, stdin=None):
        return run("kubectl", "--kubeconfig", setting("KUBECONFIG"), "-n", self.name, *args, stdin=stdin)

    def helm(self, *args):
        return run("helm", "--kubeconfig", setting("KUBECONFIG"), "-n", self.name, *args)

    def install_chart(self, *args, chart=None, image=None):
        """By default today's chart, packaged as for a release."""
        repository, tag = (image or setting("OPERATOR_IMAGE")).rsplit(":", 1)
        values = f"image.repository={repository},image.tag={tag},redis.image={setting('REDIS_IMAGE')}"
        flags = ["--install", "--set-string", values, "--wait", TIMEOUT]
        with tempfile.TemporaryDirectory() as folder:
            self.helm("upgrade", "rq-delayed", str(chart or package_chart(folder)), *flags, *args)
        self.wait_rolled_out(OPERATOR)

    def apply(self, resource):
        self.kubectl("apply", "-f", "-", stdin=json.dumps(resource))

    def get(self, kind, name):
        """The object, or None if there is none."""
        if kind in api.PATHS:
            return api.read(setting("KUBECONFIG"), self.name, kind, name)
        return json.loads(self.kubectl("get", kind, name, "--ignore-not-found", "-o", "json") or "null")

    def list(self, kind, selector=""):
        if kind in api.PATHS:
            return api.read(setting("KUBECONFIG"), self.name, kind, labelSelector=selector)["items"]
        return json.loads(self.kubectl("get", kind, "--selector", selector, "-o", "json"))["items"]

    def pods(self, component, name="app"):
        """A DelayedQueue's timer, worker or redis pods, without those that are terminating."""
        pods = self.list("pods", f"rq-delayed.io/name={name},app.kubernetes.io/component={component}")
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def pool(self, pool="default"):
        """The name of a pool's Deployment, once it has just one."""

        def only_one():
            found = self.list("deployments", f"rq-delayed.io/name=app,rq-delayed.io/pool={pool}")
            return len(found) == 1 and found[0]["metadata"]["name"]

        return eventually(only_one)

    def evict(self, pod, query=""):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"/api/v1/namespaces/{self.name}/pods/{pod}/eviction?{query}"
        self.kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(eviction))

    def _updated_pods(self, name):
        """How many pods a Deployment wants, and those that it has, with any that terminate.

        It has none, for this purpose, until each of its live pods is of its latest template.
        """
        if not (deployment := self.get("deployment", name)):
            return 1, []
        spec, status = deployment["spec"], deployment["status"]
        is_seen = status.get("observedGeneration") == deployment["metadata"]["generation"]
        is_updated = is_seen and status.get("updatedReplicas") == status.get("replicas")
        selector = ",".join(map("=".join, spec["selector"]["matchLabels"].items()))
        return spec["replicas"], self.list("pods", selector) if is_updated else []

    def wait_rolled_out(self, deployment):
        """Returns its pods, once all are ready. Unlike `kubectl rollout status`, it sees the old ones off."""

        def rolled_out():
            wanted, pods = self._updated_pods(deployment)
            return len(pods) == wanted and all(map(is_serving, pods)) and pods

        return eventually(rolled_out)

    def timer_pod(self, name="app"):
        """One that will stay. For `exec deployment/...`, kubectl may pick one that a rollout is ending."""
        pod = eventually(lambda: next(filter(is_serving, self._updated_pods(f"{name}-timer")[1]), None))
        return pod["metadata"]["name"]

    def wait_ready(self, name="app", timeout=PATIENCE):
        """Wait until a DelayedQueue is Ready with its latest spec, and return it.

        Old pods may still be draining, and the rest of the status may be from an old timer's report.
        """

        def ready():
            resource = self.get("delayedqueue", name)
            current = (
                resource.get("status", {}).get("observedGeneration") == resource["metadata"]["generation"]
            )
            return current and is_ready(resource) and resource

        return eventually(ready, timeout)

    def wait_reason(self, reason, type_="Ready", name="app"):
        """Wait until a condition has this reason for the latest spec, and return its message."""

        def message():
            resource = self.get("delayedqueue", name)
            found = condition(resource, type_)
            current = found.get("observedGeneration") == resource["metadata"]["generation"]
            return current and found["reason"] == reason and found["message"]

        return eventually(message)

    def wait_saying(self, words, type_="Ready", name="app"):
        """Wait until a condition's message has these words, and return the condition."""

        def saying():
            found = condition(self.get("delayedqueue", name), type_)
            return words in found["message"] and found

        return eventually(saying)

    def told(self, reason, name="app"):
        """The messages of a DelayedQueue's Events, oldest first."""
        selector = f"involvedObject.kind=DelayedQueue,involvedObject.name={name},reason={reason}"
        events = api.read(setting("KUBECONFIG"), self.name, "events", fieldSelector=selector)
        return [event["message"] for event in events["items"]]

    def refusal(self, *args, stdin=None):
        """What a kubectl command says if it fails, or else None."""
        try:
            self.kubectl(*args, stdin=stdin)
        except CommandError as error:
            return str(error)
        return None

    def deploy(self, name="app", **spec):
        self.apply(delayed_queue(name, **spec))
        return self.wait_ready(name)

    def in_timer(self, *command, name="app", stdin=""):
        """Run a command in a DelayedQueue's timer pod, where RQ_REDIS_URL is set. Returns what it printed."""
        return self.kubectl("exec", "-i", self.timer_pod(name), "-c", "timer", "--", *command, stdin=stdin)

    def python(self, code, name="app"):
        return self.in_timer("python", "-", name=name, stdin=code)

    def call(self, function, *args, name="app", **kwargs):
        """Call a function of tests/cluster/app/jobs.py in the timer pod, and return its result."""
        code = f"import json, jobs; print(json.dumps(jobs.{function}(*{args!r}, **{kwargs!r})))"
        return json.loads(self.python(code, name))

    def describe(self):
        """What one wants to see after a failure: resources, pods, events and the end of each log."""
        commands = [
            ("get", "delayedqueues", "-o", "yaml"),
            ("get", "deployments,statefulsets,pods", "-o", "wide"),
            ("get", "events", "--sort-by=.lastTimestamp"),
        ]
        for pod in self.list("pods"):
            logs = ("logs", pod["metadata"]["name"], "--all-containers", "--tail=40")
            commands.append(logs)
            if any(status["restartCount"] for status in pod["status"].get("containerStatuses", [])):
                commands.append((*logs, "--previous"))
        return "\n".join(f"$ kubectl {' '.join(args)}\n{self._output_or_error(args)}" for args in commands)

    def _output_or_error(self, args):
        try:
            return self.kubectl(*args)
        except CommandError as error:
            return str(error)


@contextmanager
def temporary_namespace():
    namespace = Namespace(f"test-{secrets.token_hex(4)}").create()
    try:
        yield namespace
    except Exception as error:
        error.add_note(namespace.describe())
        raise
    finally:
        namespace.delete()


def operator_page(operator, path, pod=None):
    [pod] = [pod] if pod else [each["metadata"]["name"] for each in operator.list("pods")]
    proxy = f"/api/v1/namespaces/{operator.name}/pods/{pod}:8080/proxy"
    return operator.kubectl("get", "--raw", f"{proxy}/{path}")


def operator_metrics(operator, pod=None):
    """The samples of each metric, by the end of its name."""
    families = text_string_to_metric_families(operator_page(operator, "metrics", pod))
    return {each.name.removeprefix("rq_delayed_operator_"): each.samples for each in families}


def worker_names(namespace):
    return {pod["metadata"]["name"] for pod in namespace.pods("worker")}


def eventually(check, timeout=PATIENCE, interval=0.3):
    """`wait_for`, paced for checks that start a kubectl.

    A command that fails, or a field that is missing, means "not yet": on a cluster both come and go.
    """
    obstacle = None

    def attempt():
        nonlocal obstacle
        obstacle = None
        try:
            return check()
        except (CommandError, KeyError, IndexError) as error:
            obstacle = error

    try:
        return wait_for(attempt, timeout=timeout, interval=interval)
    except AssertionError as error:
        raise error from obstacle


def becomes(read, expected, **pace):
    """`assert read() == expected`, for what a cluster gets to in its own time."""
    last = "unread"

    def is_equal():
        nonlocal last
        return (last := read()) == expected

    try:
        eventually(is_equal, **pace)
    except AssertionError as error:
        error.add_note(f"expected {expected!r}\nlast saw {last!r}")
        raise
