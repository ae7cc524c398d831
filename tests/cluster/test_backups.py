"""Runs the commands of the guides to backups and to leaving the managed Redis, as they stand there."""

import json
import os
import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import manual
from support.cluster import (
    PATIENCE,
    becomes,
    delayed_queue,
    eventually,
    is_ready,
    run,
    setting,
    temporary_namespace,
)

PAGES = [manual.ROOT / "docs/how-to" / page for page in ("back-up.md", "leave-managed-redis.md")]
JOBS = 10_000
SPEC = {
    "timer": {"replicas": 1},
    "workers": [{"concurrency": 20, "terminationGracePeriodSeconds": 5, "autoscaling": {"maxReplicas": 1}}],
    "schedules": [
        {"name": "yearly", "cron": "@yearly", "func": "jobs.tick"},
        {"name": "often", "every": "1s", "func": "os.getpid"},
    ],
}


class Shell:
    """A user's, in a folder, with the namespace as kubectl's current one."""

    def __init__(self, namespace, folder):
        config = folder / f"{namespace.name}.kubeconfig"
        config.touch(0o600)
        config.write_text(namespace.kubectl("config", "view", "--flatten", "--minify"))
        run(
            "kubectl",
            "--kubeconfig",
            str(config),
            "config",
            "set-context",
            "--current",
            "--namespace",
            namespace.name,
        )
        self._env = os.environ | {"KUBECONFIG": str(config)}
        self._folder = folder

    def follow(self, words):
        """Runs the one block that has these words. Both pages may show it."""
        [block] = {block for block in manual.blocks("sh", PAGES) if words in block}
        done = subprocess.run(
            ["sh", "-c", block], env=self._env, cwd=self._folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr


def ledger(namespace, expression):
    return json.loads(namespace.in_timer("python", "ledger.py", expression, name="shop"))


def start_own_redis(namespace):
    password = secrets.token_hex(8)
    redis = {
        "name": "redis",
        "image": setting("REDIS_IMAGE"),
        "command": ["redis-server", "--requirepass", "$(REDIS_PASSWORD)", "--dir", "/tmp"],
        "env": [{"name": "REDIS_PASSWORD", "value": password}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    user = {"runAsNonRoot": True, "runAsUser": 999, "seccompProfile": {"type": "RuntimeDefault"}}
    for kind, name, body in [
        ("Secret", "cache", {"stringData": {"url": f"redis://:{password}@cache:6379/0"}}),
        ("Service", "cache", {"spec": {"selector": {"app": "cache"}, "ports": [{"port": 6379}]}}),
        ("Pod", "cache-0", {"spec": {"containers": [redis], "securityContext": user}}),
    ]:
        metadata = {"name": name, "labels": {"app": "cache"}}
        namespace.apply({"apiVersion": "v1", "kind": kind, "metadata": metadata, **body})


def test_every_job_outlives_its_namespace_and_then_a_move_to_another_redis(namespace, tmp_path):
    with temporary_namespace() as lost:
        lost.deploy("shop", **SPEC)
        ledger(lost, f"place(range({JOBS}), 86400)")
        schedules = eventually(lambda: ledger(lost, "schedules()['yearly']"))
        Shell(lost, tmp_path).follow("/rq-delayed/backup")
    start_own_redis(namespace)
    eventually(lambda: not lost.list("pods,persistentvolumeclaims"))

    shell = Shell(namespace, tmp_path)
    (tmp_path / "shop.yaml").write_text(json.dumps(delayed_queue("shop", **SPEC)))
    shell.follow("await-restore=true")
    assert f"Scheduled: {JOBS}," in shell.follow("/rq-delayed/restore")
    namespace.wait_ready("shop")
    assert ledger(namespace, "schedules()['yearly']") == schedules
    ledger(namespace, "hurry()")
    eventually(lambda: namespace.call("counts", name="shop")["waiting"] >= JOBS)
    assert ledger(namespace, "runs()") == [0, 0]
    shell.follow("-- rq resume")
    becomes(lambda: ledger(namespace, "runs()"), [JOBS, JOBS], timeout=2 * PATIENCE, interval=2)

    eventually(lambda: is_ready(namespace.get("pods", "cache-0")))
    in_cache = ("exec", "cache-0", "--", "sh", "-c", 'REDISCLI_AUTH=$REDIS_PASSWORD redis-cli "$@"', "sh")
    namespace.kubectl(*in_cache, "set", "theirs", "1")
    with pytest.raises(AssertionError, match="must be empty"):
        shell.follow("copy - --check")
    namespace.kubectl(*in_cache, "del", "theirs")
    shell.follow("copy - --check")
    with ThreadPoolExecutor() as threads:
        producer = threads.submit(ledger, namespace, f"produce({JOBS})")
        try:
            eventually(lambda: ledger(namespace, "runs()")[0] > JOBS)
            shell.follow("/rq-delayed/suspend")
            eventually(lambda: namespace.call("counts", name="shop")["waiting"])
        finally:
            ledger(namespace, "STOP.touch()")
    acknowledged = producer.result()
    shell.follow("rq-delayed copy -\n")
    own = {"urlSecretRef": {"name": "cache", "key": "url"}}
    (tmp_path / "shop.yaml").write_text(json.dumps(delayed_queue("shop", **SPEC, redis=own)))
    shell.follow("--cascade=foreground")
    assert namespace.list("statefulsets") == []
    assert ledger(namespace, "runs()")[0] < acknowledged
    shell.follow("-- rq resume")

    ledger(namespace, "hurry()")
    becomes(lambda: ledger(namespace, "runs()"), [acknowledged, acknowledged])
    assert ledger(namespace, "schedules()['yearly']") == schedules
