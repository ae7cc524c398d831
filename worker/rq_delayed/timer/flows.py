"""The timer's part in flow control: it keeps the resource's rules in force, and sorts and sweeps lanes."""

import json
import logging
from collections.abc import Sequence

from rq_delayed.errors import SetupError
from rq_delayed.store.flow import rules as flows
from rq_delayed.store.flow.rules import ResourceRules
from rq_delayed.store.session import Session
from rq_delayed_protocol.rules import RULES_VARIABLE, KeyRules, QueueRules

log = logging.getLogger(__name__)

SYNC_SECONDS = 1
THOROUGH_SECONDS = 10
SWEEP_SECONDS = 1


def read_rules(document: str, *, group: str, generation: float) -> ResourceRules:
    """From the operator, which has checked them. It may be newer, so unknown fields are ignored."""
    try:
        rules = [
            QueueRules(
                name=each["name"],
                paused=each.get("paused", False),
                rate=each.get("rate"),
                concurrency=each.get("concurrency"),
                per_key=KeyRules(
                    **{name: (each.get("perKey") or {}).get(name) for name in ("rate", "concurrency")}
                ),
            )
            for each in json.loads(document)
        ]
        return ResourceRules(rules, group=group, generation=generation)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise SetupError(f"{RULES_VARIABLE} holds no rules for queues: {error}") from error


class FlowKeeper:
    def __init__(self, session: Session, rules: ResourceRules | None) -> None:
        self._session, self._rules = session, rules
        self._next_sync = self._next_thorough = self._next_sweep = 0.0
        self._contested: list[str] = []

    def run_once(self, queues: Sequence[str], now: float) -> bool:
        """Returns whether there is more to do at once."""
        if self._rules and now >= self._next_sync:
            is_thorough = now >= self._next_thorough
            contested = self._rules.sync(self._session, queues, is_thorough=is_thorough)
            self._next_sync = now + SYNC_SECONDS
            if is_thorough:
                self._next_thorough = now + THOROUGH_SECONDS
                for queue in set(contested) - set(self._contested):
                    log.warning("Another resource has set other rules for queue %r, and those hold", queue)
                self._contested = contested
        if now < self._next_sweep:
            return False
        has_more = flows.sweep(self._session, queues)
        self._next_sweep = now if has_more else now + SWEEP_SECONDS
        return has_more
