"""`spec.console`: the web page for queues, errors and workers."""

from pydantic import Field

from rq_delayed_operator.spec.base import Model, PodTemplate, Resources, rules

_URL = "^https?://[-A-Za-z0-9._]+(:[0-9]{1,5})?(/[-A-Za-z0-9._~]+)*/?$"
_URL_RULES = {
    f"self.matches('{_URL}')": "publicURL must be like https://ops.example.com/shop, with no user or query"
}


class Console(Model):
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
    resources: Resources = Resources(requests={"cpu": "20m", "memory": "96Mi"})
    """The console container's CPU and memory."""
    pod_template: PodTemplate = Field(default={})
    """Merged over the console's pod, lists by name. The container is named console."""
