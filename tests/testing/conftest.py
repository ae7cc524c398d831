import pytest

from testing import app


@pytest.fixture
def events():
    app.events.clear()
    return app.events
