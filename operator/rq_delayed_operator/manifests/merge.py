"""Merging a user's podTemplate over ours."""

from typing import Any

# One volume can be mounted twice, so a mount's name is not its identity.
_IDENTITY = {"volumeMounts": "mountPath"}
# Each of these items has one source, so a merge of two would be invalid.
_REPLACED_WHOLE = {"env", "volumes"}


def merge(ours: Any, theirs: Any, field: str = "") -> Any:
    """Maps merge by key and lists by name; null removes a key; anything else replaces what was there."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        merged = ours | {key: merge(ours.get(key), value, key) for key, value in theirs.items()}
        return {key: value for key, value in merged.items() if value is not None}
    identity = _IDENTITY.get(field, "name")
    if not (_all_have(identity, ours) and _all_have(identity, theirs)):
        return theirs
    items = {item[identity]: item for item in ours}
    for item in theirs:
        whole = field in _REPLACED_WHOLE
        items[item[identity]] = item if whole else merge(items.get(item[identity]), item)
    return list(items.values())


def _all_have(identity: str, items: Any) -> bool:
    return isinstance(items, list) and all(
        isinstance(item, dict) and isinstance(item.get(identity), str) for item in items
    )
