from pathlib import Path

import pytest

from support.cluster import OPERATOR_NAMESPACE, CommandError, Namespace, setting, temporary_namespace


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.cluster)
            item.add_marker(pytest.mark.timeout(300))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when != "teardown":
        for fixture in item.funcargs.values():
            if isinstance(fixture, Namespace):
                report.sections.append((f"namespace {fixture.name}", fixture.describe()))
    return report


@pytest.fixture(scope="session", autouse=True)
def operator():
    """The operator's namespace, with the chart installed in it."""
    # Fails before the first write, so that a bare `pytest` leaves a developer's own cluster alone.
    setting("OPERATOR_IMAGE")
    namespace = Namespace(OPERATOR_NAMESPACE).create()
    try:
        namespace.install_chart()
    except CommandError as error:
        error.add_note(namespace.describe())
        raise
    return namespace


@pytest.fixture
def namespace():
    with temporary_namespace() as namespace:
        yield namespace
