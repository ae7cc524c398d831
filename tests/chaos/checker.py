"""Holds the journal that the jobs kept against what Redis recorded and the faults that were dealt."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from rq.results import Result

from chaos.workload import QUEUES
from rq_delayed.store.load import COUNTERS

# How long a healthy worker on a busy machine may take to record a run, or to notice a fault.
SLACK_SECONDS = 2.5
PERMANENT_KEYS = re.compile(
    r"rq:(queues|(finished|failed):\w+|dq:v1:(state|timers|stats:\w+)|rl-keys|rl:\w+"
    r"|job:job-\d+:dependents)"  # RQ's producer adds this with no expiry to a parent that has ended
)
EXPIRING_KEYS = re.compile(
    r"rq:(job:job-\d+|job::job-\d+:dependencies|results:job-\d+|worker:[^:]+|clean_registries:\w+"
    r"|clean_started_registry:\w+|clean_groups|scheduler-lock:\w+|dq:v1:(bell|timer-bell|watcher):\w+)"
)


@dataclass
class Report:
    problems: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    faults: Counter = field(default_factory=Counter)
    extra_runs: Counter = field(default_factory=Counter)  # by the fault that explains them
    counters: Counter = field(default_factory=Counter)
    runs: int = 0

    def __str__(self):
        def listed(counter):
            return ", ".join(f"{name} {count:,}" for name, count in sorted(counter.items()))

        lines = [
            f"{self.faults.total()} faults: {listed(self.faults)}",
            f"{self.runs:,} runs; Redis counted: {listed(self.counters)}",
            f"{self.extra_runs.total()} extra runs explained by: {listed(self.extra_runs)}",
        ]
        for kind, cases in self.problems.items():
            lines += [f"PROBLEM, {kind}: {len(cases)}", *(f"    {case}" for case in cases[:10])]
        return "\n".join(lines)


def check(specs, journal, redis, faults, logs):
    report = Report(faults=Counter(f"{fault.target.split('-')[0]} {fault.kind}" for fault in faults))
    runs, ends = defaultdict(list), {entry.token: entry.time for entry in journal.entries("end")}
    for run in journal.entries("start"):
        run.ended = ends.get(run.token)
        runs[run.name].append(run)
        report.runs += 1
    called_back = set(journal.names("callback"))

    for spec, status, results in _stored(specs, redis):
        problems = list(_outcome_problems(spec, runs[spec.name], status, results))
        if not problems:
            problems += _order_problems(spec, runs)
            problems += _extra_run_problems(spec, runs[spec.name], results[0], faults, report.extra_runs)
            if spec.has_callback and spec.name not in called_back:
                problems.append(("callback missed", ""))
        for kind, detail in problems:
            report.problems[kind].append(f"{spec.name}: {detail}")

    _check_counters(specs, redis, report)
    _check_keys(redis, report)
    for log in logs:
        for line in re.findall(r".*(?:thread failed|can't be recorded|maintenance failed).*", log):
            report.problems["error logged"].append(line)
    return report


def _in_chunks(items, redis, ask):
    for first in range(0, len(items), 2000):
        batch = redis.pipeline(transaction=False)
        for item in items[first : first + 2000]:
            ask(batch, item)
        yield from batch.execute()


def _stored(specs, redis):
    statuses = _in_chunks(specs, redis, lambda batch, spec: batch.hget(f"rq:job:{spec.name}", "status"))
    streams = _in_chunks(specs, redis, lambda batch, spec: batch.xrange(f"rq:results:{spec.name}"))
    for spec, status, stream in zip(specs, statuses, streams, strict=True):
        results = [Result.restore(spec.name, id.decode(), fields, redis) for id, fields in stream]
        yield spec, status and status.decode(), results


def _outcome_problems(spec, runs, status, results):
    expected = "failed" if spec.outcome == "fail" else "finished"
    if status is None:
        yield "lost", "it is not in Redis"
    elif status not in ("finished", "failed"):
        yield "stuck", f"{status} after {len(runs)} runs"
    elif status != expected or not results:
        yield "wrong outcome", f"{status} with {[result.exc_string for result in results]}"
    elif len(results) > 1:
        yield "recorded twice", str([result.worker_name for result in results])
    elif not any(run.ended and _is_of(results[0], run) for run in runs):
        yield "lost", "its result is from no run that ended"
    elif spec.outcome == "retry" and not any(run.fails and run.ended for run in runs):
        yield "retry spent", "no run had failed"


def _is_of(result, run):
    return run.token in (result.return_value or result.exc_string)


def _order_problems(spec, runs):
    def first_end(some):
        return min((run.ended for run in some if run.ended), default=float("inf"))

    own = runs[spec.name]
    allowed = max([spec.due, *(first_end(runs[parent]) for parent in spec.parents)])
    for run in own:
        is_retry = spec.outcome == "retry" and not run.fails
        earliest = first_end(r for r in own if r.fails) + spec.retry_interval if is_retry else allowed
        if run.time < earliest:
            yield "early", f"by {earliest - run.time:.6f} s"


def _extra_run_problems(spec, runs, result, faults, tally):
    extra = [(run, _cause(run, spec, faults)) for run in runs if not _is_of(result, run)]
    if spec.outcome == "retry":
        # One failed run spent the retry. RQ doesn't say which, so it is the one that most needs the excuse.
        failed = [(run, cause) for run, cause in extra if run.fails and run.ended]
        extra.remove(min(failed, key=lambda pair: pair[1] is not None))
    for run, cause in extra:
        if cause:
            tally[cause.kind] += 1
        else:
            yield "unexplained run", f"on {run.worker} (pid {run.pid}) from {run.time} to {run.ended}"


def _cause(run, spec, faults):
    """The fault that took this run's job from its worker before the run could be recorded.

    Short freezes, cut connections and Redis's restarts take no job. They only put the recording off.
    """
    felt = sorted((f for f in faults if f.target in (run.worker, "redis")), key=lambda fault: fault.start)
    for fault in felt:
        taken_at = fault.takes_jobs_at
        if taken_at is None or taken_at > fault.end:  # a drain that ended in time takes nothing
            continue
        hit = fault.pid in (None, run.pid) and run.time < fault.end + SLACK_SECONDS
        if hit and taken_at <= _recorded_by(run, spec, felt):
            return fault
    return None


def _recorded_by(run, spec, felt):
    latest = (run.ended or run.time + spec.seconds) + SLACK_SECONDS
    for fault in felt:
        delays = fault.takes_jobs_at is None or fault.kind in ("long_freeze", "partition")
        if delays and fault.start < latest and fault.end > run.time:
            latest = max(latest, fault.end + SLACK_SECONDS + (0 if run.ended else spec.seconds))
    return latest


def _check_counters(specs, redis, report):
    for queue in QUEUES:
        for name in COUNTERS:
            report.counters[name] += int(redis.hget(f"rq:dq:v1:stats:{queue}", name) or 0)
    outcomes = Counter(spec.outcome for spec in specs)
    expected = {"finished": len(specs) - outcomes["fail"], "failed": outcomes["fail"] + outcomes["retry"]}
    for name, count in expected.items():
        if report.counters[name] != count:
            report.problems["miscounted"].append(f"{name} is {report.counters[name]}, not {count}")


def _check_keys(redis, report):
    keys = [key.decode() for key in redis.scan_iter(count=10_000)]
    for key, ttl in zip(keys, _in_chunks(keys, redis, lambda batch, key: batch.ttl(key)), strict=True):
        if not (PERMANENT_KEYS.fullmatch(key) or (ttl != -1 and EXPIRING_KEYS.fullmatch(key))):
            report.problems["leaked key"].append(key)
