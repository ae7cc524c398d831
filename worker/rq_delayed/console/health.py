"""The overview's answer to "is it healthy?"."""

from collections.abc import Mapping
from typing import NamedTuple

from rq_delayed.admin.overview import Overview
from rq_delayed.console.formats import duration, sentence
from rq_delayed.store.load.history import History

RECENT_MINUTES = 15
MOST_FAILING = 0.05
LONGEST_WAIT_SECONDS = 300


class Concern(NamedTuple):
    message: str
    failing_queue: str | None = None


def concerns(overview: Overview, histories: Mapping[str, History]) -> list[Concern]:
    found = [Concern(sentence(warning)) for warning in overview.warnings]
    for queue in overview.queues:
        history, flow = histories[queue.name], queue.load.flow
        failed = sum(history.failed[-RECENT_MINUTES:])
        ended = failed + sum(history.finished[-RECENT_MINUTES:])
        if failed > MOST_FAILING * ended:
            said = f"{failed:,} of {ended:,} attempts on {queue.name!r} failed"
            found.append(Concern(f"{said} in the last {RECENT_MINUTES} minutes.", queue.name))
        is_held = flow is not None and flow.held_by is not None
        if queue.load.oldest_wait_seconds > LONGEST_WAIT_SECONDS and queue.has_worker and not is_held:
            found.append(
                Concern(f"A job on {queue.name!r} has waited {duration(queue.load.oldest_wait_seconds)}.")
            )
    return found
