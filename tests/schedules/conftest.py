import pytest

from schedules.stage import open_stage
from triage.conftest import ask, run  # noqa: F401


@pytest.fixture
def stage(rig):
    with open_stage(rig.redis) as stage:
        yield stage
