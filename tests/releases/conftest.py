import pytest

from support.releases import RELEASES, TODAY, Version


@pytest.fixture(params=RELEASES)
def release(request):
    return Version(request.param)


@pytest.fixture(params=["upgrade", "rollback"])
def versions(request, release):
    """A release and today's code, in each order."""
    return (release, TODAY) if request.param == "upgrade" else (TODAY, release)
