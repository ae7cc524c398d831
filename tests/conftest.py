import signal
from contextlib import closing

import pytest

pytest.register_assert_rewrite("support")

from rq_delayed.store import scripts  # noqa: E402
from support.flow import Stage  # noqa: E402
from support.rig import Rig  # noqa: E402

# A shell's background job ignores Ctrl-C, and the processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def rig(tmp_path):
    with closing(Rig(tmp_path)) as rig:
        yield rig


@pytest.fixture
def journal(rig):
    return rig.journal


@pytest.fixture
def queue(rig):
    return rig.queue


@pytest.fixture
def stage(rig):
    yield Stage(rig)
    scripts.test_clock = None
