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
    """False removes the console and its token, and keeps these settings."""
    read_only: bool = False
    """Refuse every change, such as a requeue or a delete."""
    hide_arguments: bool = False
    """Show no job's arguments."""
    public_url: str | None = Field(
        default=None, alias="publicURL", max_length=512, json_schema_extra=rules(_URL_RULES)
    )
    """Where browsers reach it through a proxy, such as https://ops.example.com/shop."""
    user_header: str | None = Field(default=None, max_length=100, pattern="^[A-Za-z][-A-Za-z0-9]*$")
    """The header in which a sign-in proxy sends the user's name, such as X-Forwarded-User."""
    trusted_proxies: list[_Network] = Field(default=[], max_length=100)
    """The addresses or networks from which userHeader is believed, such as 10.0.3.0/24."""
    resources: Resources = Resources(requests={"cpu": "20m", "memory": "96Mi"})
    """The console container's CPU and memory."""
    pod_template: PodTemplate = Field(default={})
    """Merged over the console's pod, lists by name. The container is named console."""
