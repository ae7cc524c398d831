"""Runs the suites of this folder, each in a process of its own, since Django's settings are global."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("suite", ["after_commit_suite.py", "django_rq_suite.py"])
def test_the_suite_passes_on_postgresql(rig, postgres, suite):
    postgres.execute("CREATE TABLE orders (name text)")
    env = {"DJANGO_SETTINGS_MODULE": "transactions.settings"}
    run = rig.python(
        "-m", "pytest", "-qx", "-p", "no:cacheprovider", Path(__file__).with_name(suite), env=env
    )
    assert run.exit_code(110) == 0
