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
    """The wait before each retry; none if omitted. With fewer than max, the first repeats, as in RQ."""


@dataclass(frozen=True, kw_only=True)
class ScheduleSpec(Record):
    __pydantic_config__: ClassVar[Any] = Record.__pydantic_config__ | {"use_attribute_docstrings": True}

    name: Annotated[
        str,
        Limit(max_length=63, pattern=r"^[A-Za-z0-9][-A-Za-z0-9_]*$"),
        Expected("up to 63 letters, digits, - and _"),
    ]
    """The schedule's name, with which the id of each run starts."""
    cron: str | None = None
    """When it runs: five fields, such as "30 2 * * MON", or a name such as "@daily"."""
    every: _Duration | None = None
    """In place of cron: a duration such as 90s or 1h30m, counted from the Unix epoch."""
    time_zone: Annotated[str, Limit(max_length=64), Expected("a zone's name")] | None = None
    """The zone of cron, such as Europe/Berlin. UTC if omitted."""
    func: Annotated[str, Limit(pattern=_DOTTED_PATH), Expected("a dotted path, such as shop.jobs.report")]
    """The dotted path of the job's function."""
    args: Annotated[list[_AnyValue], Expected("a list")] = field(default_factory=list)
    """The function's positional arguments."""
    kwargs: Annotated[_OpenObject, Expected("a mapping")] = field(default_factory=dict)
    """The function's keyword arguments."""
    queue: Annotated[
        str, Limit(min_length=1, max_length=128), Expected("a queue's name, in quotes if it is a number")
    ] = "default"
    """The queue of each run. A pool must serve it."""
    timeout_seconds: (
        Annotated[
            int,
            Limit(ge=-1, le=_MOST_SECONDS),
            Expected("a whole number of seconds, at least -1, without quotes"),
        ]
        | None
    ) = None
    """How long a run may take; -1 is for ever. 180 if omitted, as in RQ."""
    concurrency_policy: Annotated[Literal["Allow", "Forbid"], Expected("Allow or Forbid")] = "Allow"
    """Forbid skips a run while the last one is unfinished."""
    starting_deadline_seconds: Annotated[
        int, Limit(ge=0, le=_MOST_SECONDS), Expected("a whole number of seconds, at least 0, without quotes")
    ] = 3600
    """After an outage, the latest missed run fires if it is no older than this."""
    suspend: Annotated[bool, Expected("true or false")] = False
    """True fires nothing. Runs missed meanwhile are not made up."""
    retry: Annotated[RetrySpec, Expected("a mapping, such as {max: 3, intervalSeconds: [60]}")] | None = None
    """Tries a run again if it fails."""
    result_ttl_seconds: (
        Annotated[
            int,
            Limit(ge=-1, le=_MOST_SECONDS),
            Expected("a whole number of seconds, at least -1, without quotes"),
        ]
        | None
    ) = None
    """How long a finished run is kept; -1 is for ever. The worker's default if omitted."""
    failure_ttl_seconds: (
        Annotated[
            int,
            Limit(ge=1, le=_MOST_SECONDS),
            Expected("a whole number of seconds, at least 1, without quotes"),
        ]
        | None
    ) = None
    """How long a failed run is kept. The pool's failureTTLSeconds if omitted."""
    description: (
        Annotated[
            str,
            Limit(min_length=1, max_length=1000),
            Expected("text of 1 to 1000 characters, in quotes if it is a number or has a colon"),
        ]
        | None
    ) = None
    """Shown in lists and logs, in place of the call."""
    meta: Annotated[_OpenObject, Expected("a mapping")] | None = None
    """Added to each run's meta, beside schedule and due."""
    on_success: _Callback | None = None
    """The dotted path of RQ's success callback."""
    on_failure: _Callback | None = None
    """The dotted path of RQ's failure callback, which is called for each attempt that fails."""
    on_stopped: _Callback | None = None
    """The dotted path of RQ's callback for a run that is stopped."""
