import pytest

from rq_delayed.store import scripts
from support.flow import Stage


@pytest.fixture
def stage(rig):
    yield Stage(rig)
    scripts.test_clock = None
