"""How each system is installed and started: one worker process, quiet logs, otherwise its defaults.

Our job process lasts, unless a table asks for a process for each job.
"""

import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import rq_delayed
from support.releases import python_of

HERE = Path(__file__).parent
ENVIRONMENTS = HERE.parents[1] / ".tools" / "peers"


@dataclass(frozen=True)
class System:
    name: str
    requirements: str
    producer: str
    worker: str  # Python's arguments, with {concurrency}
    rate: int  # roughly its no-op jobs a second, which sizes its backlog
    head_start: int = 6  # seconds in which it can schedule the jobs whose lateness is measured
    queue_class: str = "rq.Queue"
    env: tuple[tuple[str, str], ...] = ()
    # Where it does better so, its `worker` and `env` for no-op jobs or for lateness.
    quick: Mapping[str, object] = field(default_factory=dict)
    punctual: Mapping[str, object] = field(default_factory=dict)
    release: str | None = None  # the commit of an earlier release of ours
    checkout: Path = Path(rq_delayed.__file__).parents[2]  # today's code is what this process imported

    @property
    def python(self):
        if self.release:
            return python_of(self.release)
        return _environment(self.requirements)

    def to_work(self, arguments):
        return [self.python, *arguments]

    def to_produce(self):
        return [self.python, "-m", f"speed.apps.{self.producer}"]

    @property
    def import_path(self):
        is_today = self.requirements == "ours" and not self.release
        today = [self.checkout / "worker", self.checkout / "protocol"] if is_today else []
        return os.pathsep.join(map(str, [HERE.parent, *today]))


class NodeSystem(System):
    def to_work(self, arguments):
        return [*self.to_produce(), *arguments]

    def to_produce(self):
        return ["env", f"NODE_PATH={_node_modules(self.requirements)}", "node", HERE / "apps" / self.producer]


@cache
def _node_modules(name):
    packages = (HERE / "requirements" / f"{name}.txt").read_text().split()
    subprocess.run(["npm", "install", "--silent", "--prefix", ENVIRONMENTS / name, *packages], check=True)
    return ENVIRONMENTS / name / "node_modules"


@cache
def _environment(name):
    python = ENVIRONMENTS / name / "bin" / "python"
    if not (python.exists() and python.with_name("pip").exists()):  # pip comes last
        subprocess.run([sys.executable, "-m", "venv", "--clear", ENVIRONMENTS / name], check=True)
    install = ["-m", "pip", "install", "-qq", "--requirement", HERE / "requirements" / f"{name}.txt"]
    subprocess.run([python, *install], check=True)
    return python


OURS = System(
    "rq-delayed",
    "ours",
    "with_rq",
    "-m rq_delayed worker --quiet --with-timer --concurrency {concurrency}",
    8000,
    head_start=7,
    queue_class="rq_delayed.DelayedQueue",
    # As `--max-jobs-per-process 0`, which the last release refuses. It ignores this, and its processes last.
    env=(("RQ_DELAYED_LASTING_PROCESSES", "true"),),
)
STOCK = "-m rq.cli worker --quiet --with-scheduler"
FORKING = System("RQ", "rq", "with_rq", STOCK, 60, head_start=3)
SIMPLE = System(
    "RQ SimpleWorker", "rq", "with_rq", f"{STOCK} --worker-class rq.SimpleWorker", 300, head_start=3
)
DRAMATIQ = "-m dramatiq speed.apps.with_dramatiq --processes 1 --threads"
BULLMQ = NodeSystem("BullMQ", "bullmq", "with_bullmq.cjs", "worker", 8000, head_start=3)
PEERS = (
    BULLMQ,
    System("ChasquiMQ", "chasquimq", "with_chasquimq", "-m speed.apps.with_chasquimq worker", 6000),
    FORKING,
    SIMPLE,
    System(
        "arq",
        "arq",
        "with_arq",
        "-m arq speed.apps.with_arq.Settings --custom-log-dict speed.apps.with_arq.QUIET",
        1200,
    ),
    System("SAQ", "saq", "with_saq", "-m saq speed.apps.with_saq.settings --quiet", 1000),
    System(
        "Dramatiq",
        "dramatiq",
        "with_dramatiq",
        f"{DRAMATIQ} {{concurrency}}",
        2700,
        quick={"worker": f"{DRAMATIQ} 8", "env": (("dramatiq_queue_prefetch", "2000"),)},
        # Each of its threads wakes at every poll, so 200 of them can't poll this often.
        punctual={"worker": f"{DRAMATIQ} 16", "env": (("dramatiq_worker_timeout", "10"),)},
    ),
    System(
        "Celery",
        "celery",
        "with_celery",
        "-m celery --quiet --app speed.apps.with_celery worker --pool threads --concurrency {concurrency}"
        " --loglevel WARNING --without-gossip --without-mingle --without-heartbeat",
        1200,
    ),
)
