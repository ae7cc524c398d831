"""Who changed what. Every command and every form that changes something reports it through `ChangeLog`."""

import getpass
import json
import logging
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from redis import RedisError

from rq_delayed.model.masking import mask_text
from rq_delayed.store.errors import describe
from rq_delayed.store.people import records
from rq_delayed.store.session import Session

log = logging.getLogger(__name__)

MOST_CHARACTERS = {"who": 200, "via": 100, "what": 500, "before": 2000}


@dataclass(frozen=True)
class Report:
    """What came of a request. Each part is a sentence without its full stop, and has no job's arguments."""

    what: str
    before: str = ""  # the values that it has replaced
    caveat: str = ""  # why it may not have the effect that its author expects
    has_changed: bool = True

    @classmethod
    def unchanged(cls, reason: str, caveat: str = "") -> Self:
        return cls(f"Nothing changed: {reason}", caveat=caveat, has_changed=False)

    def __str__(self) -> str:
        parts = (self.what, self.caveat, self.before and f"Before: {self.before}")
        return " ".join(f"{part}." for part in parts if part)


@dataclass(frozen=True)
class Entry:
    time: datetime
    who: str
    via: str
    what: str
    before: str


@dataclass(frozen=True)
class ChangeLog:
    session: Session
    who: str
    via: str

    @classmethod
    def of_command_line(cls, session: Session) -> Self:
        try:
            login = getpass.getuser()
        except (KeyError, OSError):  # a container's user may have no name
            login = f"uid {os.getuid()}"
        return cls(session, f"{login}@{socket.gethostname()}", "command line")

    def record(self, report: Report, *, replaces: str | None = None) -> str | None:
        """Never fails, since the change has been made. Returns what a later report can replace."""
        if not report.has_changed:
            return None
        fields = {"who": self.who, "via": self.via, "what": report.what, "before": report.before}
        kept = {name: _cut(mask_text(value), MOST_CHARACTERS[name]) for name, value in fields.items()}
        document = json.dumps({"id": secrets.token_hex(4), **kept}, ensure_ascii=False)
        try:
            records.add_change(self.session, document, replaces=replaces)
        except RedisError as error:
            log.warning("The list of changes lacks this one: %s", describe(error))
            return replaces
        return document


def list_changes(session: Session, start: int, most: int) -> tuple[list[Entry], int]:
    """The newest first. Also returns how many there are."""
    found, total = records.newest_changes(session, start, most)
    return list(_entries(found)), total


def _entries(found: list[tuple[bytes, float]]) -> Iterator[Entry]:
    for document, time in found:
        with suppress(ValueError, LookupError, TypeError, OverflowError):  # anyone can write to Redis
            fields = json.loads(document.decode(errors="surrogateescape"))
            texts = {name: str(fields[name]) for name in MOST_CHARACTERS}
            yield Entry(datetime.fromtimestamp(time, UTC), **texts)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
