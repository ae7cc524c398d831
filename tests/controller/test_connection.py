"""Which proxy an operator with a kubeconfig uses. Only the cluster tests connect through one."""

import asyncio
import json
import os

import pytest
from kubernetes.aio.config import kube_config

from rq_delayed_operator.control.connection import configure

PROXY = "http://127.0.0.1:1"


@pytest.fixture
def proxy_for(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("KUBERNETES_"):
            monkeypatch.delenv(name)

    def choose(cluster, env):
        config = {
            "current-context": "it",
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": {"token": "unused"}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        # The package reads KUBECONFIG when it is imported.
        monkeypatch.setattr(kube_config, "KUBE_CONFIG_DEFAULT_LOCATION", str(tmp_path / "config"))
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        return asyncio.run(configure()).proxy

    return choose


@pytest.mark.parametrize(
    ("server", "env"),
    [
        ("https://192.0.2.1", {"HTTPS_PROXY": PROXY}),
        ("https://192.0.2.1", {"https_proxy": "127.0.0.1:1", "no_proxy": "198.51.100.0/24,.invalid,::/0"}),
        ("http://api.invalid", {"HTTP_PROXY": PROXY, "NO_PROXY": "192.0.2.0/24"}),
    ],
)
def test_a_server_that_needs_the_environments_proxy_gets_it(proxy_for, server, env):
    assert proxy_for({"server": server}, env) == PROXY


@pytest.mark.parametrize(
    ("server", "env"),
    [
        ("https://192.0.2.1:6443", {"HTTPS_PROXY": PROXY, "NO_PROXY": ".svc, 192.0.2.0/24"}),
        ("https://[2001:db8::1]", {"https_proxy": PROXY, "no_proxy": "2001:db8::/32"}),
        ("https://api.invalid:6443", {"HTTPS_PROXY": PROXY, "NO_PROXY": ".invalid"}),
        ("https://api.invalid", {"HTTPS_PROXY": PROXY, "NO_PROXY": "*"}),
        ("https://api.invalid", {"HTTP_PROXY": PROXY, "ALL_PROXY": PROXY}),
        ("https://127.0.0.1:6443", {"HTTPS_PROXY": PROXY}),
        ("https://localhost:6443", {"HTTPS_PROXY": PROXY}),
    ],
)
def test_any_other_is_reached_directly(proxy_for, server, env):
    assert proxy_for({"server": server}, env) is None


def test_the_kubeconfigs_own_proxy_comes_before_the_environment(proxy_for):
    cluster = {"server": "https://api.invalid", "proxy-url": PROXY}
    assert proxy_for(cluster, {"HTTPS_PROXY": "http://127.0.0.1:2", "NO_PROXY": "*"}) == PROXY
