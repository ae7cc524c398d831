"""Holds the journal's runs against the queues' limits and pauses. Jobs and Redis share one clock here."""

import itertools
import math
from collections import defaultdict

from chaos.causes import cause_of
from chaos.workload import LIMITS, Limits
from support.flow import most_in_a_window


def problems(specs, runs, faults, pauses, peaks):
    """Notes in `peaks` how close each limit came."""
    groups, claims = defaultdict(list), defaultdict(list)
    for spec in specs:
        for run in runs[spec.name]:
            claims[spec.queue].append(run)
            for limit in _limits_on(spec):
                groups[limit].append((run, spec))

    for (name, whose, most, measure), own in groups.items():
        peak = measure(own, faults)
        peaks[name] = max(peaks[name], peak)
        if peak > most:
            yield "over a limit", f"{name} of {whose} is {most}, and there were {peak}"
    for pause in pauses:
        for run in claims[pause.queue]:
            if pause.start < run.claimed < pause.end:
                yield "not paused", f"{run.name} was claimed at {run.claimed}, in {pause}"


def _limits_on(spec):
    limits, key = LIMITS.get(spec.queue, Limits()), spec.key and f"{spec.queue} {spec.key}"
    every_limit = [
        ("concurrency", spec.queue, limits.concurrency, _most_at_once),
        ("rate", spec.queue, limits.rate, _most_in_a_second),
        ("key concurrency", key, limits.key_concurrency, _most_at_once),
        ("key rate", key, limits.key_rate, _most_in_a_second),
        ("debounce concurrency", spec.debounce and f"{spec.queue} {spec.debounce}", 1, _most_at_once),
    ]
    return [(name, whose, most, measure) for name, whose, most, measure in every_limit if whose and most]


def _most_in_a_second(runs, faults):
    return most_in_a_window([run.claimed for run, _ in runs], 1)


def _most_at_once(runs, faults):
    """A run counts until a fault may have taken its lease. One that outlives its lease can't be stopped."""
    changes = []
    for run, spec in runs:
        cause = cause_of(run, spec, faults)
        until = min(run.ended or math.inf, cause.takes_jobs_at if cause else math.inf)
        if run.time < until < math.inf:
            changes += [(run.time, 1), (until, -1)]
    return max(itertools.accumulate(change for _, change in sorted(changes)), default=0)
