import pytest

from support.releases import LAST, RELEASES, TODAY, Version


@pytest.fixture(params=RELEASES)
def release(request):
    return Version(request.param)


@pytest.fixture(params=[(LAST, TODAY), (TODAY, LAST)], ids=["upgrade", "rollback"])
def versions(request):
    """The last release and today's code, in each order."""
    return request.param


@pytest.fixture(
    params=[*((Version(each), TODAY) for each in RELEASES), (TODAY, LAST)],
    ids=[*RELEASES, "rollback"],
)
def succession(request):
    """A version that stores, and one that goes on from there: today's after any release, and a rollback."""
    return request.param
