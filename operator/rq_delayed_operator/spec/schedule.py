"""`spec.schedules`: the schema that the timer shares, with what the API server checks besides."""

from typing import Annotated

from pydantic import GetJsonSchemaHandler, TypeAdapter
from pydantic_core import CoreSchema

from rq_delayed_operator.names import Object
from rq_delayed_operator.spec import schedule_text
from rq_delayed_operator.spec.base import rules
from rq_delayed_protocol.schedule import OWN_META_KEYS, ScheduleSpec

_RULES = {
    "has(self.cron) != has(self.every)": "give either cron or every",
    "has(self.cron) || !has(self.timeZone) || self.timeZone in ['UTC', 'utc']": (
        "timeZone has no effect on every: use cron"
    ),
    "!has(self.timeoutSeconds) || self.timeoutSeconds != 0": "timeoutSeconds must not be 0: -1 is no timeout",
}
# The operator doesn't check these, so a resource that was stored without them is still served.
_BY_FIELD = {
    "cron": schedule_text.CRON,
    "every": schedule_text.EVERY,
    "timeZone": schedule_text.TIME_ZONE,
    "func": {"maxLength": 512},
    "retry": rules(
        {
            "!has(self.intervalSeconds) || self.intervalSeconds.size() <= self.max": (
                "intervalSeconds has more entries than max allows retries"
            )
        }
    ),
    # A rule sees only the keys that the schema lists.
    "meta": {
        "properties": {
            key: {
                "type": "string",
                "description": "The timer sets this key in each run, so you can't.",
            }
            for key in OWN_META_KEYS
        },
        **rules({f"!has(self.{key})": f"the timer sets {key}: choose another key" for key in OWN_META_KEYS}),
    },
}


class _WithRules:
    def __get_pydantic_json_schema__(self, core: CoreSchema, schema_of: GetJsonSchemaHandler) -> Object:
        reference = schema_of(core)
        schema = schema_of.resolve_ref_schema(reference)
        schema |= rules(_RULES)
        for name, checks in _BY_FIELD.items():
            schema["properties"][name] |= checks
        return reference


Schedule = Annotated[ScheduleSpec, _WithRules()]

_ADAPTER = TypeAdapter(ScheduleSpec)


def to_object(schedule: ScheduleSpec) -> Object:
    entry: Object = _ADAPTER.dump_python(schedule, by_alias=True, exclude_none=True, mode="json")
    return entry
