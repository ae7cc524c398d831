"""`spec.console`: the web page for queues, errors and workers."""

from typing import Annotated

from pydantic import ConfigDict, Field

from rq_delayed_operator.spec.base import Model, PodTemplate, Resources, rules

_URL = "^https?://[-A-Za-z0-9._]+(:[0-9]{1,5})?(/[-A-Za-z0-9._~]+)*/?$"
_URL_RULES = {
    f"self.matches('{_URL}')": "publicURL must be like https://ops.example.com/shop, with no user or query"
}
_PROXY_RULES = {
    "!has(self.userHeader) || (has(self.trustedProxies) && size(self.trustedProxies) > 0)": (
        "userHeader needs trustedProxies, the addresses of the proxy that sets it"
    )
}
_Network = Annotated[str, Field(max_length=50, pattern=r"^[0-9A-Fa-f.:]+(/[1-9][0-9]{0,2})?$")]


class Console(Model):
    model_config = ConfigDict(json_schema_extra=rules(_PROXY_RULES))

    enabled: bool = True
    """With `false`, the console's Deployment, Service and token are removed, and you keep these settings."""
    read_only: bool = False
    """With `true`, the console refuses every change, such as requeueing or deleting a job."""
    hide_arguments: bool = False
    """With `true`, the console shows no job's arguments."""
    public_url: str | None = Field(
        default=None, alias="publicURL", max_length=512, json_schema_extra=rules(_URL_RULES)
    )
    """The address at which browsers reach the console through your own Ingress or proxy, such as
    `https://ops.example.com/shop`."""
    user_header: str | None = Field(default=None, max_length=100, pattern="^[A-Za-z][-A-Za-z0-9]*$")
    """The header in which your sign-in proxy sends the user's name, such as `X-Forwarded-User`, so that
    the console can record who made each change. It needs `trustedProxies`."""
    trusted_proxies: list[_Network] = Field(default=[], max_length=100)
    """The addresses or networks of that proxy, such as `10.0.3.0/24`. `userHeader` is believed only from
    these."""
    resources: Resources = Resources(requests={"cpu": "20m", "memory": "96Mi"})
    """The console container's CPU and memory. A change to many jobs needs about 50 bytes more for each
    job."""
    pod_template: PodTemplate = Field(default={})
    """Changes to the console's pod, whose container is named `console`. Mount here any file that a
    variable or the Redis URL names, except that of `redis.caSecretRef`. Any edit of the console's
    settings, and an upgrade of the operator, replaces the pod, which stops a change to many jobs halfway."""
