"""Tells whether each watch is running, by the requests that it sends.

kopf has no public way to ask. But a watch that runs keeps sending requests, whether it is renewed or fails.
"""

import time
from collections.abc import Sequence

from yarl import URL

from rq_delayed_operator import names

SILENT_SECONDS = 90
"""Longer than any request may take, with the pause after it."""


class Pulse:
    def __init__(self, namespaces: Sequence[str]) -> None:
        scopes = [f"/namespaces/{namespace}" for namespace in namespaces] or [""]
        self._asked_at: dict[str, float | None] = {
            f"/{kind.api_version}{scope}/{kind.plural}": None
            for kind in names.WATCHED_KINDS
            for scope in scopes
        }
        """By the end of each watch's path. What comes before depends on the server's URL."""

    def note(self, url: URL) -> None:
        for path in self._asked_at:
            if url.path.endswith(path):
                self._asked_at[path] = time.monotonic()

    def missing(self, now: float) -> list[str]:
        """The watches that have not started, or have fallen silent."""
        return [path for path, at in self._asked_at.items() if at is None or now - at > SILENT_SECONDS]
