"""`spec.schedules`: a recurring job. The timer, which fires it, checks its cron text and its zone."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, WithJsonSchema

from rq_delayed_operator.spec.base import Model, OpenObject, rules

AnyValue = Annotated[Any, WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True, "nullable": True})]
Duration = Annotated[int | str, WithJsonSchema({"x-kubernetes-int-or-string": True})]

_RULES = {
    "has(self.cron) != has(self.every)": "give either cron or every",
    "has(self.cron) || !has(self.timeZone) || self.timeZone in ['UTC', 'utc']": (
        "timeZone has no effect on every: use cron"
    ),
    "!has(self.timeoutSeconds) || self.timeoutSeconds != 0": "timeoutSeconds must not be 0: -1 is no timeout",
}


class Schedule(Model):
    model_config = ConfigDict(json_schema_extra=rules(_RULES))

    name: str = Field(max_length=63, pattern=r"^[A-Za-z0-9][-A-Za-z0-9_]*$")
    """The schedule's name, with which the id of each run starts."""
    cron: str | None = None
    """When it runs: five fields, such as "30 2 * * MON", or a name such as "@daily"."""
    every: Duration | None = None
    """In place of cron: a duration such as 90s or 1h30m, counted from the Unix epoch."""
    time_zone: str | None = Field(default=None, max_length=64)
    """The zone of cron, such as Europe/Berlin. UTC if omitted."""
    func: str = Field(max_length=512, pattern=r"^[^\s.:/]+(\.[^\s.:/]+)+$")
    """The dotted path of the job's function."""
    args: list[AnyValue] = Field(default=[])
    """The function's positional arguments."""
    kwargs: OpenObject = Field(default={})
    """The function's keyword arguments."""
    queue: str = Field(default="default", min_length=1, max_length=128)
    """The queue of each run. A pool must serve it."""
    timeout_seconds: int | None = Field(default=None, ge=-1, le=2**31 - 1)
    """How long a run may take; -1 is for ever. 180 if omitted, as in RQ."""
    concurrency_policy: Literal["Allow", "Forbid"] = "Allow"
    """Forbid skips a run while the last one is unfinished."""
    starting_deadline_seconds: int = Field(default=3600, ge=0, le=2**31 - 1)
    """After an outage, the latest missed run fires if it is no older than this."""
    suspend: bool = False
    """True fires nothing. Runs missed meanwhile are not made up."""
