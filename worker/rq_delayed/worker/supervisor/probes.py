"""What a worker answers over HTTP. It answers from the start, while the app may take long to load."""

from collections.abc import Callable

from rq_delayed.timer.loop import Timer


class Probes:
    def __init__(self, port: int | None) -> None:
        self.why_unhealthy: Callable[[], str | None] = lambda: None
        self.why_unready: Callable[[], str | None] = lambda: "starting"
        self._routes = {}
        if port:
            # Imported here: most of a worker's memory is its imports.
            from rq_delayed.system.http import probe, serve

            self._routes["/healthz"] = probe(lambda: self.why_unhealthy())
            self._routes["/readyz"] = probe(lambda: self.why_unready())
            serve(port, self._routes)

    def add_timer(self, timer: Timer, resource: str) -> None:
        if self._routes:
            from rq_delayed.timer.routes import timer_routes

            self._routes.update(timer_routes(timer, resource) | self._routes)
