"""Reads many sorted sets of jobs as one list in the order of time, from any position, in short steps."""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any

from rq_delayed.model.text import raw, text
from rq_delayed.store.jobs.rows import Entry, as_time
from rq_delayed.store.replies import read_reply
from rq_delayed.store.scripts import run_script

SETS_PER_CALL = 500
MOST_IDS_PER_READ = 512
MOST_SKIPPED = 200  # a later position is quicker to find by halving


@dataclass(frozen=True)
class Span:
    """The part of a sorted set between two scores, both included."""

    queue: str
    key: str
    low: float = -math.inf
    high: float = math.inf
    holds_expiries: bool = False  # rather than times


@dataclass(frozen=True)
class _Answers:
    answers: list[Any]


class Merged:
    """Jobs of the same time are in the order of their spans, so every job has one position."""

    def __init__(self, redis: Any, spans: Sequence[Span]) -> None:
        self._redis, self._spans = redis, spans
        bounded = {i: f"({span.low!r}" for i, span in enumerate(spans) if span.low > -math.inf}
        self._firsts = dict.fromkeys(range(len(spans)), 0) | self._ask("rank", bounded)
        self._stops = self._ask("rank", {i: repr(span.high) for i, span in enumerate(spans)})
        self.sizes = [max(0, self._stops[i] - self._firsts[i]) for i in range(len(spans))]
        self._filled = [i for i, size in enumerate(self.sizes) if size]
        self._lifetimes: dict[int, int] = {}

    def entries(self, start: int, *, latest_first: bool) -> Iterator[Entry]:
        self._read_lifetimes()
        skipped = start if start <= MOST_SKIPPED else 0
        passed = start - skipped
        cuts = self._cut_after(max(0, sum(self.sizes) - passed) if latest_first else passed)
        left = {
            i: range(cut - 1, self._firsts[i] - 1, -1) if latest_first else range(cut, self._stops[i])
            for i, cut in cuts.items()
        }
        return islice(self._merge({i: ranks for i, ranks in left.items() if ranks}), skipped, None)

    def _merge(self, left: dict[int, range]) -> Iterator[Entry]:
        """A span's ids are read only once its turn has come, as a page reaches few of 5,000."""
        heads = self._times({i: ranks[0] for i, ranks in left.items()})
        heap = [(left[i].step * time, left[i].step * i, "") for i, time in heads.items()]
        heapq.heapify(heap)
        readers: dict[int, Iterator[tuple[float, str]]] = {}
        while heap:
            _, signed, job_id = heapq.heappop(heap)
            i = abs(signed)
            if i in readers:
                yield Entry(self._spans[i].queue, job_id)
            else:
                readers[i] = self._read(i, left[i])
            if following := next(readers[i], None):
                heapq.heappush(heap, (left[i].step * following[0], signed, following[1]))

    def _read(self, i: int, ranks: range) -> Iterator[tuple[float, str]]:
        size, lifetime = 8, self._lifetimes.get(i, 0)
        while some := ranks[:size]:
            found = self._redis.zrange(raw(self._spans[i].key), min(some), max(some), withscores=True)
            yield from ((score - lifetime, text(member)) for member, score in found[:: ranks.step])
            ranks, size = ranks[size:], min(4 * size, MOST_IDS_PER_READ)

    def _cut_after(self, count: int) -> dict[int, int]:
        """For each span, the rank at which the earliest `count` jobs of all end.

        Each cut lies between a low and a high. Every round rules out a quarter or more of what lies between.
        """
        rest = max(0, sum(self.sizes) - count)
        lows = {i: max(self._firsts[i], self._stops[i] - rest) for i in self._filled}
        highs = {i: min(self._stops[i], self._firsts[i] + count) for i in self._filled}
        wanted = count + sum(self._firsts[i] for i in self._filled)
        while middles := {i: (lows[i] + highs[i]) // 2 for i in self._filled if lows[i] < highs[i]}:
            times = self._times(middles)
            in_order = sorted(middles, key=lambda i: (times[i], i))
            weights = list(accumulate(highs[i] - lows[i] for i in in_order))
            pivot = next(i for i, weight in zip(in_order, weights, strict=True) if 2 * weight >= weights[-1])
            bounds = {i: "(" * (i > pivot) + repr(times[pivot] + self._lifetimes.get(i, 0)) for i in middles}
            ranks = self._ask("rank", bounds) | {pivot: middles[pivot]}
            cuts = lows | {i: min(max(rank, lows[i]), highs[i]) for i, rank in ranks.items()}
            if sum(cuts.values()) == wanted:
                return cuts
            if sum(cuts.values()) < wanted:
                lows = cuts | {pivot: cuts[pivot] + 1}
            else:
                highs = cuts
        return lows

    def _read_lifetimes(self) -> None:
        """RQ scores an ended job by its expiry. A span's last job tells how long after its end that is."""
        lasts = {i: self._stops[i] - 1 for i in self._filled if self._spans[i].holds_expiries}
        for i, (score, ended_at) in self._ask("ending", lasts).items():
            if (ended := as_time(ended_at)) and math.isfinite(float(score)):
                self._lifetimes[i] = int(float(score)) - int(ended.timestamp())

    def _times(self, ranks: dict[int, int]) -> dict[int, float]:
        return {i: float(score) - self._lifetimes.get(i, 0) for i, score in self._ask("score", ranks).items()}

    def _ask(self, question: str, arguments: dict[int, Any]) -> dict[int, Any]:
        asked, answers = [(self._spans[i].key, str(each)) for i, each in arguments.items()], []
        for first in range(0, len(asked), SETS_PER_CALL):
            args = {"question": question, "of": asked[first : first + SETS_PER_CALL]}
            answers += read_reply(_Answers, run_script(self._redis, "jobs.read_sorted", args)).answers
        return dict(zip(arguments, answers, strict=True))
