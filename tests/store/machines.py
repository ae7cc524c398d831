"""What the state machines share. EXAMPLES=1000 in the environment explores further."""

import os

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

picks = st.integers(0, 11)


def pick(items, number):
    return items[number % len(items)] if items else None


def quick_settings(examples):
    return settings(
        max_examples=int(os.environ.get("EXAMPLES", examples)),
        stateful_step_count=40,
        deadline=None,
        database=None,
        phases=[Phase.generate] if os.environ.get("NOSHRINK") else [Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=[HealthCheck.too_slow],
    )
