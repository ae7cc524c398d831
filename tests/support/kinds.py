"""The flags for each kind of job process."""

import pytest

OWN = ()
LASTING = ("--max-jobs-per-process", 0)
CONCURRENT = ("--concurrency", 4)
EVERY_KIND = pytest.mark.parametrize("kind", [OWN, LASTING, CONCURRENT], ids=["own", "lasting", "concurrent"])
