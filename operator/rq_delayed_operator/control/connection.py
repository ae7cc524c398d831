"""Finds the API server, and decides whether the way there leads through a proxy."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from kubernetes.aio import config
from kubernetes.aio.client import Configuration
from yarl import URL


async def configure() -> Configuration:
    # Left to itself the client follows HTTPS_PROXY, and understands no CIDR in NO_PROXY.
    configuration = Configuration(client_session_kwargs={"trust_env": False})
    try:  # In kopf's order, so that both talk to the same cluster.
        # A proxy that is injected into every pod is for the internet, so here none is used.
        config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
    except config.ConfigException:
        await config.load_kube_config(client_configuration=configuration)  # type: ignore[no-untyped-call]
        configuration.proxy = configuration.proxy or _proxy_from_environment(URL(configuration.host))
    return configuration


def _proxy_from_environment(server: URL) -> str | None:
    """By kubectl's rules: NO_PROXY may hold CIDRs, loopback is always direct, and ALL_PROXY is not read."""
    proxies: dict[str, str] = getproxies_environment()
    proxy, host = proxies.get(server.scheme), server.host or ""
    direct = ["127.0.0.0/8", "::1", *proxies.get("no", "").split(",")]
    if not proxy or host == "localhost" or any(_is_in(host, network.strip()) for network in direct):
        return None
    if proxy_bypass_environment(f"{host}:{server.port}", proxies):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_in(host: str, network: str) -> bool:
    with suppress(ValueError):  # Either may be a name.
        return ip_address(host) in ip_network(network, strict=False)
    return False
