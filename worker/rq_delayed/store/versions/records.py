"""Versions of the app's code. record.lua describes their records."""

from redis import Redis

from rq_delayed.store.scripts import run_script
from rq_delayed.store.session import Session

MAX_VERSION_CHARACTERS = 200
MAX_TRIAL_FAILURES = 10_000


def renew_version(
    session: Session, version: str, *, resource: str, pool: str, passed: bool, has_trial: bool
) -> None:
    whose = {"resource": resource, "pool": pool, "version": version}
    session.run("versions.renew", **whose, passed=passed, has_trial=has_trial)


def note_imported(redis: Redis, execution: str) -> None:
    run_script(redis, "versions.note_imported", {"execution": execution})
