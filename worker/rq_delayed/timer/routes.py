"""What the timer answers over HTTP."""

import math
from collections.abc import Mapping
from dataclasses import asdict

from redis import RedisError

from rq_delayed.http import Response, Route, probe
from rq_delayed.store.load import read_load
from rq_delayed.store.session import describe
from rq_delayed.timer.loop import Timer

MAX_HORIZONS = 64


def timer_routes(timer: Timer, resource: str) -> dict[str, Route]:
    def load(query: Mapping[str, str]) -> Response:
        try:
            horizons = _horizons(query.get("within", ""))
        except ValueError:
            return Response.of(400, {"error": f"`within` takes up to {MAX_HORIZONS} numbers of seconds"})
        try:
            reading = read_load(timer.session, timer.queues, horizons=horizons, resource=resource)
        except RedisError as error:
            timer.session.note(error)
            return Response.of(503, {"error": describe(error)})
        return Response.of(200, reading | {"warnings": [asdict(warning) for warning in timer.warnings]})

    return {"/healthz": probe(timer.problem), "/load": load}


def _horizons(within: str) -> list[float]:
    horizons = [float(seconds) for seconds in within.split(",") if seconds]
    if len(horizons) > MAX_HORIZONS or not all(map(math.isfinite, horizons)):
        raise ValueError(within)
    return horizons
