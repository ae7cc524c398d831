"""Merging a user's podTemplate over ours."""

from typing import Any

# One volume can be mounted twice, so a mount's name is not its identity.
_IDENTITY = {"volumeMounts": "mountPath"}
# Each of these items has one source, so a merge of two would be invalid.
_REPLACED_WHOLE = {"env", "volumes"}
# A probe or a hook has one handler too, but keeps our timing.
_HANDLERS = {"exec", "grpc", "httpGet", "sleep", "tcpSocket"}


def merge(ours: Any, theirs: Any, field: str = "") -> Any:
    """Maps merge by key and lists by name; null removes a key; anything else replaces what was there."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        if handlers := handlers_of(theirs):
            ours = {key: value for key, value in ours.items() if key not in _HANDLERS - handlers.keys()}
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


def handlers_of(probe: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in probe.items() if key in _HANDLERS and isinstance(value, dict)}


def _all_have(identity: str, items: Any) -> bool:
    return isinstance(items, list) and all(
        isinstance(item, dict) and isinstance(item.get(identity), str) for item in items
    )
