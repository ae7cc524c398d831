"""Turns each minute's counts into the bars of a chart."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from rq_delayed.model.words import duration
from rq_delayed.store.load.history import History
from rq_delayed.store.schedules.forecast import Forecast

HEIGHT = 100
LEAST_HEIGHT = 2  # so that one failure among thousands of jobs still shows


class Span(NamedTuple):
    name: str
    minutes: int
    bar_minutes: int
    due_bar_minutes: int  # wider, as Redis counts each of these on every refresh

    @property
    def horizons(self) -> list[float]:
        return [60.0 * end for end in range(self.due_bar_minutes, self.minutes + 1, self.due_bar_minutes)]


SPANS = {"day": Span("day", 1440, 20, 60), "hour": Span("hour", 60, 1, 2)}


@dataclass(frozen=True)
class Chart:
    bar_minutes: int
    series: dict[str, list[int]]  # stacked, the first at the bottom
    is_exact: bool = True

    def readings(self, is_ahead: bool) -> list[str]:
        """Each bar in words."""
        bars = list(zip(*self.series.values(), strict=True))
        return [
            f"{when}: " + ", ".join(f"{value:,} {name}" for name, value in zip(self.series, bar, strict=True))
            for when, bar in zip(_periods(len(bars), self.bar_minutes, is_ahead), bars, strict=True)
        ]

    @property
    def peak(self) -> int:
        return max(map(sum, zip(*self.series.values(), strict=True)))

    def paths(self) -> dict[str, str]:
        """An SVG path for each series, in a box that is one wide for each bar."""
        paths, peak = {}, self.peak
        floors = [float(HEIGHT)] * len(next(iter(self.series.values())))
        for name, values in self.series.items():
            shapes = []
            for place, value in enumerate(values):
                if value:
                    height = max(LEAST_HEIGHT, (HEIGHT - LEAST_HEIGHT) * value / peak)
                    shapes.append(f"M{place + 0.1:g} {floors[place]:.1f}v-{height:.1f}h.8v{height:.1f}z")
                    floors[place] -= height
            paths[name] = "".join(shapes)
        return paths


def attempts(histories: Sequence[History], span: Span) -> Chart:
    finished = _bars([each.finished for each in histories], span, sum)
    failed = _bars([each.failed for each in histories], span, sum)
    return Chart(span.bar_minutes, {"finished": finished, "failed": failed})


def waiting(histories: Sequence[History], span: Span, now: int) -> Chart:
    """The last bar has those that wait `now`, which no timer may have seen."""
    *earlier, last = _bars([each.waiting for each in histories], span, max)
    return Chart(span.bar_minutes, {"waiting": [*earlier, max(last, now)]})


def due(due_within: Sequence[Sequence[int]], forecast: Forecast, span: Span) -> Chart:
    """From each queue's counts at the span's horizons. The first bar has the overdue jobs too."""
    by_then = [sum(counts) for counts in zip(forecast.more_within, *due_within, strict=True)]
    bars = [end - start for start, end in pairwise([0, *by_then])]
    return Chart(span.due_bar_minutes, {"due": bars}, is_exact=forecast.is_exact)


@cache
def _periods(count: int, minutes: int, is_ahead: bool) -> list[str]:
    first, *others = (duration(60 * minutes * number) for number in range(1, count + 1))
    edges = list(pairwise([first, *others]))
    if is_ahead:
        return [f"Within {first}", *(f"In {near} to {far}" for near, far in edges)]
    return [*(f"{far} to {near} ago" for near, far in reversed(edges)), f"The last {first}"]


def _bars(queues: Sequence[Sequence[int]], span: Span, combine: Callable[[Iterable[int]], int]) -> list[int]:
    minutes = queues[0] if len(queues) == 1 else list(map(sum, zip([0] * span.minutes, *queues, strict=True)))
    return [
        combine(minutes[first : first + span.bar_minutes])
        for first in range(0, span.minutes, span.bar_minutes)
    ]
