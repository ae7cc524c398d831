"""Each line of a log says which zone its time is in."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from support import jobs

OPERATOR = """
import logging, sys
from rq_delayed_operator import logs
logs.set_up(verbose=False, as_json="--log-json" in sys.argv)
logging.getLogger("rq_delayed_operator").info("Started")
"""
# The console logs only changes and errors.
AT_EXIT = "import atexit, logging; atexit.register(logging.getLogger('rq_delayed.console').info, 'Stopped')"


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--log-json",)])
def test_a_time_in_the_log_is_the_true_moment_in_any_zone(rig, queue, flags):
    rig.env["TZ"] = "IST-5:30"
    queue.enqueue(jobs.identity, 1)
    (rig.folder / "settings.py").write_text(AT_EXIT)
    operator = rig.python("-c", OPERATOR, *flags)
    console = rig.command("console", "-c", "settings", *flags, http=True)
    console.wait_for_log("The console is at").stop()
    for process in (rig.timer(*flags), rig.burst(*flags), operator.wait_for_log("Started"), console):
        lines = [line for line in process.log.splitlines() if "INFO" in line]
        assert lines
        for line in lines:
            time = datetime.fromisoformat(json.loads(line)["time"] if flags else line.split()[0])
            assert abs(time - datetime.now(UTC)) < timedelta(hours=1)
