"""The kinds of job process in a chaos run, and the checks that each was what its flags ask for."""

from collections import defaultdict
from dataclasses import dataclass

KILLING, UNWINDING, LASTING = "a process for each job", "a process for each job with --unwind", "lasting"
FLAGS = {KILLING: (), UNWINDING: ("--unwind",), LASTING: ("--max-jobs-per-process", 0)}


@dataclass(frozen=True)
class Kind:
    process: str
    release: str | None = None  # None for today's code

    @classmethod
    def of(cls, flags, version):
        if {"--concurrency", "--max-jobs-per-process"} & set(flags):
            return cls(LASTING, version.commit)
        return cls(UNWINDING if "--unwind" in flags else KILLING, version.commit)

    def __str__(self):
        return f"{self.process} at {self.release}" if self.release else self.process


def problems(kinds, runs, report):
    """`kinds` is by worker. Notes in `report` what each kind ran, and how its runs were cut short."""
    by_kind = defaultdict(list)
    for run in runs:
        by_kind[kinds[run.worker]].append(run)
    for kind in dict.fromkeys(kinds.values()):
        own = by_kind[kind]
        report.runs[str(kind)] = len(own)
        report.cut_short.update(
            f"{kind}, {'unwound' if run.unwound else 'killed'}" for run in own if not run.ended
        )
        if not own:
            yield "not covered", f"{kind}: it ran no job"
        elif kind.process == LASTING and len(own) > 2 and not any(run.earlier_runs for run in own):
            yield "not covered", f"{kind}: no process ran a second job"
        for run in own:
            where = f"{run.name} on {run.worker} (pid {run.pid}) at {run.time}"
            if run.is_release != bool(kind.release):
                yield "wrong code", where
            if run.earlier_runs and kind.process != LASTING:
                yield "shared a process", where
            if run.unwound and kind.process == KILLING:
                yield "unwound", f"{where}, by {run.unwound}"
