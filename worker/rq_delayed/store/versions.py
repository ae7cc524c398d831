"""Versions of the app's code. lib/version.lua describes their records."""

from redis import Redis

from rq_delayed.store.scripts import run_script
from rq_delayed.store.session import Session

MAX_VERSION_CHARACTERS = 200
# Each turn on trial looks at every attempt that the version runs.
MAX_TRIAL_FAILURES = 10_000


def renew_version(session: Session, resource: str, version: str, *, passed: bool, has_trial: bool) -> None:
    session.note_bad_keys(
        session.run("version_renew", resource=resource, version=version, passed=passed, has_trial=has_trial)
    )


def note_imported(redis: Redis, execution: str) -> None:
    run_script(redis, "imported", {"execution": execution})
