import pytest

from support.releases import LAST, RELEASES, TODAY, Version


@pytest.fixture(params=RELEASES)
def release(request):
    return Version(request.param)


@pytest.fixture(params=[(LAST, TODAY), (TODAY, LAST)], ids=["upgrade", "rollback"])
def versions(request):
    """The last release and today's code, in each order."""
    return request.param
