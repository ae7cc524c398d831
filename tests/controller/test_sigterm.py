"""The hook that holds back an early SIGTERM, and what it means to be PID 1."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from rq_delayed_operator import manifests
from support.chart import of_kind
from support.controller import PLATFORM, name_of, resource
from support.servers import free_port
from support.waiting import wait_for

# It has no handler for SIGTERM until it reads a line.
STARTING = "import signal; input(); {}; print(flush=True); input()"
CATCH = "signal.signal(signal.SIGTERM, print)"
BLOCK = "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])"

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="pods run on Linux")


def pods(**spec):
    made = manifests.children(resource(console={}, **spec), PLATFORM)
    return {name_of(each): each["spec"]["template"]["spec"] for each in made if "template" in each["spec"]}


def worker(**pod):
    return pods(podTemplate={"spec": pod})["shop-worker-default"]


def with_hook(hook):
    return worker(containers=[{"name": "worker", "lifecycle": {"preStop": hook}}])


def hook_of(pod):
    return pod["containers"][0].get("lifecycle", {}).get("preStop")


def test_no_pod_shares_its_processes_unasked_and_each_has_a_hook():
    made = pods()
    assert {name: pod.get("shareProcessNamespace") for name, pod in made.items()} == dict.fromkeys(made)
    hooks = [hook_of(made[f"shop-{name}"]) for name in ("worker-default", "timer", "console")]
    others = [worker(containers=[{"name": "proxy"}]), worker(shareProcessNamespace=False)]
    assert all(hook == hooks[0] and hook["exec"] for hook in [*hooks, *map(hook_of, others)])


@pytest.mark.parametrize("field", ["shareProcessNamespace", "hostPID"])
def test_a_container_that_is_not_pid_1_needs_no_hook_and_so_no_shell(field):
    pod = worker(**{field: True})
    assert (pod[field], hook_of(pod)) == (True, None)


@pytest.mark.parametrize(
    "hook", [{"sleep": {"seconds": 1}}, {"httpGet": {"port": 1}}, {"exec": {"command": ["/bye"]}}]
)
def test_a_pod_whose_own_hook_is_no_shell_command_shares_its_processes_if_it_has_no_sidecar(hook):
    pod = with_hook(hook)
    assert (hook_of(pod), pod.get("shareProcessNamespace")) == (hook, True)
    ours = {"name": "worker", "lifecycle": {"preStop": hook}}
    others = [
        worker(containers=[ours, {"name": "proxy"}]),
        worker(containers=[ours], initContainers=[{"name": "proxy", "restartPolicy": "Always"}]),
        worker(containers=[ours], shareProcessNamespace=False),
    ]
    assert not any(each.get("shareProcessNamespace") for each in others)


def test_a_malformed_hook_is_left_for_the_api_server_to_name():
    assert hook_of(with_hook("malformed")) == "malformed"


@contextmanager
def running(*command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield process
        finally:
            process.kill()


def exit_code_once_sigterm_is_heard(pod, tmp_path, listen=CATCH):
    """Runs the hook against a process of ours in place of PID 1. Fails unless it waits for that."""
    naps, sleep = tmp_path / "naps", tmp_path / "sleep"
    sleep.write_text(f'#!/bin/sh\necho >>{naps}\nPATH="{os.environ["PATH"]}" exec sleep "$@"\n')
    sleep.chmod(0o755)
    with running(sys.executable, "-c", STARTING.format(listen)) as first:
        words = [each.replace("/proc/1/", f"/proc/{first.pid}/") for each in hook_of(pod)["exec"]["command"]]
        with running("env", f"PATH={tmp_path}:{os.environ['PATH']}", *words) as hook:
            wait_for(lambda: naps.exists() and naps.stat().st_size > 1)
            first.stdin.write(b"\n")
            return hook.wait(30)


@on_linux
@pytest.mark.parametrize("listen", [CATCH, BLOCK], ids=["caught", "blocked"])
def test_the_hook_ends_once_sigterm_would_be_heard(tmp_path, listen):
    assert exit_code_once_sigterm_is_heard(worker(), tmp_path, listen) == 0


@on_linux
def test_a_users_shell_hook_runs_first_and_keeps_its_exit_code(tmp_path):
    theirs = ["/bin/sh", "-c", 'echo "$1" >"$0"; exit 3', str(tmp_path / "said"), "a $b"]
    assert exit_code_once_sigterm_is_heard(with_hook({"exec": {"command": theirs}}), tmp_path) == 3
    assert (tmp_path / "said").read_text() == "a $b\n"


@on_linux
@pytest.mark.slow
def test_the_operators_own_pod_has_such_a_hook_too(tmp_path):
    [deployment] = of_kind("Deployment")
    pod = deployment["spec"]["template"]["spec"]
    assert "shareProcessNamespace" not in pod
    assert exit_code_once_sigterm_is_heard(pod, tmp_path) == 0


def test_a_console_that_gets_sigterm_as_soon_as_the_hook_lets_it_stops_cleanly(rig):
    pending = f"import signal; {BLOCK}; signal.raise_signal(signal.SIGTERM)"
    code = f"{pending}; from rq_delayed.__main__ import main; main()"
    assert rig.python("-c", code, "console", "--port", free_port()).exit_code() == 0


@on_linux
def test_a_worker_reaps_what_a_job_leaves_behind_whoever_is_pid_1(rig, queue):
    process = rig.worker()
    job = queue.enqueue("subprocess.check_output", "sleep 60 >/dev/null 2>&1 & echo $!", shell=True)
    rig.wait_status("finished", job)
    orphan = int(job.return_value())
    family = process.family()
    os.kill(orphan, signal.SIGKILL)
    assert orphan in family
    wait_for(lambda: orphan not in process.family())
