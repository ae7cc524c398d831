"""Makes each change once, however often its form is sent.

Every page gives its forms a ticket. A form that comes again with the same ticket and the same values gets
the first one's answer. The answers live in this process, so it takes only the tickets that it can vouch for.
"""

import hashlib
import itertools
import re
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from jinja2.ext import Extension

from rq_delayed.errors import SetupError

Answer = TypeVar("Answer")

FIELD = "ticket"
MOST_KEPT = 2000
_POST_FORM = re.compile(r"""<form\b[^>]*\bmethod=["']?post\b[^>]*>""", re.IGNORECASE)


class TicketInEveryForm(Extension):
    """Adds the field as a template is compiled, so that none can lack it."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return _POST_FORM.sub(
            rf'\g<0><input type="hidden" name="{FIELD}" value="{{{{ ticket() }}}}">', source
        )


@dataclass
class _Sending(Generic[Answer]):
    number: int
    answer: Answer | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Tickets(Generic[Answer]):
    def __init__(self) -> None:
        self._process, self._numbers = secrets.token_hex(8), itertools.count(1)
        self._sendings: dict[bytes, _Sending[Answer]] = {}
        self._lock, self._forgotten_up_to = threading.Lock(), 0

    def issue(self) -> str:
        with self._lock:
            return f"{self._process}-{next(self._numbers)}"

    def once(self, ticket: str, form: object, make: Callable[[], Answer]) -> tuple[Answer, bool]:
        """Also returns whether it is a repeat, which waits for the first. `make` may refuse, by raising."""
        sending = self._find(ticket, hashlib.sha256(ascii((ticket, form)).encode()).digest())
        with sending.lock:
            if sending.answer is not None:
                return sending.answer, True
            sending.answer = make()
            return sending.answer, False

    def _find(self, ticket: str, digest: bytes) -> _Sending[Answer]:
        ours = re.fullmatch(rf"{self._process}-([0-9]{{1,18}})", ticket)
        with self._lock:
            if found := self._sendings.get(digest):
                return found
            if not ours or int(ours[1]) <= self._forgotten_up_to:
                raise SetupError(
                    "nothing was changed this time: that page is too old for the console to know whether it "
                    "was sent before, as after a restart. Look under Changes, and send it again if need be"
                )
            found = self._sendings[digest] = _Sending(int(ours[1]))
            if len(self._sendings) > MOST_KEPT:
                oldest = self._sendings.pop(next(iter(self._sendings)))
                self._forgotten_up_to = max(self._forgotten_up_to, oldest.number)
            return found
