"""Workers and timers as real processes."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from support.waiting import wait_for

TESTS = Path(__file__).parents[1]


class Process:
    def __init__(self, command, log, env, *, port=None):
        self._log, self.port = log, port
        path = os.pathsep.join([str(TESTS), str(TESTS / "support" / "startup"), *sys.path[1:]])
        with log.open("w") as output:
            self.popen = subprocess.Popen(
                [str(part) for part in command],
                env=os.environ | {"PYTHONPATH": path} | env,
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self.pid = self.popen.pid
        # Linux shares the CPU between sessions first, so `nice` holds for a new one only if it is told.
        if niceness := os.nice(0):
            with suppress(OSError):
                Path(f"/proc/{self.pid}/autogroup").write_text(str(niceness))

    @property
    def log(self):
        return self._log.read_text()

    @property
    def alive(self):
        return self.popen.poll() is None

    def wait_for_log(self, text, timeout=30):
        wait_for(lambda: text in self.log or not self.alive, timeout, message=f"no {text!r} in the log")
        assert text in self.log
        return self

    def signal(self, signum):
        self.popen.send_signal(signum)

    def family(self):
        """Its id and its descendants'."""
        table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
        parents = [tuple(map(int, line.split())) for line in table.splitlines()]
        found = [self.pid]
        for member in found:
            found.extend(pid for pid, parent in parents if parent == member)
        return found

    def signal_family(self, signum):
        for pid in self.family():
            with suppress(ProcessLookupError):
                os.kill(pid, signum)

    def exit_code(self, timeout=30):
        return self.popen.wait(timeout)

    def stop(self):
        self.signal(signal.SIGTERM)
        assert self.exit_code() == 0

    def interrupt(self):
        """Takes a worker straight to the end of its grace period.

        A short grace period would do that too, but leave a busy machine under a second for the hand-back.
        """
        self.signal(signal.SIGINT)
        self.wait_for_log("Draining").signal(signal.SIGINT)
        assert self.exit_code() == 0

    def wait_for_stock_sign_off(self):
        """`rq worker` now and then hangs in its very last step, closing its subscription.

        It also loses a SIGTERM whose handler raises inside a `__del__`.
        """

        def signs_off():
            if "rq.exceptions.StopRequested" in self.log:
                self.signal(signal.SIGTERM)
            return "unsubscribing from channel" in self.log or not self.alive

        wait_for(signs_off, interval=0.1, message="rq worker does not stop")
        self.wait_for_log("unsubscribing from channel").kill()

    def kill(self):
        if self.alive:
            self.signal_family(signal.SIGKILL)
        self.popen.wait()

    def get(self, path, read=json.load):
        """Returns the status and the body, or None while the port is closed."""
        try:
            with build_opener(ProxyHandler({})).open(
                f"http://127.0.0.1:{self.port}{path}", timeout=10
            ) as reply:
                return reply.status, read(reply)
        except HTTPError as reply:
            return reply.code, json.load(reply)
        except OSError:
            return None


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")
