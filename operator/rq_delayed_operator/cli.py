"""`rq-delayed operator`. This module imports without the [operator] extra, so that --help always works."""

import asyncio
import os
import re
import secrets
import socket
from importlib.metadata import version
from importlib.util import find_spec

import click


def _split_lease(_: click.Context, __: click.Parameter, text: str | None) -> tuple[str, str] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([a-z0-9-]+)/([a-z0-9.-]+)", text)):
        raise click.BadParameter(f"{text!r} is not NAMESPACE/NAME")
    return match[1], match[2]


@click.command()
@click.option(
    "--namespace",
    "namespaces",
    multiple=True,
    metavar="NAME",
    help="A namespace to watch. Repeat it for several. Without it, all are watched.",
)
@click.option(
    "--redis-image",
    default="redis:8.2",
    show_default=True,
    help="The image of each Redis that the operator runs for a DelayedQueue.",
)
@click.option(
    "--image",
    envvar="RQ_DELAYED_IMAGE",
    show_envvar=True,
    help="The image that this operator runs from. Consoles run from it too.",
)
@click.option(
    "--image-pull-policy",
    envvar="RQ_DELAYED_IMAGE_PULL_POLICY",
    show_envvar=True,
    type=click.Choice(["Always", "IfNotPresent", "Never"]),
    help="The pull policy with which consoles pull --image.",
)
@click.option(
    "--image-pull-secret",
    "image_pull_secrets",
    envvar="RQ_DELAYED_IMAGE_PULL_SECRETS",
    show_envvar=True,
    multiple=True,
    metavar="NAME",
    help="A Secret for pulling --image, which must exist in each console's namespace. You can repeat "
    "this flag.",
)
@click.option(
    "--security-profile",
    type=click.Choice(["Default", "OpenShift", "Strict"]),
    default="Default",
    show_default=True,
    help="The security settings of the pods that the operator makes. With OpenShift, no pod names a "
    "user or a group. Strict also makes the workers' root filesystem read-only.",
)
@click.option(
    "--lease",
    envvar="RQ_DELAYED_LEASE",
    show_envvar=True,
    metavar="NAMESPACE/NAME",
    callback=_split_lease,
    help="Act only while holding this Lease, and stand by otherwise. Without it, run only one operator.",
)
@click.option(
    "--lease-holder",
    envvar="RQ_DELAYED_LEASE_HOLDER",
    show_envvar=True,
    metavar="NAME",
    help="This operator's name in the Lease, which must differ from that of any other that runs. The "
    "default is random.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address on which --port listens.")
@click.option("--port", type=click.IntRange(1, 65535), help="Serve /healthz and /metrics on this port.")
@click.option("--verbose", is_flag=True, help="Log at the level DEBUG.")
@click.option("--log-json", is_flag=True, help="Log one JSON object a line.")
def operator(
    *,
    namespaces: tuple[str, ...],
    redis_image: str,
    image: str | None,
    image_pull_policy: str | None,
    image_pull_secrets: tuple[str, ...],
    security_profile: str,
    lease: tuple[str, str] | None,
    lease_holder: str | None,
    host: str,
    port: int | None,
    verbose: bool,
    log_json: bool,
) -> None:
    """Run the Kubernetes operator. The Helm chart does this for you."""
    if not (find_spec("kopf") and find_spec("kubernetes")):
        raise click.ClickException("the operator needs its extra: pip install 'rq-delayed[operator]'")

    from aiohttp import ClientError
    from kubernetes.aio.config import ConfigException

    from rq_delayed_operator import logs
    from rq_delayed_operator.control import api, main
    from rq_delayed_operator.control.leadership import Candidate
    from rq_delayed_operator.manifests.platform import SEARCH_PATHS, OwnImage, Platform, SecurityProfile

    logs.set_up(verbose=verbose, as_json=log_json)
    paths = tuple((name, os.environ.get(name, "")) for name in SEARCH_PATHS)
    own = (
        OwnImage(image, version("rq-delayed"), paths, image_pull_policy, image_pull_secrets)
        if image
        else None
    )
    platform = Platform(redis_image, SecurityProfile(security_profile), own_image=own)
    identity = lease_holder or f"{socket.gethostname()}-{secrets.token_hex(4)}"
    candidate = Candidate(*lease, identity) if lease else None
    try:
        asyncio.run(
            main.run(
                namespaces=sorted(set(namespaces)),
                platform=platform,
                host=host,
                port=port,
                candidate=candidate,
            )
        )
    except ConfigException as error:
        raise click.ClickException(f"found no kubeconfig and no service account: {error}") from None
    except (api.ApiError, ClientError, TimeoutError) as error:
        raise click.ClickException(f"can't list DelayedQueues (is the chart installed?): {error}") from None
