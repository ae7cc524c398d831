"""What the timer answers over HTTP."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from redis import RedisError

from rq_delayed.store.errors import describe
from rq_delayed.store.load.capacity import CapacityCheck
from rq_delayed.store.load.reading import read_load
from rq_delayed.system.http import Response, Route, probe
from rq_delayed.timer.judging import Judge
from rq_delayed.timer.loop import Timer
from rq_delayed.timer.metrics import metrics_response
from rq_delayed_protocol.details import DetailedLoad
from rq_delayed_protocol.limits import MAX_HORIZONS
from rq_delayed_protocol.load import Outage
from rq_delayed_protocol.records import to_json

if TYPE_CHECKING:
    from rq_delayed.timer.schedules.declared import Declared

MAX_HORIZON_SECONDS = 1e9


def timer_routes(timer: Timer, resource: str) -> dict[str, Route]:
    check, judge = CapacityCheck(timer.session), Judge(timer.session)

    def read(horizons: list[float]) -> tuple[DetailedLoad, str | None]:
        """The load, and why Redis refuses writes if it does."""
        try:
            reading = read_load(timer.session, timer.queues, horizons=horizons, resource=resource)
            capacity = check.run()
            judgment = judge.ask(reading.time, capacity, timer.warnings)
        except RedisError as error:
            timer.session.note(error)
            raise
        if timer.declared:
            reading = _with_schedules(reading, timer.declared, horizons)
        warnings = [*capacity.warnings, *timer.warnings]
        return replace(reading, memory=capacity.memory, warnings=warnings, **vars(judgment)), capacity.refusal

    def load(query: Mapping[str, str]) -> Response:
        try:
            horizons = _horizons(query.get("within", ""))
        except ValueError:
            return Response.of(400, {"error": f"`within` takes up to {MAX_HORIZONS} numbers of seconds"})
        try:
            reading, refusal = read(horizons)
        except RedisError as error:
            return Response(503, to_json(Outage(error=describe(error))))
        # No job can start, and an operator of any release takes a 503 for that.
        if refusal:
            return Response(503, to_json(Outage(error=refusal, is_readable=True)))
        return Response(200, to_json(reading))

    def metrics(query: Mapping[str, str]) -> Response:
        try:
            reading, refusal = read([])
        except RedisError:
            return metrics_response(None, is_writable=False)
        return metrics_response(reading, is_writable=not refusal)

    return {"/healthz": probe(timer.problem), "/load": load, "/metrics": metrics}


def _with_schedules(load: DetailedLoad, schedules: "Declared", horizons: list[float]) -> DetailedLoad:
    queues = dict(load.queues)
    for name, firings in schedules.due_within(load.time, horizons).items():
        if queue := queues.get(name):
            queues[name] = replace(
                queue, due_within=list(map(sum, zip(queue.due_within, firings, strict=True)))
            )
    return replace(load, queues=queues, schedules=schedules.report(load.time))


def _horizons(within: str) -> list[float]:
    horizons = [float(seconds) for seconds in within.split(",") if seconds]
    if len(horizons) > MAX_HORIZONS or not all(0 <= horizon <= MAX_HORIZON_SECONDS for horizon in horizons):
        raise ValueError(within)
    return horizons
