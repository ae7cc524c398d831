"""One entry of `spec.schedules`. The CRD's schema, and the timer's keys, defaults and checks, come from here.

To add an option, add a field whose default is None, and use it in the timer. Unless it is set, it is then
neither in the JSON, where an older timer would refuse it, nor in a digest, which would lose the cursor.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

from rq_delayed_protocol.records import Limit, Record

MAX_SCHEDULES = 100
MAX_JSON_BYTES = 100_000
"""For all together. They reach a pod in one variable, which Linux limits to 128 KiB."""
OWN_META_KEYS = ("schedule", "due")
"""What the timer puts in each run's `meta`."""

_MOST_SECONDS = 2**31 - 1
_MOST_RETRIES = 1000
_DOTTED_PATH = r"^[^\s.:/]+(\.[^\s.:/]+)+$"


@dataclass(frozen=True)
class Expected:
    """In `Annotated`: ends the timer's message "<key> must be ..."."""

    text: str


@dataclass(frozen=True, eq=False)
class SchemaAs:
    """In `Annotated`: a value's schema in the CRD, where Kubernetes has its own words for it."""

    schema: dict[str, Any]

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        return dict(self.schema)


_AnyValue = Annotated[Any, SchemaAs({"x-kubernetes-preserve-unknown-fields": True, "nullable": True})]
_OpenObject = Annotated[
    dict[str, Any], SchemaAs({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
]
_Duration = Annotated[int | str, SchemaAs({"x-kubernetes-int-or-string": True})]
_Callback = Annotated[
    str, Limit(max_length=512, pattern=_DOTTED_PATH), Expected("a dotted path, such as shop.jobs.alert")
]


@dataclass(frozen=True, kw_only=True)
class RetrySpec(Record):
    __pydantic_config__: ClassVar[Any] = Record.__pydantic_config__ | {"use_attribute_docstrings": True}

    max: Annotated[
        int,
        Limit(ge=1, le=_MOST_RETRIES),
        Expected(f"a whole number from 1 to {_MOST_RETRIES}, without quotes"),
    ]
    """How many times a run that fails is tried again."""
    interval_seconds: (
        Annotated[
            list[Annotated[int, Limit(ge=0, le=_MOST_SECONDS)]],
            Limit(min_length=1, max_length=_MOST_RETRIES),
            Expected("a list of whole seconds, each at least 0, such as [60] or [60, 600]"),
        ]
        | None
    ) = None
    """The wait before each retry, as a list with up to `max` entries. If it has fewer, the first is
    repeated, as in RQ: `[60, 600]` with `max: 3` waits 60, 60 and 600 seconds. Without it, a run is
    retried at once."""


@dataclass(frozen=True, kw_only=True)
class ScheduleSpec(Record):
    __pydantic_config__: ClassVar[Any] = Record.__pydantic_config__ | {"use_attribute_docstrings": True}

    name: Annotated[
        str,
        Limit(max_length=63, pattern=r"^[A-Za-z0-9][-A-Za-z0-9_]*$"),
        Expected("up to 63 letters, digits, - and _"),
    ]
    """The schedule's name, in letters, digits, `-` and `_`. The id of each run starts with it. Renaming a
    schedule makes a new one."""
    cron: str | None = None
    """When the schedule fires, as five cron fields such as `"30 2 * * MON"`, or as a name such as
    `"@daily"`. Give either this or `every`."""
    every: _Duration | None = None
    """The time between runs, such as `90s` or `1h30m`, and at least a second. It counts from the Unix
    epoch, so it never drifts, and `1h` fires on the hour."""
    time_zone: Annotated[str, Limit(max_length=64), Expected("a zone's name")] | None = None
    """The time zone in which `cron` is read, such as `Europe/Berlin`. The default is UTC."""
    func: Annotated[str, Limit(pattern=_DOTTED_PATH), Expected("a dotted path, such as shop.jobs.report")]
    """The dotted path of the function to run, such as `shop.jobs.report`. Only workers import it."""
    args: Annotated[list[_AnyValue], Expected("a list")] = field(default_factory=list)
    """The function's positional arguments, as JSON values."""
    kwargs: Annotated[_OpenObject, Expected("a mapping")] = field(default_factory=dict)
    """The function's keyword arguments, as JSON values. `kubectl apply` drops a key whose value is `null`."""
    queue: Annotated[
        str, Limit(min_length=1, max_length=128), Expected("a queue's name, in quotes if it is a number")
    ] = "default"
    """The queue on which each run is enqueued. A pool must serve it."""
    timeout_seconds: (
        Annotated[
            int,
            Limit(ge=-1, le=_MOST_SECONDS),
            Expected("a whole number of seconds, at least -1, without quotes"),
        ]
        | None
    ) = None
    """How long a run may take, or -1 for no limit. The default is 180, as in RQ."""
    concurrency_policy: Annotated[Literal["Allow", "Forbid"], Expected("Allow or Forbid")] = "Allow"
    """`Forbid` skips a run while the previous one has not ended. That includes a run that waits for a
    retry, is snoozed, or is held up by a pause or a limit."""
    starting_deadline_seconds: Annotated[
        int, Limit(ge=0, le=_MOST_SECONDS), Expected("a whole number of seconds, at least 0, without quotes")
    ] = 3600
    """After an outage, the latest due time still fires if it is no older than this. All other due times
    are counted as missed."""
    suspend: Annotated[bool, Expected("true or false")] = False
    """With `true`, the schedule fires nothing. The runs that it leaves out are not made up later."""
    retry: Annotated[RetrySpec, Expected("a mapping, such as {max: 3, intervalSeconds: [60]}")] | None = None
    """How a run that fails is retried. By default it is not."""
    result_ttl_seconds: (
        Annotated[
            int,
            Limit(ge=-1, le=_MOST_SECONDS),
            Expected("a whole number of seconds, at least -1, without quotes"),
        ]
        | None
    ) = None
    """How long a finished run is kept. 0 deletes it at once, and -1 keeps it for ever. The default is the
    worker's, which is 500 unless you change it."""
    failure_ttl_seconds: (
        Annotated[
            int,
            Limit(ge=1, le=_MOST_SECONDS),
            Expected("a whole number of seconds, at least 1, without quotes"),
        ]
        | None
    ) = None
    """How long a failed run is kept. The default is the pool's `failureTTLSeconds`."""
    description: (
        Annotated[
            str,
            Limit(min_length=1, max_length=1000),
            Expected("text of 1 to 1000 characters, in quotes if it is a number or has a colon"),
        ]
        | None
    ) = None
    """The text that lists and logs show for a run, in place of the function call."""
    meta: Annotated[_OpenObject, Expected("a mapping")] | None = None
    """JSON values to add to the `meta` of each run's job."""
    on_success: _Callback | None = None
    """The dotted path of RQ's success callback for each run."""
    on_failure: _Callback | None = None
    """The dotted path of RQ's failure callback. It is called for each attempt that fails, also before a
    retry."""
    on_stopped: _Callback | None = None
    """The dotted path of RQ's callback for a run that is stopped."""
