"""Versions of the app's code. lib/version.lua describes their records."""

from redis import Redis

from rq_delayed.store.scripts import run_script
from rq_delayed.store.session import Session

MAX_VERSION_CHARACTERS = 200
# Each turn on trial looks at every attempt that the version runs.
MAX_TRIAL_FAILURES = 10_000


def renew_version(
    session: Session, version: str, *, resource: str, pool: str, passed: bool, has_trial: bool
) -> None:
    whose = {"resource": resource, "pool": pool, "version": version}
    session.note_bad_keys(session.run("version_renew", **whose, passed=passed, has_trial=has_trial))


def note_imported(redis: Redis, execution: str) -> None:
    run_script(redis, "imported", {"execution": execution})
