"""Reads what the cluster tests poll most: starting a kubectl for each look would starve their pods."""

from functools import cache

import urllib3

PATHS = {
    "dq": "apis/rq-delayed.io/v1alpha1/namespaces/{}/delayedqueues",
    "delayedqueue": "apis/rq-delayed.io/v1alpha1/namespaces/{}/delayedqueues",
    "deployment": "apis/apps/v1/namespaces/{}/deployments",
    "deployments": "apis/apps/v1/namespaces/{}/deployments",
    "events": "api/v1/namespaces/{}/events",
    "pods": "api/v1/namespaces/{}/pods",
}


@cache
def _connection(kubeconfig):
    from kubernetes import client, config  # slow, and most tests that import this have no cluster

    settings = client.Configuration()
    config.load_kube_config(kubeconfig, client_configuration=settings)
    files = {"ca_certs": settings.ssl_ca_cert, "cert_file": settings.cert_file, "key_file": settings.key_file}
    return urllib3.PoolManager(timeout=30, **files), settings.host


def read(kubeconfig, namespace, kind, name="", **query):
    """None if there is no such object."""
    pool, host = _connection(kubeconfig)
    answer = pool.request("GET", f"{host}/{PATHS[kind].format(namespace)}/{name}".rstrip("/"), fields=query)
    assert answer.status in (200, 404), answer.data
    return answer.json() if answer.status == 200 else None
