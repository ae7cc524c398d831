"""Amounts of CPU, memory and storage, as the API server checks them in a resource."""

import re
from typing import Annotated, Any

from kubernetes.utils.quantity import parse_quantity
from pydantic import WithJsonSchema

from rq_delayed_operator.names import Object

_NUMBER = r"[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)"
_EXPONENT = r"[eE][-+]?[0-9]{1,2}"
_UNIT = r"[KMGTPE]i|[kMGTPE]"


def _pattern(advice: str, amount: str) -> str:
    """The pattern is all that a refusal shows, so it opens with advice that matches nothing."""
    return f"^({advice}){{0}} *({amount}) *$"


QUANTITY = _pattern("write it like 500m, 2, 512Mi or 1G", f"{_NUMBER}({_UNIT}|[num]|{_EXPONENT})?")
CORES = _pattern("write cores like 500m or 2", f"{_NUMBER}([num]|{_EXPONENT})?")
# Kubernetes itself writes 1.1Gi as 1181116006400m.
BYTES = _pattern("write Mi for megabytes, as in 512Mi", f"{_NUMBER}({_UNIT}|{_EXPONENT})?|[0-9]{{10,}}m")
BY_RESOURCE = {"cpu": CORES, "memory": BYTES, "ephemeral-storage": BYTES}

_SCHEMA: Object = {
    "type": "object",
    # Untyped, because people write `cpu: 0.5`, which is neither an integer nor a string. CEL rules can't see
    # an untyped value, but a pattern holds for its text and a minimum for its numbers.
    # A pattern for all would be a second refusal of the same amount, so mistakes.py checks the other kinds.
    "additionalProperties": {"x-kubernetes-preserve-unknown-fields": True, "minimum": 0},
    "allOf": [{"properties": {name: {"pattern": pattern} for name, pattern in BY_RESOURCE.items()}}],
}

Quantities = Annotated[dict[str, Any], WithJsonSchema(_SCHEMA)]


def amount_of(value: object) -> int:
    """In bytes. 0 for one that is missing, or that mistakes.py names."""
    text = str(value).strip()
    return int(parse_quantity(text)) if re.fullmatch(QUANTITY, text) else 0  # type: ignore[no-untyped-call]
