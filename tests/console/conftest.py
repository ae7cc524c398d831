import pytest

from console.visiting import Visitor, start_console
from support.browsers import chromium


@pytest.fixture
def console(rig):
    return start_console(rig)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visitor(browser, console):
    with browser.new_context(timezone_id="Asia/Tokyo", locale="en-GB") as context:
        visitor = Visitor(context, console.address)
        yield visitor
        assert visitor.complaints == []
