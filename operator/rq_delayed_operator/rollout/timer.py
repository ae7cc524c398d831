"""Which image the timer runs in a rollout."""

from rq_delayed_operator import names
from rq_delayed_operator.rollout.versions import Stage, versions_of
from rq_delayed_operator.snapshot.load import FailedReading, Reading
from rq_delayed_operator.snapshot.objects import Observed, container
from rq_delayed_operator.spec.resource import Spec


def image(spec: Spec, observed: Observed, reading: Reading | FailedReading | None, now: float) -> str:
    """The last good one while the spec's is in doubt."""
    if not (timer := observed.objects[names.DEPLOYMENT].get(names.timer_name(observed.name))):
        return spec.image
    is_on_trial = False
    for pool in spec.workers:
        if not pool.hands_over or not (versions := versions_of(observed, pool.name, now)):
            continue
        newest, *older = versions
        if newest.deployment != observed.wanted_name(pool.name):  # Its Deployment is yet to be made.
            is_on_trial = True
        elif newest.image == spec.image:  # Else a podTemplate gives the pool another.
            good = next((each for each in older if each.stage is Stage.PASSED), None)
            if good and newest.stage is Stage.STOPPED:
                return good.image
            is_on_trial |= bool(older) and newest.stage in (Stage.TRIAL, Stage.STOPPED)
    running: str = container(timer, "timer")["image"]
    return running if is_on_trial and not _withholds_the_figures(reading) else spec.image


def _withholds_the_figures(reading: Reading | FailedReading | None) -> bool:
    """A broken timer would hold up the very verdict that it waits for."""
    return isinstance(reading, FailedReading) and reading.reason != "RedisUnavailable"
