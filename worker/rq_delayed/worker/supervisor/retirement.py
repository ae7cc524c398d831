"""Follows the operator's mark on this pod: stop claiming, and say so once nothing is held."""

import logging
from pathlib import Path

from rq_delayed.worker.shared import Flags
from rq_delayed.worker.supervisor.registrations import Registrations

log = logging.getLogger(__name__)


class Retirement:
    def __init__(self, file: Path, flags: Flags, registrations: Registrations) -> None:
        self._file, self._flags, self._registrations = file, flags, registrations
        self._token = ""
        self._requests = 0

    def run_once(self) -> str:
        """Returns the mark to report back, or nothing."""
        try:
            token = self._file.read_text(errors="replace").strip()
        except FileNotFoundError:
            token = ""
        if token != self._token:
            log.info("Retiring: taking no more jobs" if token else "No longer retiring")
            self._token = token
            self._requests += 1
            self._flags.quiet = self._requests if token else 0
        return token if self._registrations.is_quiet(self._requests) else ""
