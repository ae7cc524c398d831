"""`spec.queues`: the schema that the timer shares, with the checks of a rate's text."""

from typing import Annotated

from pydantic import AfterValidator, GetJsonSchemaHandler
from pydantic_core import CoreSchema

from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.base import rules
from rq_delayed_protocol.rules import MOST_PER_SECOND, MOST_STARTS, RATE_PATTERN, QueueRules, Rate

# These refuse all that `Rate.parse` does. tests/cluster/test_flow.py compares the two.
_IS_RATE = f"self.matches(r'{RATE_PATTERN}') && !self.matches('[^a-z]ms *$')"
_STARTS = "int(self.find('[0-9]+'))"
_UNITS = "(self.matches('/ *[0-9]') ? int(self.findAll('[0-9]+')[1]) : 1)"
_UNIT_SECONDS = "{'s': 1, 'm': 60, 'h': 3600, 'd': 86400}[self.find('[smhd]')]"
_RATE_RULES = {
    _IS_RATE: "rate must be whole starts for a time, in lower case, such as 10/s, 6/m or 50/15m",
    f"!({_IS_RATE}) || {_STARTS} <= {MOST_STARTS}"
    f" && {_STARTS} <= {MOST_PER_SECOND} * {_UNITS} * {_UNIT_SECONDS}": (
        f"rate is past the limits: {MOST_PER_SECOND:,}/s, and {MOST_STARTS:,} starts"
    ),
}


class _WithRateRules:
    def __get_pydantic_json_schema__(self, core: CoreSchema, schema_of: GetJsonSchemaHandler) -> Object:
        reference = schema_of(core)
        fields = schema_of.resolve_ref_schema(reference)["properties"]
        per_key, _null = fields["perKey"]["anyOf"]
        for owner in (fields, schema_of.resolve_ref_schema(per_key)["properties"]):
            owner["rate"] |= rules(_RATE_RULES)
        return reference


def _with_good_rates(queue: QueueRules) -> QueueRules:
    """In case the cluster's CRD is not this operator's: a timer would not start with a bad rate."""
    key_rate = queue.per_key.rate if queue.per_key else None
    for field, text in {"rate": queue.rate, "perKey.rate": key_rate}.items():
        try:
            if text is not None:
                Rate.parse(text)
        except ValueError as error:
            raise ValueError(f"{field} of the queue {queue.name!r}: {error}") from None
    return queue


Queue = Annotated[QueueRules, _WithRateRules(), AfterValidator(_with_good_rates)]
