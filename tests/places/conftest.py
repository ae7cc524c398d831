import json

import pytest

from console.visiting import start_console


@pytest.fixture
def run(rig):
    def run(*args):
        command = rig.command(*args)
        assert command.exit_code() == 0, command.log
        return command.log

    return run


@pytest.fixture
def ask(run):
    return lambda *args: json.loads(run(*args, "--json"))


@pytest.fixture
def listed(ask):
    """The state and the id of each job that `jobs` shows."""
    return lambda *filters: sorted((job["state"], job["id"]) for job in ask("jobs", *filters)["jobs"])


@pytest.fixture
def console(rig):
    console = start_console(rig)
    console.sign_in()
    return console
