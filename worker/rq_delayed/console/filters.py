"""Reads which jobs a URL or a form means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from flask import request

from rq_delayed.admin.filters import JobFilter
from rq_delayed.admin.listings import STATES
from rq_delayed.console.context import as_mistake
from rq_delayed.console.links import name_in
from rq_delayed.errors import SetupError
from rq_delayed.model.times import parse_distance

PARAMETERS = ("state", "queue", "q", "func", "error", "group", "version", "since", "batch")


@dataclass(frozen=True)
class Filters:
    given: dict[str, str]  # a form sends its empty fields too, which are left out

    @classmethod
    def of_request(cls) -> Self:
        typed = {name: value for name in PARAMETERS if (value := request.values.get(name, "")).strip()}
        # As on the command line, "order 1 " is not in "order 12".
        return cls({name: value if name == "error" else value.strip() for name, value in typed.items()})

    def as_filter(self, default_states: Sequence[str]) -> JobFilter:
        given = self.given.get
        if (state := given("state")) and state not in STATES:
            raise SetupError(f"{state!r} is no state: those are {', '.join(STATES)}")
        with as_mistake():
            return JobFilter(
                states=[state] if state else default_states,
                queues=[name_in(queue)] if (queue := given("queue")) else [],
                function=given("func"),
                error=given("error"),
                group=given("group"),
                version=given("version"),
                since=parse_distance(since, needs_unit=True) if (since := given("since")) else None,
                text=given("q"),
                batch=given("batch"),
            )

    def describe(self, group_name: str) -> str:
        return ", ".join(
            f"{'text' if name == 'q' else name} {name_in(value) if name == 'queue' else value}"
            for name, value in (self.given | ({"group": group_name} if group_name else {})).items()
        )
