"""The longest that one call holds Redis, with very many of each thing.

BOUNDS_SIZE says how many, and BOUNDS_CASES picks some of the cases, by their names in cases.py.
"""

import os
import sys
from contextlib import closing

from speed.bounds.cases import CASES
from speed.bounds.scene import Scene
from speed.bounds.slow_log import SlowLog

SIZE = int(os.environ.get("BOUNDS_SIZE", 100_000))
ONLY = os.environ.get("BOUNDS_CASES", "").split()
BAR_MILLISECONDS = 20


def bounds(bench):
    if unknown := set(ONLY) - set(CASES):
        sys.exit(f"There is no case {unknown.pop()}. The cases are {', '.join(CASES)}.")
    yield [f"With {SIZE:,}", "Step", "Longest call, ms", "Which", f"Calls of {BAR_MILLISECONDS} ms or more"]
    with closing(Scene(bench, SIZE)) as scene, closing(SlowLog(bench.redis)) as slow_log:
        for name in ONLY or CASES:
            scene.reset()
            slow_log.take()
            for step in _steps(CASES[name], scene):
                calls = slow_log.take()
                longest, which = max(calls, default=(0, ""))
                over = sum(milliseconds >= BAR_MILLISECONDS for milliseconds, _ in calls)
                yield [name.replace("_", " "), step, f"{longest:.1f}" if calls else "under 1", which, over]


def _steps(case, scene):
    """A case that gets stuck says so in its row, and the others still run."""
    try:
        yield from case(scene)
    except AssertionError as error:
        yield f"**The next step failed**: {error}"
