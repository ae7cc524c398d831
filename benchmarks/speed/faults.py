"""How soon things go on after a kill, in a lasting process and otherwise at the default settings."""

import json
import os
import signal
import time
from contextlib import closing, contextmanager, redirect_stdout
from datetime import datetime
from pathlib import Path
from tempfile import mkdtemp

from speed.bench import REPEATS, Figure
from support import jobs
from support.rig import Rig
from support.waiting import wait_for

LASTING = ("--max-jobs-per-process", 0)


@contextmanager
def _rig(bench):
    with redirect_stdout(None), closing(Rig(Path(mkdtemp(dir=bench.folder)))) as rig:  # it prints its logs
        yield rig


def recovery(bench):
    def seconds_until_restart(rig, kill):
        starts = rig.journal.entries("start")
        killed = time.time()
        kill(starts[-1].pid)
        return rig.journal.wait("start", count=len(starts) + 1)[-1].time - killed

    with _rig(bench) as rig:
        rig.timer()
        worker = rig.worker(*LASTING, "--max-crashes", 100)
        rig.queue.enqueue(jobs.gated, "long")
        rig.journal.wait("start")
        process = [
            seconds_until_restart(rig, lambda pid: os.kill(pid, signal.SIGKILL)) for _ in range(REPEATS)
        ]
        whole = []
        for _ in range(REPEATS):
            doomed, worker = worker, rig.worker(*LASTING, "--max-crashes", 100)
            whole.append(seconds_until_restart(rig, lambda pid, doomed=doomed: doomed.kill()))
    yield ["SIGKILL of", "Seconds until its job starts again"]
    yield ["A job process", Figure(tuple(process))]
    yield ["A whole worker", Figure(tuple(whole))]


def schedule(bench):
    with _rig(bench) as rig:
        file = rig.folder / "schedules.json"
        file.write_text(
            json.dumps([{"name": "tick", "every": "2s", "func": "support.jobs.note", "args": ["a"]}])
        )
        rig.worker(*LASTING)
        timers = [rig.timer("--schedules", file) for _ in range(2)]
        rig.journal.wait("end", count=5)
        timers[0].kill()
        wait_for(lambda: rig.queue.finished_job_registry.count >= 10)
        runs = map(rig.queue.fetch_job, rig.queue.finished_job_registry.get_job_ids())
        dues = sorted(datetime.fromisoformat(job.meta["due"]).timestamp() for job in runs)
        late = [
            1000 * (start.time - due) for start, due in zip(rig.journal.entries("start"), dues, strict=True)
        ]
    yield ["`every: 2s`", "Ticks", "Runs", "Lateness, ms"]
    yield [
        "Two timers, one killed halfway",
        round((dues[-1] - dues[0]) / 2) + 1,
        len(dues),
        Figure(tuple(late)),
    ]
