"""Versions of the app's code. lib/version.lua describes their records."""

from rq_delayed.store.session import Session

MAX_VERSION_CHARACTERS = 200
# Each turn on trial looks at every attempt that the version runs.
MAX_TRIAL_FAILURES = 10_000


def renew_version(session: Session, resource: str, version: str, *, passed: bool) -> None:
    session.note_bad_keys(session.run("version_renew", resource=resource, version=version, passed=passed))
