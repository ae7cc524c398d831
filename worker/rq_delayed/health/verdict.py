"""Judges a whole Redis."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any, Literal, get_args

from rq_delayed.health import queues as of_queues
from rq_delayed.health import workers as of_workers
from rq_delayed.health.wording import as_argument, concern, quoted
from rq_delayed.model import keys
from rq_delayed.model.keys import KEY_PREFIX
from rq_delayed.model.text import text
from rq_delayed.model.words import counted
from rq_delayed.store.checkpoints.saving import read_handed_back
from rq_delayed.store.dependents.stranded import count_stranded
from rq_delayed.store.health.deaths import read_deaths
from rq_delayed.store.health.roster import WorkerRow, has_timer, read_timers, read_workers
from rq_delayed.store.health.survey import Symptoms, read_missed, survey
from rq_delayed.store.jobs.promotion import known_queues
from rq_delayed.store.load.capacity import Capacity
from rq_delayed.store.load.reading import read_load
from rq_delayed.store.session import Session
from rq_delayed_protocol.concerns import Code, Concern
from rq_delayed_protocol.load import RedisWarning

_RANKS = {code: rank for rank, code in enumerate(get_args(Code))}
STRANDED_COUNTED = 2  # queues. A count takes up to 1,000 looks
RULES_CHECKED = 100  # queues


@dataclass(frozen=True, kw_only=True)
class Verdict:
    concerns: list[Concern]  # the gravest first
    has_more: bool  # of a kind of which it lists many
    workers: list[WorkerRow]
    timers: list[str]
    symptoms: list[Symptoms]
    is_running: bool  # some worker or timer is
    unserved: list[str]  # of the queues that were named

    @property
    def state(self) -> Literal["healthy", "unhealthy", "unknown"]:
        """Where nothing runs, the lack of concerns shows nothing."""
        if self.concerns:
            return "unhealthy"
        return "healthy" if self.is_running and not self.unserved else "unknown"

    def listed(self, most: int) -> list[Concern]:
        """So many that one kind can't crowd the others out."""
        kinds = [list(each) for _, each in groupby(self.concerns, lambda concern: concern.code)]
        share = max(1, most // max(1, len(kinds)))
        return self.concerns if len(self.concerns) <= most else [c for each in kinds for c in each[:share]]


def judge(
    session: Session,
    now: float,
    capacity: Capacity,
    warnings: Sequence[RedisWarning],
    *,
    known: Sequence[str] | None = None,
    only: Collection[str] = (),
) -> Verdict:
    """Over every queue, or `only` some. `known` spares it reading their names."""
    redis: Any = session.redis
    workers, timers = read_workers(redis, now), read_timers(redis, now)
    served = {queue for worker in workers if not worker.retired for queue in worker.queues}
    names = list(only) or list(known_queues(session) if known is None else known)
    active = {queue for each in workers if each.lease or each.state != "idle" for queue in each.queues}
    symptoms, has_more = survey(session, names, served & active, of_queues.thresholds(now))
    deaths = read_deaths(redis, now, of_workers.RECENT_SECONDS)

    found = list(_of_redis(redis, capacity, warnings))
    for each in symptoms:
        found += of_queues.concerns_of(
            each, now, has_worker=each.queue in served, are_idle=each.queue not in active
        )
    for number, each in enumerate(each for each in symptoms if each.deferred):
        count = count_stranded(session, each.queue, each.deferred) if number < STRANDED_COUNTED else 0
        found.append(of_queues.stranded(each.queue, count))
    found += (of_queues.handed_back(*each) for each in read_handed_back(session, names)[0].items() if each[1])
    with_queues = (
        *of_workers.lost(redis, deaths, served),
        *of_workers.crashing(deaths),
        *of_workers.held_up(workers),
        *_of_rules(session, workers),
        *_of_schedules(session),
    )
    found += (each for each, queues in with_queues if not only or any(name in queues for name in only))
    return Verdict(
        concerns=sorted(found, key=lambda each: (_RANKS[each.code], each.subject)),
        workers=[each for each in workers if not only or any(name in each.queues for name in only)],
        timers=timers,
        symptoms=symptoms,
        has_more=has_more,
        is_running=bool(workers or timers),
        unserved=[name for name in only if not (name in served or has_timer(redis, name))],
    )


def _of_redis(redis: Any, capacity: Capacity, warnings: Sequence[RedisWarning]) -> Iterator[Concern]:
    if capacity.refusal:
        advice = "No job can start until that is mended on the server"
        yield concern("RedisRefusesWrites", "redis", "", capacity.refusal.rstrip("."), advice)
    for warning in (*capacity.warnings, *warnings):
        if warning.reason in _RANKS:  # the others tell only what is not known
            problem, _, advice = warning.message.partition(". ")
            yield Concern(code=warning.reason, kind="redis", subject="", problem=problem, advice=advice)
    if redis.exists(f"{KEY_PREFIX}suspended"):
        yield concern("Suspended", "redis", "", "Workers are suspended, so no job starts", "Run `rq resume`")


def _of_rules(session: Session, workers: Sequence[WorkerRow]) -> Iterator[of_workers.Found]:
    if stock := Counter(queue for worker in workers if not worker.lease for queue in worker.queues):
        with_flows: Any = session.redis.smembers(keys.FLOWS)
        names = list(islice((name for name in sorted(map(text, with_flows)) if name in stock), RULES_CHECKED))
        for name, queue in read_load(session, names).queues.items() if names else ():
            if queue.flow and queue.flow.has_rules:
                yield of_queues.rules_ignored(name, stock[name]), [name]


def _of_schedules(session: Session) -> Iterator[of_workers.Found]:
    for each in {each.name: each for each in read_missed(session)}.values():
        problem = f"The schedule {quoted(each.name)} has missed a run, as when no timer was running"
        advice = f"To make up for it, run `rq-delayed run {as_argument(each.name)}`"
        figures = f"{counted(each.missed, 'run')} missed in all"
        yield concern("RunsMissed", "schedule", each.name, problem, advice, figures), [each.queue]
