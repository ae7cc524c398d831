"""A record that jobs keep outside Redis, and gates at which they wait for the test."""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

from support.waiting import wait_for


class Journal:
    def __init__(self, folder=None):
        self.folder = Path(folder or os.environ["JOURNAL"])
        self._file = self.folder / "journal"

    def write(self, event, name, **details):
        line = json.dumps({"event": event, "name": name, "pid": os.getpid(), "time": time.time(), **details})
        with self._file.open("a") as file:
            file.write(line + "\n")

    def entries(self, event, name=None):
        lines = self._file.read_text().split("\n")[:-1] if self._file.exists() else []
        entries = (SimpleNamespace(**json.loads(line)) for line in lines)
        return [entry for entry in entries if entry.event == event and name in (None, entry.name)]

    def names(self, event):
        return [entry.name for entry in self.entries(event)]

    def wait(self, event, name=None, *, count=1, timeout=30):
        """Returns the entries, once there are `count`."""
        message = f"fewer than {count} of {event} {name or ''}"
        wait_for(lambda: len(self.entries(event, name)) >= count, timeout, message=message)
        return self.entries(event, name)

    def open(self, gate="all"):
        (self.folder / f"gate-{gate}").touch()

    def is_open(self, gate):
        return (self.folder / f"gate-{gate}").exists() or (self.folder / "gate-all").exists()
