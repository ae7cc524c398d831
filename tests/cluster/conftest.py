import fcntl
import os
from pathlib import Path

import pytest

from support.cluster import (
    OPERATOR_NAMESPACE,
    PATIENCE,
    CommandError,
    Namespace,
    setting,
    temporary_namespace,
)


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.cluster)
            item.add_marker(pytest.mark.timeout(5 * PATIENCE))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when != "teardown":
        for fixture in item.funcargs.values():
            if isinstance(fixture, Namespace):
                report.sections.append((f"namespace {fixture.name}", fixture.describe()))
    return report


@pytest.fixture(scope="session", autouse=True)
def operator(tmp_path_factory, worker_id):
    """The operator's namespace, with the chart installed in it."""
    # Fails before the first write, so that a bare `pytest` leaves a developer's own cluster alone.
    setting("OPERATOR_IMAGE")
    own = tmp_path_factory.getbasetemp()
    # Of the processes of a parallel run, the first installs it and the others wait.
    with ((own if worker_id == "master" else own.parent) / "operator").open("a") as installed:
        fcntl.flock(installed, fcntl.LOCK_EX)
        namespace = Namespace(OPERATOR_NAMESPACE)
        if not installed.seek(0, os.SEEK_END):
            try:
                namespace.create().install_chart()
            except CommandError as error:
                error.add_note(namespace.describe())
                raise
            installed.write("installed")
    return namespace


@pytest.fixture
def namespace():
    with temporary_namespace() as namespace:
        yield namespace
