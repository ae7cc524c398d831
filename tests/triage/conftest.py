import json

import pytest


@pytest.fixture
def run(rig):
    def run(*args, code=0):
        command = rig.command(*args)
        assert command.exit_code() == code, command.log
        return command.log

    return run


@pytest.fixture
def ask(run):
    return lambda *args: json.loads(run(*args, "--json"))
