"""Reads schedules from a user's file, or from the operator's variable."""

import hashlib
import json
import socket
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rq_delayed.errors import SetupError
from rq_delayed.timer.schedules.documents import read_documents
from rq_delayed.timer.schedules.schedule import Schedule, parse_schedule
from rq_delayed_protocol.schedule import MAX_JSON_BYTES, MAX_SCHEDULES

MAX_FILE_BYTES = 256 * 1024
SPEC_KEYS = (
    *("image", "command", "imagePullSecrets", "env", "envFrom", "serializer", "podTemplate"),
    *("redis", "timer", "workers", "queues", "schedules", "console"),
)
_RULES_ARE_IGNORED = (
    "spec.queues takes effect only under the operator: here, use `rq-delayed limit` and `pause`"
)


@dataclass
class ScheduleSet:
    schedules: list[Schedule] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)  # by the name of a schedule that is left out
    serializer: str | None = None  # a manifest's
    warning: str | None = None  # about the file as a whole
    file: str | None = None  # its host and its path

    @property
    def digest(self) -> str:
        """Tells timers whose schedules differ in any way."""
        digests = {each.name: each.digest for each in self.schedules}
        return hashlib.sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()


def from_operator(document: str) -> ScheduleSet:
    """A bad schedule stops no other: the operator shows its problem in a condition."""
    result = ScheduleSet()
    for entry in json.loads(document):
        try:
            result.schedules.append(parse_schedule(entry))
        except ValueError as error:
            result.problems[entry["name"]] = str(error)
    return result


def from_file(path: Path) -> ScheduleSet:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES // 1024} KiB")
        documents, warning = read_documents(content, is_named_json=path.suffix.lower() == ".json")
        entries, spec = _find_entries(documents)
        said = "; ".join(filter(None, (warning, spec.get("queues") and _RULES_ARE_IGNORED)))
        return ScheduleSet(
            parse_all(entries),
            serializer=spec.get("serializer"),
            warning=f"{path}: {said}" if said else None,
            file=f"{socket.gethostname()}:{path.absolute()}",
        )
    except OSError as error:
        raise SetupError(f"can't read {path}: {error.strerror}") from error
    except RecursionError as error:
        raise SetupError(f"{path}: it is nested too deeply") from error
    except ValueError as error:
        raise SetupError(f"{path}: {error}") from error


def _find_entries(documents: list[Any]) -> tuple[list[object], dict[Any, Any]]:
    """Returns the schedules, and the spec that they are in, if any."""
    lists: list[object] = []
    specs = []
    for document in documents:
        if isinstance(document, dict) and "kind" in document:
            if document["kind"] == "DelayedQueue":
                specs.append(_spec_of(document))
                lists.append(specs[-1].get("schedules") or [])
        elif isinstance(document, dict) and list(document) == ["schedules"]:
            lists.append(document["schedules"] or [])
        elif document is not None:
            lists.append(document)
    if len(specs) > 1:
        raise ValueError(f"it has {len(specs)} DelayedQueues, and a timer serves one")
    if not lists and (kinds := [repr(each["kind"]) for each in documents if each]):
        raise ValueError(f"it must hold a DelayedQueue, or a list of schedules, and has {', '.join(kinds)}")
    if not lists or not all(isinstance(entries, list) for entries in lists):
        raise ValueError("it must hold a DelayedQueue, or a list of schedules that each start with '- '")
    entries = [entry for entries in lists if isinstance(entries, list) for entry in entries]
    return entries, specs[0] if specs else {}


def _spec_of(manifest: dict[Any, Any]) -> dict[Any, Any]:
    """Checks only the keys where a slip would hide the schedules."""
    spec = manifest.get("spec")
    if "schedules" in manifest and isinstance(spec, dict):
        raise ValueError("schedules is at the top level of the DelayedQueue: indent it, to be inside spec")
    if not isinstance(spec, dict):
        raise ValueError("the DelayedQueue must have a spec, with its schedules inside that")
    for key in spec:
        if key not in SPEC_KEYS:
            raise ValueError(f"unknown key {key!r} in spec: the keys are {', '.join(SPEC_KEYS)}")
    return spec


def parse_all(entries: list[object]) -> list[Schedule]:
    if len(entries) > MAX_SCHEDULES:
        raise ValueError(f"it has {len(entries)} schedules, and the limit is {MAX_SCHEDULES}")
    schedules: dict[str, Schedule] = {}
    size = 0
    for number, entry in enumerate(entries, 1):
        name = entry.get("name") if isinstance(entry, dict) else None
        try:
            schedule = parse_schedule(entry)
        except ValueError as error:
            raise ValueError(
                f"schedule {repr(name) if isinstance(name, str) else number}: {error}"
            ) from error
        if schedules.setdefault(schedule.name, schedule) is not schedule:
            raise ValueError(f"two schedules are named {name!r}")
        if (size := size + len(schedule.definition.encode())) > MAX_JSON_BYTES:
            raise ValueError(f"its schedules take more than {MAX_JSON_BYTES:,} bytes as JSON")
    return list(schedules.values())
