"""Keeps the record of this worker's version alive, and passes on the operator's verdict on its trial."""

import logging
import time

from rq_delayed.store.session import Session
from rq_delayed.store.versions.records import renew_version
from rq_delayed.worker.settings import WorkerSettings

log = logging.getLogger(__name__)

# This also restores the verdict, should Redis lose its data.
RENEW_SECONDS = 2


class VersionRenewer:
    def __init__(self, session: Session, settings: WorkerSettings) -> None:
        self._session, self._settings = session, settings
        self._has_passed = self._stored_pass = False
        self._renew_at = 0.0
        self._complaint = ""

    def read_verdict(self) -> bool:
        """True once: when the file first says that the version has passed."""
        if self._has_passed or not (file := self._settings.verdict_file):
            return False
        try:
            self._has_passed = file.read_text(errors="replace").strip() == "passed"
        except FileNotFoundError:
            pass
        except OSError as error:
            if self._complaint != str(error):
                self._complaint = str(error)
                log.error("Can't read --verdict-file: %s", error)
        if self._has_passed:
            log.info("Version %r has passed its trial", self._settings.code_version)
        return self._has_passed

    def renew_if_due(self) -> None:
        """On the lease renewer's thread."""
        settings, passed = self._settings, self._has_passed
        if settings.code_version and (time.monotonic() >= self._renew_at or passed != self._stored_pass):
            renew_version(
                self._session,
                settings.code_version,
                resource=settings.resource,
                pool=settings.pool,
                passed=passed,
                has_trial=bool(settings.trial_failures),
            )
            self._renew_at, self._stored_pass = time.monotonic() + RENEW_SECONDS, passed
