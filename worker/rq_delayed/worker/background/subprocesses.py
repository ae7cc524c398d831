"""Finds and ends the processes that an attempt has started. `patches.spawning` reports each."""

import os
import signal
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# In a command's environment. Its descendants inherit it, and so are known even as orphans.
MARK = "RQ_DELAYED_STARTED_BY"


class _Process(NamedTuple):
    parent: int
    started: int  # tells it from a later process with the same id


def _read_process(pid: int) -> _Process | None:
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return _Process(parent=int(fields[1]), started=int(fields[19]))
    except (OSError, IndexError):
        return None


def _read_mark(pid: int) -> str:
    try:
        environment = b"\0" + Path(f"/proc/{pid}/environ").read_bytes()
    except OSError:
        return ""
    return os.fsdecode(environment.partition(f"\0{MARK}=".encode())[2].partition(b"\0")[0])


class ProcessTable:
    """The processes that there are now."""

    def __init__(self, job_process: int | None = None) -> None:
        """Leaves out those that are older than the job process, which is the caller unless it is given."""
        self.processes: dict[int, _Process] = {}
        self.children: defaultdict[int, list[int]] = defaultdict(list)
        self.marked: defaultdict[str, list[int]] = defaultdict(list)
        ours = _read_process(job_process or os.getpid())
        with suppress(OSError):
            for pid in (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()):
                if ours and (process := _read_process(pid)) and process.started >= ours.started:
                    self.processes[pid] = process
                    self.children[process.parent].append(pid)
                    if mark := _read_mark(pid):
                        self.marked[mark].append(pid)

    def with_descendants(self, pids: list[int]) -> list[int]:
        found = list(dict.fromkeys(pids))
        seen = set(found)
        for pid in found:
            children = [child for child in self.children[pid] if child not in seen]
            seen.update(children)
            found += children
        return found


def started_by(job_process: int) -> list[int]:
    """All that its jobs have started, also outside its process group."""
    table, prefix = ProcessTable(job_process), f"{job_process}-"
    marked = [pid for mark, pids in table.marked.items() if mark.startswith(prefix) for pid in pids]
    return table.with_descendants(table.children[job_process] + marked)


class Subprocesses:
    """Those of one attempt."""

    def __init__(self) -> None:
        self._mark = f"{os.getpid()}-{id(self)}-{time.time_ns()}"
        self._is_mark_used = False
        # When each started, by its id. A fork shows no mark in /proc, and a command may drop its own.
        self._started: dict[int, int] = {}

    def __bool__(self) -> bool:
        return self._is_mark_used or bool(self._started)

    def mark(self) -> str:
        self._is_mark_used = True
        return self._mark

    def note(self, pid: int) -> None:
        if process := _read_process(pid):
            self._started[pid] = process.started

    def find(self, table: ProcessTable) -> list[int]:
        """Parents come first. All are noted, so that they are found again when their parents are gone."""
        found = table.marked.get(self._mark, []) + [
            pid
            for pid, started in self._started.copy().items()
            if pid in table.processes and table.processes[pid].started == started
        ]
        members = {pid: table.processes[pid].started for pid in table.with_descendants(found)}
        self._started.update(members)
        return sorted(members, key=lambda pid: (members[pid], pid))

    def kill(self) -> None:
        killed: set[int] = set()
        while more := [pid for pid in self.find(ProcessTable()) if pid not in killed]:  # forked meanwhile
            if not send_signal(more, signal.SIGKILL):
                return
            killed.update(more)


def send_signal(pids: Iterable[int], signum: int) -> bool:
    """Returns whether it was allowed to signal them all."""
    allowed = True
    for pid in pids:
        try:
            os.kill(pid, signum)
        except ProcessLookupError:
            pass
        except PermissionError:
            allowed = False
    return allowed
