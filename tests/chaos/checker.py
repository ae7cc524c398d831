"""Holds the journal that the jobs kept against what Redis recorded and the faults that were dealt."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import chain

from rq import Retry

from chaos import flow_checks, kinds, stored
from chaos.causes import cause_of
from chaos.workload import HELD, QUEUES

COUNTERS = ("finished", "failed", "snoozed", "missing", "handedBack", "recovered")
LOGGED_ERRORS = re.compile(
    r"thread failed|maintenance failed|can't be (run or )?recorded|raised after its end"
    r"|refused a request|of the wrong type"
)


@dataclass
class Report:
    problems: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    faults: Counter = field(default_factory=Counter)
    jobs: Counter = field(default_factory=Counter)  # that came to their right end, by plan and by trait
    runs: Counter = field(default_factory=Counter)  # by the kind of process that ran them
    cut_short: Counter = field(default_factory=Counter)  # runs, by that kind and by how they ended
    extra_runs: Counter = field(default_factory=Counter)  # by the fault that explains them
    counters: Counter = field(default_factory=Counter)
    peaks: Counter = field(default_factory=Counter)  # by limit
    schedules: Counter = field(default_factory=Counter)  # changes, runs and missed runs
    batches: Counter = field(default_factory=Counter)  # their members' ways, and their callbacks
    pauses: int = 0

    def __str__(self):
        def listed(counter):
            return "; ".join(f"{name} {count:,}" for name, count in sorted(counter.items()))

        lines = [
            f"{self.faults.total()} faults: {listed(self.faults)}",
            f"Jobs that ended as planned: {listed(self.jobs)}",
            f"{self.runs.total():,} runs: {listed(self.runs)}",
            f"{self.cut_short.total():,} runs cut short: {listed(self.cut_short)}",
            f"Redis counted: {listed(self.counters)}",
            f"{self.pauses} pauses. The most seen: {listed(self.peaks)}",
            f"Stored schedules: {listed(self.schedules)}",
            f"Batches: {listed(self.batches)}",
            f"{self.extra_runs.total()} extra runs explained by: {listed(self.extra_runs)}",
        ]
        for kind, cases in self.problems.items():
            lines += [f"PROBLEM, {kind}: {len(cases)}", *(f"    {case}" for case in cases[:10])]
        return "\n".join(lines)


def check(specs, journal, redis, faults, logs, pauses, kinds_by_worker):
    report = Report(faults=Counter(f"{fault.target.split('-')[0]} {fault.kind}" for fault in faults))
    runs, callbacks = _read_runs(journal), defaultdict(set)
    for call in journal.entries("callback"):
        callbacks[call.name].add((call.token, call.kind))
    for kind, detail in kinds.problems(kinds_by_worker, chain.from_iterable(runs.values()), report):
        report.problems[kind].append(detail)
    maybe_uncounted = Counter()
    # A debounce call replaces the earlier one that was given the same job.
    calls, specs = len(specs), list({spec.name: spec for spec in specs}.values())
    report.jobs += Counter({"replaced by a later call": calls - len(specs)})

    def problems_of(spec, status, registries, results):
        own = runs[spec.name]
        if spec.withdrawn_by:
            return [("early", "it ran, though it was held until it was withdrawn")] if own else []
        if stale := [run.call for run in own if run.call != spec.call]:
            return [("last call lost", f"it ran for call {stale[0]}, not {spec.call}")]
        if problems := list(stored.end_problems(spec, status, registries, results)):
            return problems
        if spec.is_blocked:
            return [("early", "a parent failed, which it does not allow")] if own else []
        planned = _planned_runs(spec, own, results, faults)
        if None in planned:
            return [("lost", f"no run of step {planned.index(None)} both ended and was recorded")]
        # Nothing in Redis says whether a run that gave its id away lived to report its outcome.
        cut_short = [run for run in planned if spec.steps[run.step].rebooks and cause_of(run, spec, faults)]
        maybe_uncounted.update(spec.steps[run.step].counted_as for run in cut_short)
        reported = [run for run in planned if run not in cut_short]
        return [
            *stored.result_problems(spec, results),
            *stored.ttl_problems(spec, results, redis),
            *_payload_problems(spec, own),
            *_order_problems(spec, runs),
            *_extra_run_problems(spec, own, planned, faults, report.extra_runs),
            *_callback_problems(spec, own, reported, callbacks[spec.name]),
        ]

    for spec, *records in stored.read_jobs(specs, redis):
        problems = problems_of(spec, *records)
        for kind, detail in problems:
            report.problems[kind].append(f"{spec.name} ({spec.plan}, {len(runs[spec.name])} runs): {detail}")
        if not problems:
            report.jobs.update(_traits(spec))

    report.pauses = len(pauses)
    for kind, detail in flow_checks.problems(specs, runs, faults, pauses, report.peaks):
        report.problems[kind].append(detail)
    _check_counters(specs, redis, maybe_uncounted, report)
    for key in stored.leaked_keys(specs, redis):
        report.problems["leaked key"].append(key)
    for line in (line for log in logs for line in log.splitlines() if LOGGED_ERRORS.search(line)):
        report.problems["error logged"].append(line)
    return report


def _read_runs(journal):
    runs, ends = defaultdict(list), {entry.token: entry.time for entry in journal.entries("end")}
    unwound = {entry.token: entry.by for entry in journal.entries("unwound")}
    for run in journal.entries("start"):
        run.ended, run.unwound = ends.get(run.token), unwound.get(run.token)
        runs[run.name].append(run)
    return runs


def _traits(spec):
    if spec.is_blocked:
        return ["blocked by a failure"]
    if spec.withdrawn_by:
        return [f"withdrawn by {spec.withdrawn_by}"]
    traits = {
        spec.plan: True,
        f"ttl {spec.ttl}": spec.ttl is not None,
        "with callbacks": spec.has_callbacks,
        "failure callback raises": spec.failure_callback_raises and spec.last_status == "failed",
        "with a key": spec.key,
        "debounced": spec.debounce,
        "with parents": spec.parents,
        "large payload": spec.payload_size,
        "large result": spec.result_size,
    }
    return [trait for trait, has_it in traits.items() if has_it]


def _planned_runs(spec, runs, results, faults):
    """For each step, the run that moved the job on, or None."""
    planned, results = [], list(results)
    for number, step in reversed(list(enumerate(spec.steps))):
        own = [run for run in runs if run.step == number]
        if step.rebooks:
            own = [run for run in own if planned[0] and run.token == planned[0].booked_by[-1]]
        elif step.result and results:
            recorded = _token_in(results.pop())
            own = [run for run in own if run.ended and run.token in recorded]
        else:
            # Redis doesn't say which it was, so it is the one that most needs the excuse.
            own = [run for run in own if run.ended]
            own.sort(key=lambda run: cause_of(run, spec, faults) is not None)
        planned.insert(0, own[0] if own else None)
    return planned


def _token_in(result):
    value = result.return_value
    return result.exc_string or (value.token if isinstance(value, Retry) else value[0])


def _payload_problems(spec, runs):
    if any(run.payload_size != spec.payload_size for run in runs):
        yield "damaged", "a run did not get its payload"


def _order_problems(spec, runs):
    def first(moment, of, step):
        moments = (getattr(run, moment) for run in runs[of.name] if run.step == step)
        return min(filter(None, moments), default=math.inf)

    def releasing_step(parent):
        return 0 if parent.plan == "repeat" else len(parent.steps) - 1

    for run in runs[spec.name]:
        if run.step == 0:
            earliest = max([spec.due, *(first("ended", each, releasing_step(each)) for each in spec.parents)])
        else:
            moment = "time" if spec.steps[run.step - 1].rebooks else "ended"
            earliest = first(moment, spec, run.step - 1) + spec.interval
        if run.time < earliest:
            yield "early", f"step {run.step}, by {earliest - run.time:.6f} s"


def _extra_run_problems(spec, runs, planned, faults, tally):
    for run in runs:
        if run in planned and run.ended:
            continue
        if not (cause := cause_of(run, spec, faults)):
            where = f"on {run.worker} (pid {run.pid})"
            yield "unexplained run", f"step {run.step} {where} from {run.time} to {run.ended}"
        elif run not in planned:
            tally[cause.kind] += 1


def _callback_problems(spec, runs, reported, calls):
    if not spec.has_callbacks:
        return
    for run in reported:
        step = spec.steps[run.step]
        is_known = step.rebooks or (step.result and spec.ttl != 0)
        tokens = [run.token] if is_known else [other.token for other in runs if other.step == run.step]
        if not any(all((token, kind) in calls for kind in step.callbacks) for token in tokens):
            yield "callback missed", f"step {run.step} on {run.worker}"
    allowed = {(run.token, kind) for run in runs if run.ended for kind in spec.steps[run.step].callbacks}
    for token, kind in calls - allowed:
        yield "wrong callback", f"{kind}, for {token}"


def _check_counters(specs, redis, maybe_uncounted, report):
    for queue in set(QUEUES) - {HELD}:  # where a withdrawn job may count as missing
        for name in COUNTERS:
            report.counters[name] += int(redis.hget(f"rq:dq:v1:stats:{queue}", name) or 0)
    running = [spec for spec in specs if not (spec.is_blocked or spec.withdrawn_by)]
    expected = Counter(step.counted_as for spec in running for step in spec.steps)
    for name in ("finished", "failed", "snoozed", "missing"):
        least, most = expected[name] - maybe_uncounted[name], expected[name]
        if not least <= report.counters[name] <= most:
            report.problems["miscounted"].append(f"{name} is {report.counters[name]}, not {least} to {most}")
